// Bucketize: a stable partition of all the ids by bucket.
#include "partition.cuh"
#include "routing.cuh"
#include "rows.cuh"
#include "scan.cuh"

// Bytes that start at a multiple of 16.
struct Region {
  u8* data;
  u64 size;

  DEVICE void clear() const {
    FOR_GRID(i, size / 16) reinterpret_cast<uint4*>(data)[i] = {};
    FOR_GRID(i, size % 16) data[size - 1 - i] = 0;
  }
};

struct BucketizeSetup {
  Call call;
  Router router;
  LengthScan scans[2];  // Of the lengths, and of the batch sizes.
  Region counters[2];
  u64 has_inline_rule;  // A plan of one rule and no cuts needs no upload.
  Rule inline_rule;
  PlanArrays plan;
};

// Everything that comes before routing, in one launch: blocks scan, or derive rules, and all clear.
KERNEL(bucketize_setup, BucketizeSetup) {
  const u64 first_scan = args.scans[0].blocks, both_scans = first_scan + args.scans[1].blocks;
  if (blockIdx.x < both_scans) {
    const bool is_second = blockIdx.x >= first_scan;
    args.scans[is_second].run(args.call, blockIdx.x - (is_second ? first_scan : 0));
  } else if (const u64 index = (blockIdx.x - both_scans) * WARPS + warp(); index < args.plan.count) {
    args.plan.derive(args.call, args.router, index);
  }
  if (args.has_inline_rule && grid_thread() == 0) args.router.rules[0] = args.inline_rule;
  NO_UNROLL for (const Region& region : args.counters) region.clear();
}

struct Bucketize {
  Call call;
  Router router;
  Partition partition;
  Ints ids;
  u64 count;
  u64 bags;
  Move weights;
  // The outputs. Any but the lengths may be absent.
  Ints new_lengths;
  Ints new_ids;
  Ints positions;
  Ints restore_order;
  Ints mapping;
  i64* bucket_offsets;
  u8* used_fallback;
  // With more than MAX_PARTS buckets: each id's bucket, and after a sort, the ids' order.
  u32* keys;
  const u64* order;

  // Replaces a thread's warp-striped `items` of the tile by their new ids.
  DEVICE void route(Tile tile, u64 (&items)[ITEMS], u32 (&buckets)[ITEMS]) const {
    const u64 start = tile.first + warp() * 32 * ITEMS;
    u64 feature =
        warp_last_passing(router.features, [&](u64 f) { return router.first_id(f) <= start; });
    u64 end = router.first_id(feature + 1);
    FOR_ITEMS(i) {
      buckets[i] = 0;
      if (warp_striped(i) >= tile.size) continue;
      if (const u64 position = tile.first + warp_striped(i); position >= end) {
        feature = router.feature_at(position, feature + 1);
        end = router.first_id(feature + 1);
      }
      const Routed routed = router.route(router.rules[feature], items[i]);
      items[i] = routed.id;
      buckets[i] = routed.bucket;
      if (routed.is_fallback && used_fallback) used_fallback[feature] = 1;
    }
  }
};

KERNEL(bucketize_count, Bucketize) {
  const Tile tile(blockIdx.x, args.count);
  u64 ids[ITEMS];
  u32 buckets[ITEMS];
  args.ids.load(tile, [](u32 i) { return warp_striped(i); }, ids);
  if (has_failed(args.call)) return;
  args.route(tile, ids, buckets);
  if (!args.keys) return args.partition.count(tile, buckets);
  FOR_ITEMS(i) {
    if (warp_striped(i) < tile.size) args.keys[tile.first + warp_striped(i)] = buckets[i];
  }
}

static DEVICE void scatter_weights(const Move& move, Tile tile, const Ranking& ranking) {
  NO_UNROLL for (u64 first = 0; first < tile.size * move.width.value; first += TILE) {
    u64 sources[ITEMS];
    FOR_ITEMS(i) {
      const auto [slot, column] = move.width.divide(first + striped(i));
      sources[i] =
          slot < tile.size ? (tile.first + ranking.places[slot]) * move.width.value + column : SKIP;
    }
    move.copy(sources, [&](u32 i) {
      const auto [slot, column] = move.width.divide(first + striped(i));
      return ranking.position(slot) * move.width.value + column;
    });
  }
}

// In partitioned order the ids of one bucket and bag are neighbours, so a warp adds each such run
// to its length at once, and neighbouring runs add to neighbouring lengths.
static DEVICE void count_runs(const Bucketize& args, Tile tile, const Ranking& ranking,
                              const Owners& bags) {
  NO_UNROLL for (u32 slot = threadIdx.x; slot - lane() < tile.size; slot += THREADS) {
    u64 counter = SKIP;
    if (slot < tile.size) {
      const u32 place = ranking.places[slot];
      const u64 bag = bags[place];
      counter = ranking.parts[slot] * args.bags + bag;
      if (args.positions) {
        args.positions.set(ranking.position(slot), tile.first + place - args.router.offsets[bag]);
      }
    }
    const bool is_head = shuffle_up(counter, 1) != counter || lane() == 0;
    const u32 later_heads = __ballot_sync(ALL_LANES, is_head) >> lane() >> 1;
    if (is_head && counter != SKIP) {
      args.new_lengths.add_atomically(counter, later_heads ? __ffs(later_heads) : 32 - lane());
    }
  }
}

KERNEL(bucketize_scatter, Bucketize) {
  SHARED(Ranking, ranking);
  SHARED(Owners, bags);
  auto& staged_ids = bags.tags;

  const Tile tile(blockIdx.x, args.count);
  u64 ids[ITEMS];
  u32 buckets[ITEMS], slots[ITEMS];
  args.ids.load(tile, [](u32 i) { return warp_striped(i); }, ids);
  if (has_failed(args.call)) return;
  args.route(tile, ids, buckets);
  ranking.rank(args.partition, tile, buckets, ids, staged_ids, slots);

  FOR_ITEMS(i) {
    if (args.new_ids && striped(i) < tile.size) {
      args.new_ids.set(ranking.position(striped(i)), staged_ids[striped(i)]);
    }
    if (warp_striped(i) >= tile.size) continue;
    const u64 at = tile.first + warp_striped(i);
    if (args.restore_order) args.restore_order.set(at, ranking.position(slots[i]));
    if (args.mapping) args.mapping.set(at, ranking.parts[slots[i]]);
  }
  if (args.bucket_offsets && blockIdx.x == 0 && threadIdx.x < args.partition.parts) {
    args.bucket_offsets[threadIdx.x] = ranking.start_of(threadIdx.x);
    if (threadIdx.x == 0) args.bucket_offsets[args.partition.parts] = args.count;
  }
  if (args.weights.size) scatter_weights(args.weights, tile, ranking);

  bags.find(args.bags, tile, [&](u64 b) { return args.router.offsets[b]; }, [](u64 b) { return b; });
  count_runs(args, tile, ranking, bags);
}

// With many buckets: writes all outputs but the weights, from the order that a sort found.
KERNEL(bucketize_emit, Bucketize) {
  if (has_failed(args.call)) return;
  const Router& router = args.router;
  FOR_GRID(position, args.count) {
    const u64 at = args.order[position];
    const u64 bag = last_passing(0, args.bags - 1, [&](u64 b) { return router.offsets[b] <= at; });
    const Routed routed = router.route(router.rules[router.feature_at(at)], args.ids.bits(at));
    args.new_lengths.add_atomically(routed.bucket * args.bags + bag, 1);
    if (args.new_ids) args.new_ids.set(position, routed.id);
    if (args.positions) args.positions.set(position, at - router.offsets[bag]);
    if (args.restore_order) args.restore_order.set(at, position);
    if (args.mapping) args.mapping.set(at, routed.bucket);
  }
  if (!args.bucket_offsets) return;
  FOR_GRID(bucket, router.buckets + 1) {
    args.bucket_offsets[bucket] =
        last_passing(0, args.count, [&](u64 n) { return args.keys[n - 1] < bucket; });
  }
}

struct CheckMapping {
  Call call;
  u64 check;  // Of the mapping's range. That of the counts follows.
  Ints mapping;
  u64 count;
  u64 buckets;
  Ints claimed;
  Ints counted;
  u64 counters;
};

KERNEL(check_mapping, CheckMapping) {
  check_indices(args.call, args.check, args.mapping, args.count, args.buckets);
  FOR_GRID(i, args.counters) {
    if (args.claimed[i] != args.counted[i]) {
      raise(args.call, args.check + 1, i, args.claimed[i], args.counted[i]);
    }
  }
}

// Its arrays are a bucketize's outputs, which hold anything at all if that call failed.
struct Unbucketize {
  Call call;
  u64 check;  // Of the order's range. That of ambiguity follows.
  Router router;
  u64 bags;
  u64 count;
  Ints routed_lengths;
  Ints routed_ids;
  Ints order;
  const u64* bucket_offsets;
  const u8* used_fallback;
  Ints lengths;
  Ints ids;
};

KERNEL(unbucketize_lengths, Unbucketize) {
  FOR_GRID(bag, args.bags) {
    u64 length = 0;
    for (u64 b = 0; b < args.router.buckets; b++) length += args.routed_lengths[b * args.bags + bag];
    args.lengths.set(bag, length);
  }
}

KERNEL(unbucketize_ids, Unbucketize) {
  if (has_failed(args.call, args.check)) return;
  const Router& router = args.router;
  FOR_GRID(i, args.count) {
    const u64 at = args.order[i], feature = router.feature_at(i);
    if (!check_index(args.call, args.check, i, at, args.count)) continue;
    const u64 bucket =
        last_passing(0, router.buckets - 1, [&](u64 b) { return args.bucket_offsets[b] <= at; });
    const u64 max_id = 2 * u64(args.ids.max()) + 1;
    u64 id = args.routed_ids.bits(at);
    if (!router.unroute(router.rules[feature], bucket, args.used_fallback[feature], max_id, id)) {
      raise(args.call, args.check + 1, i, args.routed_ids[at], at);
    }
    args.ids.set(i, id);
  }
}
