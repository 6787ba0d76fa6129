// The permutes and selects.
#include "rows.cuh"
#include "scan.cuh"

// The source is a [groups, choices] grid of segments, each a run of bags.
struct Picks {
  Ints indices;
  Divisor count;
  u64 choices;

  // The source segment of an output segment, or SKIP if its index is out of range.
  DEVICE u64 source(u64 segment) const {
    const auto [group, i] = count.divide(segment);
    const u64 pick = indices[i];
    return pick < choices ? group * choices + pick : SKIP;
  }
};

struct GatherLengths {
  Call call;
  Picks picks;
  u64 pick_count;
  u64 pick_check;
  LengthScan scans[2];  // Of the source, and of the output, whose lengths are written here.
};

KERNEL(gather_lengths, GatherLengths) {
  const LengthScan &source = args.scans[0], &output = args.scans[1];
  const bool is_output = blockIdx.x >= source.blocks;
  const u64 block = blockIdx.x - (is_output ? source.blocks : 0);
  if (!is_output || block < output.blocks) {
    args.scans[is_output].run(args.call, block, [&](Tile tile, i64(&lengths)[ITEMS]) {
      if (!is_output) return source.load(tile, lengths);
      u64 bags[ITEMS];
      FOR_ITEMS(i) {
        const auto [segment, within] = output.stride.divide(tile.first + striped(i));
        const u64 picked = striped(i) < tile.size ? args.picks.source(segment) : SKIP;
        bags[i] = picked == SKIP ? SKIP : picked * output.stride.value + within;
      }
      FOR_ITEMS(i) lengths[i] = bags[i] == SKIP ? 0 : source.lengths[bags[i]];
      FOR_ITEMS(i) {
        if (striped(i) < tile.size) output.lengths.set(tile.first + striped(i), lengths[i]);
      }
    });
  }
  check_indices(args.call, args.pick_check, args.picks.indices, args.pick_count, args.picks.choices);
}

struct GatherValues {
  Call call;
  Picks picks;
  u64 segments;
  const u64* source_starts;
  const u64* output_starts;
  Move moves[2];  // The values and the weights.
};

KERNEL(gather_values, GatherValues) {
  if (has_failed(args.call)) return;
  const bool is_second = blockIdx.x >= args.moves[0].blocks;
  const Move& move = args.moves[is_second];
  const Tile tile(blockIdx.x - (is_second ? args.moves[0].blocks : 0), move.size);
  move.gather_segments(
      tile, args.segments, [&](u64 s) { return args.output_starts[s]; },
      [&](u64 s) { return args.source_starts[args.picks.source(s)]; });
}

struct TakeRows {
  Call call;
  Ints indices;
  u64 count;
  u64 rows;
  u64 check;
  Move move;
};

KERNEL(take_rows, TakeRows) {
  args.move.gather(Tile(blockIdx.x, args.move.size), [&](u64 row) {
    const u64 index = args.indices[row];
    return index < args.rows ? index : SKIP;
  });
  check_indices(args.call, args.check, args.indices, args.count, args.rows);
}

struct Expand {
  enum Check : u64 { INPUT_OFFSETS, PERMUTE, OUTPUT_OFFSETS, SIZE };

  Call call;
  Ints permute;
  Ints input_offsets;
  Ints output_offsets;
  u64 segments;
  Ints out;
  u64 size;
};

KERNEL(expand_permutation, Expand) {
  const Ints input = args.input_offsets, output = args.output_offsets;
  fill_segments(
      args.out, args.size, args.segments, [&](u64 s) { return u64(output[s]); },
      [&](u64 s) { return u64(input[least<u64>(args.permute[s], args.segments)]); });

  check_offsets(args.call, Expand::INPUT_OFFSETS, input, args.segments + 1, I64_MAX);
  FOR_GRID(i, args.segments + 1) {
    i128 start = 0;
    if (i > 0) {
      const i64 segment = args.permute[i - 1];
      if (!check_index(args.call, Expand::PERMUTE, i - 1, segment, args.segments)) continue;
      start = i128(output[i - 1]) + input[segment + 1] - input[segment];
    }
    if (output[i] != start) {
      raise(args.call, Expand::OUTPUT_OFFSETS, i, output[i], start);
    } else if (i == args.segments && start != args.size) {
      raise(args.call, Expand::SIZE, 0, args.size, start);
    }
  }
}

struct Invert {
  enum Check : u64 { RANGE, REPEAT };

  Call call;
  Ints permute;
  u64 count;
  u64* earliest;  // Zeroed. For each value, `count` less its first position.
  Ints out;
};

KERNEL(invert_permutation, Invert) {
  FOR_GRID(i, args.count) {
    const i64 target = args.permute[i];
    if (!check_index(args.call, Invert::RANGE, i, target, args.count)) continue;
    args.out.set(target, i);
    // Of a value's first two positions, the one that comes here later sees the other.
    const u64 other = atomicMax(args.earliest + target, args.count - i);
    if (other) raise(args.call, Invert::REPEAT, greatest(i, args.count - other), target);
  }
}
