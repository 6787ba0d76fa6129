// Mechanism: a stable partition into at most 256 parts.
//
// One kernel counts each tile's parts, a scan of the counts gives cursors, and a second kernel
// ranks each tile in shared memory and writes every part's share as one run.
#pragma once
#include "common.cuh"

constexpr u32 MAX_PARTS = 256;

// The place in its tile of a thread's item, such that each warp holds consecutive elements.
DEVICE u32 warp_striped(u32 item) { return (warp() * ITEMS + item) * 32 + lane(); }

struct Partition {
  u32* counts;         // [parts, tiles]
  const i64* cursors;  // Their prefix sums. Null if there is one tile.
  u64 tiles;
  u32 parts;
  u32 bits;            // Enough to number the parts.

  // Records how many of this block's warp-striped items each part gets.
  DEVICE void count(Tile tile, const u32 (&part)[ITEMS]) const {
    using Histogram = u32[MAX_PARTS];
    SHARED(Histogram, histogram);
    histogram[threadIdx.x] = 0;
    __syncthreads();
    FOR_ITEMS(i) {
      if (warp_striped(i) < tile.size) atomicAdd(&histogram[part[i]], 1u);
    }
    __syncthreads();
    if (threadIdx.x < parts) counts[threadIdx.x * tiles + blockIdx.x] = histogram[threadIdx.x];
  }
};

// One tile in partitioned order. A slot is a place in that order.
struct Ranking {
  u32 cursors[WARPS][MAX_PARTS];
  u64 shifts[MAX_PARTS];  // From a part's slots to its positions in the output.
  u16 places[TILE];       // For each slot, where in the tile its element came from.
  u8 parts[TILE];

  // Gives each warp-striped item its slot, and stores its `payload` there in `staged`.
  DEVICE void rank(const Partition& partition, Tile tile, const u32 (&part)[ITEMS],
                   const u64 (&payload)[ITEMS], u64 (&staged)[TILE], u32 (&slot)[ITEMS]) {
    // Items past the end take the last part, and so the last slots.
    const u32 last = partition.parts - 1;
    auto part_of = [&](u32 i) { return warp_striped(i) < tile.size ? part[i] : last; };
    u32* own = cursors[warp()];
    UNROLL for (u32 p = 0; p < MAX_PARTS; p += 32) own[p + lane()] = 0;
    __syncwarp();
    FOR_ITEMS(i) {
      const u32 peers = lanes_with(part_of(i), partition.bits), leader = __ffs(peers) - 1;
      const u32 before = lane() == leader ? atomicAdd(&own[part_of(i)], u32(__popc(peers))) : 0;
      slot[i] = __shfl_sync(ALL_LANES, before, leader) + __popc(peers & ((1u << lane()) - 1));
    }
    __syncthreads();

    const u32 p = threadIdx.x;
    u32 size = 0;
    UNROLL for (u32 w = 0; w < WARPS; w++) size += cursors[w][p];
    u32 next = block_sum_scan(size).before;
    if (p <= last) {
      shifts[p] = partition.cursors ? partition.cursors[p * partition.tiles + blockIdx.x] - next : 0;
    }
    UNROLL for (u32 w = 0; w < WARPS; w++) {
      const u32 count = cursors[w][p];
      cursors[w][p] = next;
      next += count;
    }
    __syncthreads();

    FOR_ITEMS(i) {
      slot[i] += own[part_of(i)];
      staged[slot[i]] = payload[i];
      places[slot[i]] = warp_striped(i);
      parts[slot[i]] = part_of(i);
    }
    __syncthreads();
  }

  // Where in the output the element in `slot` goes.
  DEVICE u64 position(u32 slot) const { return slot + shifts[parts[slot]]; }
  // Where in the output this tile's share of part `p` starts.
  DEVICE u64 start_of(u32 p) const { return cursors[0][p] + shifts[p]; }

 private:
  // The lanes that hold the same part. A vote per bit has more throughput than `match.any`.
  DEVICE static u32 lanes_with(u32 part, u32 bits) {
    u32 peers = ALL_LANES;
    NO_UNROLL for (u32 bit = 0; bit < bits; bit++) {
      const bool set = part >> bit & 1;
      const u32 votes = __ballot_sync(ALL_LANES, set);
      peers &= set ? votes : ~votes;
    }
    return peers;
  }
};
