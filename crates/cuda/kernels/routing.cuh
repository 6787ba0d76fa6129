// The routing rule, its inverse, and its derivation from a plan in device memory.
#pragma once
#include "faults.cuh"

struct Routed {
  u32 bucket;
  bool is_fallback;
  u64 id;
};

// One feature's constants: serrate_core's `Rule`.
struct Rule {
  enum Mode : u32 { BLOCKS, BOUNDARIES, HASHED_BOUNDARIES };

  Mode mode;
  u32 keep_ids;
  u64 limit;    // Ids from here up take the fallback.
  u64 cuts_at;  // Where the feature's `buckets + 1` cuts start in the table.
  Divisor span;
  Divisor modulus;
  Divisor blocks_per_bucket;
};

struct Router {
  Rule* rules;
  u64* table;
  u64 features;
  u64 buckets;
  const u64* offsets;     // Of the bags.
  const u64* first_bags;  // Of the features. Null if each has `batch_size` bags.
  u64 batch_size;

  DEVICE u64 first_id(u64 feature) const {
    return offsets[first_bags ? first_bags[feature] : feature * batch_size];
  }
  // The feature of the id at `position`, which is `low` or a later one.
  DEVICE u64 feature_at(u64 position, u64 low = 0) const {
    return last_passing(low, features - 1, [&](u64 f) { return first_id(f) <= position; });
  }

  // ANCHOR: rule
  DEVICE Routed route(const Rule& rule, u64 id) const {
    const u64* cuts = table + rule.cuts_at;
    const bool is_direct = id < rule.limit && (rule.mode == Rule::BLOCKS || id >= cuts[0]);
    u64 key = id, new_id = 0, bucket;
    if (!is_direct) {
      const auto [quotient, remainder] = rule.modulus.divide(id);
      key = remainder, new_id = quotient;
    }
    if (rule.mode == (is_direct ? Rule::BOUNDARIES : Rule::HASHED_BOUNDARIES)) {
      bucket = last_passing(0, buckets - 1, [&](u64 b) { return cuts[b] <= key; });
      if (is_direct) new_id = id - cuts[bucket];
    } else {
      const auto [quotient, remainder] = (is_direct ? rule.span : rule.blocks_per_bucket).divide(key);
      bucket = quotient;
      if (is_direct) new_id = remainder;
    }
    return {u32(bucket), !is_direct, rule.keep_ids ? id : new_id};
  }
  // ANCHOR_END: rule

  // Finds the ids up to `max_id` that go to `bucket` as `id`. If there is exactly one, returns
  // true with it in `id`.
  DEVICE bool unroute(const Rule& rule, u64 bucket, bool used_fallback, u64 max_id, u64& id) const {
    if (rule.keep_ids) return true;
    const u64* cuts = table + rule.cuts_at;
    auto owned = [&](u64 b) -> u64 {
      if (rule.limit == 0) return 0;
      return rule.mode == Rule::BLOCKS ? b * rule.span.value : cuts[b];
    };
    auto share = [&](u64 b) {
      return rule.mode == Rule::HASHED_BOUNDARIES ? cuts[b] : b * rule.blocks_per_bucket.value;
    };
    const u128 base = u128(id) * rule.modulus.value;
    u128 found = id < owned(bucket + 1) - owned(bucket);
    id += owned(bucket);
    auto consider = [&](u128 low, u128 high) {
      low = greatest(low, base + share(bucket));
      high = least(high, base + share(bucket + 1));
      if (used_fallback && low < high) found += high - low, id = u64(low);
    };
    consider(0, owned(0));
    consider(rule.limit, u128(max_id) + 1);
    return found == 1;
  }
};

constexpr u32 LISTS_PER_LAUNCH = 128;

// Some features of a plan whose settings are arrays on the device.
struct PlanArrays {
  // A violation's position is the feature, one of these, and the boundary, in 8 + 24 low bits.
  enum Flaw : u64 { NO_BLOCKS, INDIVISIBLE, TOO_LARGE, DESCENDS, FIRST_NOT_ZERO, LAST_ZERO };

  u64 first;
  u64 count;
  Ints block_sizes;
  Ints total_blocks;
  const u8* keep_ids_per_feature;
  u64 keep_ids;
  u64 check;
  void* boundaries[LISTS_PER_LAUNCH];  // From feature `first` on. Null if there are none.

  // Checks feature `first + index`, and writes its rule and its cuts. For a warp.
  DEVICE void derive(const Call& call, const Router& router, u64 index) const {
    const u64 feature = first + index, buckets = router.buckets;
    auto flaw = [&](Flaw kind, u64 entry, i128 value, i128 limit) {
      raise(call, check, feature << 32 | kind << 24 | entry, value, limit);
    };
    const u64 size = block_sizes.bits(feature);
    const i64 blocks = total_blocks ? total_blocks[feature] : buckets;
    if (blocks < 1) return flaw(NO_BLOCKS, 0, blocks, 0);

    Rule::Mode mode = Rule::BLOCKS;
    u64 limit = size * blocks, modulus = blocks, per_bucket = 1, span = 1;
    if (!boundaries[0]) {
      per_bucket = u64(blocks) / buckets;
      if (per_bucket * buckets != u64(blocks)) return flaw(INDIVISIBLE, 0, blocks, buckets);
      if (__umul64hi(size, blocks) || limit / 2 > u64(block_sizes.max())) {
        return flaw(TOO_LARGE, block_sizes.width, size, blocks);
      }
      span = greatest(size * per_bucket, 1ull);
    } else {
      const Ints list{boundaries[index], block_sizes.width};
      const i64 end = list[buckets];
      mode = size ? Rule::BOUNDARIES : Rule::HASHED_BOUNDARIES;
      limit = size ? end : 0;
      if (size) modulus = buckets;
      NO_UNROLL for (u64 b = lane(); b <= buckets; b += 32) {
        const i64 boundary = list[b], previous = b ? list[b - 1] : 0;
        if (boundary < previous) flaw(DESCENDS, b, boundary, previous);
        // The first remainder whose key reaches the boundary.
        const u128 product = u128(u64(boundary)) * u64(blocks) + (u64(end) - 1);
        router.table[feature * (buckets + 1) + b] =
            size ? boundary : divide_wide(product >> 64, product, end);
      }
      if (!size && (list[0] != 0 || end == 0)) {
        return flaw(list[0] ? FIRST_NOT_ZERO : LAST_ZERO, list[0] ? 0 : buckets, list[0], 0);
      }
    }

    // Three lanes prepare a divisor each.
    if (lane() > 2) return;
    Rule& rule = router.rules[feature];
    (lane() == 0 ? rule.span : lane() == 1 ? rule.modulus : rule.blocks_per_bucket) =
        Divisor::of(lane() == 0 ? span : lane() == 1 ? modulus : per_bucket);
    if (lane() > 0) return;
    rule.mode = mode;
    rule.keep_ids = keep_ids_per_feature ? keep_ids_per_feature[feature] != 0 : keep_ids;
    rule.limit = limit;
    rule.cuts_at = boundaries[0] ? feature * (buckets + 1) : 0;
  }
};
