// Mechanism: which segment each element of a tile lies in.
//
// Work is split by elements, so a block does the same amount whatever the segments' sizes.
#pragma once
#include "common.cuh"

struct Owners {
  // Past this many segments in a tile, nearly all are empty, and searching beats visiting each.
  static constexpr u64 MOST_VISITED = 4 * TILE;

  u64 tags[TILE];   // Valid at each place where a segment starts.
  u16 heads[TILE];  // For each place, where its segment starts.
  u64 ends[2];      // The first and the last segment.

  // Finds the segment of each element of the non-empty `tile`, among `count > 0` segments that
  // begin at `start(segment)`, and keeps `tag(segment)` for it. Starts that do not ascend give
  // arbitrary segments below `count`. For the whole block; `tags` is free until its first barrier.
  template <class Start, class Tag>
  DEVICE void find(u64 count, Tile tile, Start start, Tag tag) {
    if (warp() < 2) {
      const u64 element = tile.first + (warp() ? tile.size - 1 : 0);
      const u64 segment = warp_last_passing(count, [&](u64 s) { return start(s) <= element; });
      if (lane() == 0) ends[warp()] = segment;
    }
    FOR_ITEMS(i) heads[striped(i)] = 0;
    __syncthreads();

    const u64 low = ends[0], high = greatest(low, ends[1]);
    if (high - low > MOST_VISITED) {
      NO_UNROLL for (u32 place = threadIdx.x; place < tile.size; place += THREADS) {
        const u64 element = tile.first + place;
        tags[place] = tag(last_passing(low, high, [&](u64 s) { return start(s) <= element; }));
        heads[place] = place;
      }
    } else {
      _Pragma("unroll 2") for (u64 s = low + threadIdx.x; s <= high; s += THREADS) {
        const u64 place = s == low ? 0 : start(s) - tile.first;
        if (s == low || (place - 1 < tile.size - 1 && (s == high || start(s + 1) > start(s)))) {
          tags[place] = tag(s);
          heads[place] = place;
        }
      }
    }
    __syncthreads();
    if (low != high) spread_heads();
  }

  DEVICE bool is_one_segment() const { return ends[0] >= ends[1]; }
  DEVICE u64 operator[](u32 place) const { return tags[heads[place]]; }

 private:
  DEVICE void spread_heads() {
    u16* own = heads + threadIdx.x * ITEMS;
    u32 latest[ITEMS];
    FOR_ITEMS(i) latest[i] = greatest<u32>(own[i], i ? latest[i - 1] : 0);
    const u32 before =
        block_scan(latest[ITEMS - 1], [](u32 a, u32 b) { return greatest(a, b); }).before;
    FOR_ITEMS(i) own[i] = greatest(before, latest[i]);
    __syncthreads();
  }
};

// Mechanism: the segmented fill. Each segment counts up from `base(segment)`. A block writes the
// tile of its own index.
template <class Start, class Base>
DEVICE void fill_segments(Ints out, u64 size, u64 count, Start start, Base base) {
  const Tile tile(blockIdx.x, size);
  if (!tile.size || !count || !out) return;
  SHARED(Owners, owners);
  owners.find(count, tile, start, [&](u64 s) { return base(s) - start(s); });
  FOR_ITEMS(i) {
    const u64 element = tile.first + striped(i);
    if (striped(i) < tile.size) out.set(element, element + owners[striped(i)]);
  }
}
