// Bags as offsets, which the caller gave or a scan of lengths wrote.
#pragma once
#include "faults.cuh"

// Kernels read the offsets while they check them, so they may hold anything.
struct Bounds {
  Ints offsets;
  u64 bags;
  u64 min_end;
  u64 max_end;
  u64 check;      // Of their order. Their start comes next, if at all, and then their end.
  u64 unchecked;  // False after a scan, which makes its own checks.

  DEVICE u64 operator[](u64 bag) const { return offsets[bag]; }

  // For the whole grid.
  DEVICE void verify(const Call& call) const {
    if (!unchecked) return;
    check_offsets(call, check, offsets, bags + 1, I64_MAX);
    if (grid_thread() > 0) return;
    const i64 end = offsets[bags];
    if (u64(end) < min_end || u64(end) > max_end) raise(call, check + 2, bags, end, max_end);
  }
};
