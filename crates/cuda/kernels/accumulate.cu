// The gradient of a select. Sorting the picks lets each source row add its copies in order.
#include "faults.cuh"
#include "numbers.cuh"
#include "rows.cuh"

struct Accumulate {
  Call call;
  Ints sorted_picks;
  const u64* order;  // Of the sorted picks.
  u64 picks;
  u64* firsts;       // For each choice and one more, its first sorted pick.
  Divisor choices;
  u64 bags;
  const u64* source_starts;
  const u64* gradient_starts;
  Move move;         // A unit is an element.
  NumberType type;
};

KERNEL(group_picks, Accumulate) {
  FOR_GRID(choice, args.choices.value + 1) {
    args.firsts[choice] =
        last_passing(0, args.picks, [&](u64 n) { return args.sorted_picks.bits(n - 1) < choice; });
  }
}

KERNEL(accumulate_rows, Accumulate) {
  if (has_failed(args.call)) return;
  SHARED(Owners, bags);
  const Tile tile(blockIdx.x, args.move.size), rows = args.move.rows_of(tile);
  // The rows that no bag covers form one more bag, which nothing picks.
  bags.find(args.bags + 1, rows, [&](u64 b) { return args.source_starts[b]; }, [](u64 b) { return b; });

  const Numbers gradient{const_cast<char*>(args.move.from), args.type}, out{args.move.to, args.type};
  const u64 width = args.move.width.value;
  NO_UNROLL for (u32 place = threadIdx.x; place < tile.size; place += THREADS) {
    const u64 element = tile.first + place;
    const u64 bag = bags[args.move.width.divide(element).quotient - rows.first];
    const auto [group, choice] = args.choices.divide(bag);
    const u64 first = args.firsts[choice];
    const u64 copies = bag < args.bags ? args.firsts[choice + 1] - first : 0;
    const u64 within = element - args.source_starts[bag] * width, first_copy = group * args.picks;
    auto term = [&](u64 k) {
      return args.gradient_starts[first_copy + args.order[first + k]] * width + within;
    };
    gradient.add_terms(copies, term, out, element);
  }
}
