// Each value's position within its bag.
#include "faults.cuh"
#include "segments.cuh"

struct Ranges {
  enum Check : u64 { FIRST, OFFSETS };

  Call call;
  Ints starts;
  u64 bags;
  u64 unchecked;
  Ints out;
  u64 size;
};

KERNEL(fill_ranges, Ranges) {
  fill_segments(
      args.out, args.size, args.bags, [&](u64 bag) { return u64(args.starts[bag]); },
      [](u64) { return 0ull; });
  if (!args.unchecked) return;
  if (grid_thread() == 0 && args.starts[0] != 0) raise(args.call, Ranges::FIRST, 0, args.starts[0]);
  check_offsets(args.call, Ranges::OFFSETS, args.starts, args.bags, args.size);
}
