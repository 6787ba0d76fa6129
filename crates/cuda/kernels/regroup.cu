// Mechanism: the column-block copy, and the sums of blocks that its gradient needs.
#include "numbers.cuh"
#include "rows.cuh"

// A block of a matrix, in units from the move's base address.
struct Columns {
  u64 first;
  u64 stride;

  DEVICE u64 at(u64 row, u64 column) const { return first + row * stride + column; }
};

struct Span {
  u64 start;  // In a row made of all the spans.
  Columns target;
  u64 first_source;
  u64 sources;
};

struct Regroup {
  Move move;
  NumberType type;
  const Span* spans;
  u64 span_count;
  const Columns* sources;

  struct Place {
    const Span& span;
    u64 row;
    u64 column;
  };
  DEVICE Place locate(u64 unit) const {
    const Divisor::Result split = move.width.divide(unit);
    const Span& span = spans[last_passing(0, span_count - 1, [&](u64 s) {
      return spans[s].start <= split.remainder;
    })];
    return {span, split.quotient, split.remainder - span.start};
  }
};

// For spans with one source or none.
KERNEL(copy_columns, Regroup) {
  const Tile tile(blockIdx.x, args.move.size);
  u64 sources[ITEMS], targets[ITEMS];
  FOR_ITEMS(i) {
    sources[i] = targets[i] = SKIP;
    if (striped(i) >= tile.size) continue;
    const auto [span, row, column] = args.locate(tile.first + striped(i));
    sources[i] = span.sources ? args.sources[span.first_source].at(row, column) : PADDING;
    targets[i] = span.target.at(row, column);
  }
  args.move.copy(sources, [&](u32 i) { return targets[i]; });
}

// For the others. A unit is an element.
KERNEL(add_columns, Regroup) {
  const Numbers in{const_cast<char*>(args.move.from), args.type}, out{args.move.to, args.type};
  FOR_GRID(i, args.move.size) {
    const Regroup::Place place = args.locate(i);
    const Columns* terms = args.sources + place.span.first_source;
    in.add_terms(
        place.span.sources, [&](u64 k) { return terms[k].at(place.row, place.column); }, out,
        place.span.target.at(place.row, place.column));
  }
}
