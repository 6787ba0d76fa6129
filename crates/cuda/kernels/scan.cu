// Cumulative sums and segment sums.
#include "scan.cuh"

#include "numbers.cuh"

struct ScanLengths {
  Call call;
  LengthScan scan;
};

KERNEL(scan_lengths, ScanLengths) { args.scan.run(args.call, blockIdx.x); }

// Of each row's sums 0..=width, those in first_sum..end_sum are returned.
struct Cumsum {
  Call call;
  Numbers values;
  Numbers out;
  u64 rows;
  u64 width;
  u64 first_sum;
  u64 end_sum;
  Divisor tiles_per_row;
  Chain chain;

  DEVICE u64 position(u64 row, u64 sum) const {
    return row * (end_sum - first_sum) + sum - first_sum;
  }
};

// Long rows of integers.
KERNEL(cumsum_tiles, Cumsum) {
  const u64 ticket = args.chain.take_tile(blockIdx.x);
  const auto split = args.tiles_per_row.divide(ticket);
  const u64 row = split.quotient, first = split.remainder * TILE;
  const Ints values = args.values.ints();
  Tile tile(split.remainder, args.width);
  tile.first += row * args.width;
  u64 bits[ITEMS];
  i64 items[ITEMS];
  values.load(tile, [](u32 i) { return striped(i); }, bits);
  FOR_ITEMS(i) items[i] = values.sign_extend(bits[i]);

  scan_tile(args.chain, ticket, split.remainder, items);

  // Up to the first overflow, the sums before each value are exact.
  u32 overflow = TILE;
  UNROLL for (u32 i = ITEMS; i-- > 0;) {
    const i64 value = striped(i) < tile.size ? values[tile.first + striped(i)] : 0;
    if (!values.holds(i128(items[i]) + value)) overflow = striped(i);
  }
  if (overflow < TILE && first + overflow + 1 < args.end_sum) {
    raise(args.call, 0, tile.first + overflow, values[tile.first + overflow]);
  }
  FOR_ITEMS(i) {
    const u64 sum = first + striped(i);
    if (sum >= args.first_sum && sum < args.end_sum) {
      args.out.ints().set(args.position(row, sum), items[i]);
    }
  }
}

template <class Float>
DEVICE void check_fit(const Call&, Numbers, Float, u64, u64, Float) {}
DEVICE void check_fit(const Call& call, Numbers out, i128 sum, u64 check, u64 position, i128 value) {
  if (!out.holds(sum)) raise(call, check, position, value);
}

// Short rows, and floats, which are added strictly left to right: a thread for each row.
KERNEL(cumsum_rows, Cumsum) {
  args.values.with_sum_type([&](auto zero) {
    args.values.with_words(zero, [&](const auto* words, auto widen) {
      FOR_GRID(row, args.rows) {
        auto sum = zero;
        if (args.first_sum == 0 && args.end_sum) args.out.store(args.position(row, 0), sum);
        NO_UNROLL for (u64 count = 1; count < args.end_sum; count++) {
          const u64 at = row * args.width + count - 1;
          const auto value = widen(words[at]);
          sum = args.out.store(args.position(row, count), sum + value);
          check_fit(args.call, args.out, sum, 0, at, value);
        }
      }
    });
  });
}

constexpr u64 SUM_CHUNK = 4096;

struct SegmentSum {
  enum Check : u64 { OFFSETS, FIT };

  Call call;
  Ints offsets;
  u64 segments;
  u64 batch_size;
  u64 offset_limit;
  Numbers values;
  u64 size;
  Numbers out;
  // A segment's chunks after the first start at least SUM_CHUNK after any other such chunk, so
  // `start / SUM_CHUNK` numbers them.
  i128* chunk_sums;

  // Within the values, whatever the offsets hold.
  DEVICE u64 start(u64 segment) const {
    return least<u64>(offsets[segment], offset_limit) * batch_size;
  }
  template <class Sum>
  DEVICE Sum& chunk_sum(u64 start) const {
    return *reinterpret_cast<Sum*>(chunk_sums + start / SUM_CHUNK);
  }

  // The sum of the chunk at `first`, in the order that every backend uses. For a warp.
  template <class Sum>
  DEVICE Sum add_chunk(u64 first, u64 end) const {
    const u32 count = first < end ? least(end - first, SUM_CHUNK) : 0;
    Sum sum = 0;
    values.with_words(sum, [&](const auto* words, auto widen) {
      NO_UNROLL for (u32 at = lane(); at < count; at += 32 * ITEMS) {
        decltype(+*words) loaded[ITEMS];
        FOR_ITEMS(i) loaded[i] = at + 32 * i < count ? words[first + at + 32 * i] : 0;
        FOR_ITEMS(i) sum += widen(loaded[i]);
      }
    });
    return warp_sum(sum);
  }
};

// Sums every chunk but each segment's first, a warp for each.
KERNEL(segment_sum_chunks, SegmentSum) {
  const u64 window = grid_thread() / 32 * SUM_CHUNK;
  if (window >= args.size) return;
  const u64 segment =
      warp_last_passing(args.segments, [&](u64 s) { return args.start(s) <= window; });
  const u64 start = args.start(segment), end = args.start(segment + 1);
  const u64 first = window + start % SUM_CHUNK;
  if (first <= start || first >= end) return;
  args.values.with_sum_type([&](auto zero) {
    const auto sum = args.add_chunk<decltype(zero)>(first, end);
    if (lane() == 0) args.chunk_sum<decltype(zero)>(first) = sum;
  });
}

// Sums each segment's first chunk and adds the others, a warp for each segment.
KERNEL(segment_sum, SegmentSum) {
  check_offsets(args.call, SegmentSum::OFFSETS, args.offsets, args.segments + 1, args.offset_limit);
  const u64 segment = grid_thread() / 32;
  if (segment >= args.segments) return;
  const u64 start = args.start(segment), end = args.start(segment + 1);
  args.values.with_sum_type([&](auto zero) {
    using Sum = decltype(zero);
    Sum sum = zero + args.add_chunk<Sum>(start, end);
    if (lane() != 0) return;
    _Pragma("unroll 4") for (u64 first = start + SUM_CHUNK; first < end; first += SUM_CHUNK) {
      sum += args.chunk_sum<Sum>(first);
    }
    args.out.store(segment, sum);
    check_fit(args.call, args.out, sum, SegmentSum::FIT, segment, sum);
  });
}
