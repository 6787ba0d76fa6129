// One pass of a stable radix sort, which carries each key's original index.
#include "partition.cuh"

struct SortPass {
  Partition partition;
  u64 count;
  u64 shift;
  Ints keys;
  const u64* indices;  // Null in the first pass.
  Ints sorted_keys;
  u64* sorted_indices;

  DEVICE void load(Tile tile, u64 (&items)[ITEMS], u32 (&digits)[ITEMS]) const {
    keys.load(tile, [](u32 i) { return warp_striped(i); }, items);
    FOR_ITEMS(i) digits[i] = items[i] >> shift & (partition.parts - 1);
  }
};

KERNEL(sort_count, SortPass) {
  const Tile tile(blockIdx.x, args.count);
  u64 keys[ITEMS];
  u32 digits[ITEMS];
  args.load(tile, keys, digits);
  args.partition.count(tile, digits);
}

KERNEL(sort_scatter, SortPass) {
  using Keys = u64[TILE];
  SHARED(Keys, staged);
  SHARED(Ranking, ranking);
  const Tile tile(blockIdx.x, args.count);
  u64 items[ITEMS];
  u32 digits[ITEMS], slots[ITEMS];
  args.load(tile, items, digits);
  ranking.rank(args.partition, tile, digits, items, staged, slots);

  FOR_ITEMS(i) {
    const u64 source = tile.first + ranking.places[striped(i)];
    items[i] = args.indices && striped(i) < tile.size ? args.indices[source] : source;
  }
  FOR_ITEMS(i) {
    if (striped(i) >= tile.size) continue;
    const u64 position = ranking.position(striped(i));
    args.sorted_keys.set(position, staged[striped(i)]);
    args.sorted_indices[position] = items[i];
  }
}
