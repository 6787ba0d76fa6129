// Jagged rows to dense slots, and back.
#include "bounds.cuh"
#include "rows.cuh"

constexpr u32 MAX_LEVELS = 5;

struct Level {
  Bounds bounds;
  u64 max_length;
  u64 members;    // The bags of the next level, or the rows.
  Divisor slots;  // The dense slots under one member.
};

struct Pad {
  Call call;
  Level levels[MAX_LEVELS];
  u64 depth;
  Divisor slots_per_bag;
  u64 slots;
  Move move;
  u32 padding[4];
  u64 padding_only;  // The move's source is one row of padding, and rows with a value are left alone.
  i64* end;          // If not null, receives where the last level ends.

  DEVICE void verify() const {
    NO_UNROLL for (u64 l = 0; l < depth; l++) levels[l].bounds.verify(call);
    const Bounds& last = levels[depth - 1].bounds;
    if (end && grid_thread() == 0) *end = last[last.bags];
  }
};

// Follows a slot's coordinates down `depth` levels, to its row, or PADDING if it has none.
static DEVICE u64 row_in(const Pad& args, u64 depth, u64 slot) {
  auto [found, rest] = args.slots_per_bag.divide(slot);
  for (u64 l = 0; l < depth && found != PADDING; l++) {
    const Level& level = args.levels[l];
    const auto [index, within] = level.slots.divide(rest);
    const u64 member = level.bounds[found] + index;
    found = member < least(level.bounds[found + 1], level.members) ? member : PADDING;
    rest = within;
  }
  return found;
}

KERNEL(pad_rows, Pad) {
  auto descend = [&](u64(&found)[ITEMS]) {
    // With no loop between them, the items' offsets load together.
    if (args.depth == 1) {
      FOR_ITEMS(i) found[i] = row_in(args, 1, found[i]);
    } else {
      FOR_ITEMS(i) found[i] = row_in(args, args.depth, found[i]);
    }
    if (args.padding_only) FOR_ITEMS(i) found[i] = found[i] == PADDING ? 0 : SKIP;
  };
  const uint4 padding{args.padding[0], args.padding[1], args.padding[2], args.padding[3]};
  args.verify();
  args.move.gather_items(Tile(blockIdx.x, args.move.size), descend, padding);
}

// The slot of `member`, which would be in `bag` of the last level, or PADDING if it has none.
static DEVICE u64 slot_of(const Pad& args, u64 member, u64 bag) {
  u64 slot = 0;
  NO_UNROLL for (u64 l = args.depth - 1;; l--) {
    const Level& level = args.levels[l];
    const u64 index = member - level.bounds[bag];
    if (index >= level.max_length || member >= level.bounds[bag + 1] || index > member) return PADDING;
    slot += index * level.slots.value;
    if (l == 0) return slot + bag * args.slots_per_bag.value;
    const Bounds& outer = args.levels[l - 1].bounds;
    member = bag;
    bag = last_passing(0, outer.bags - 1, [&](u64 b) { return outer[b] <= member; });
  }
}

KERNEL(unpad_rows, Pad) {
  SHARED(Owners, bags);
  const Tile tile(blockIdx.x, args.move.size);
  if (tile.size) {
    const Tile rows = args.move.rows_of(tile);
    const Bounds& last = args.levels[args.depth - 1].bounds;
    // A level with no bags leaves no slots in use. One that claims otherwise fails its check.
    bool has_slots = args.slots > 0;
    NO_UNROLL for (u64 l = 0; l < args.depth; l++) has_slots &= args.levels[l].bounds.bags > 0;
    if (has_slots) bags.find(last.bags, rows, [&](u64 b) { return last[b]; }, [](u64 b) { return b; });
    args.move.gather(tile, [&](u64 row) {
      return has_slots ? slot_of(args, row, bags[row - rows.first]) : PADDING;
    });
  }
  args.verify();
}
