// Types and launch geometry. src/abi.rs mirrors the structs.
#pragma once
#include "platform.cuh"

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using u128 = unsigned __int128;
using i32 = int;
using i64 = long long;
using i128 = __int128;

// A block works on one tile at a time, ITEMS elements to a thread.
constexpr u32 THREADS = 256;
constexpr u32 WARPS = THREADS / 32;
constexpr u32 ITEMS = 8;
constexpr u32 TILE = THREADS * ITEMS;
constexpr u32 ALL_LANES = ~0u;
constexpr i64 I64_MAX = ~0ull >> 1;

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define FOR_ITEMS(i) UNROLL for (u32 i = 0; i < ITEMS; i++)
// Shares 0..count among all the threads of the grid.
#define FOR_GRID(i, count) \
  NO_UNROLL for (u64 i = grid_thread(); i < (count); i += u64(gridDim.x) * THREADS)

DEVICE u32 lane() { return threadIdx.x % 32; }
DEVICE u32 warp() { return threadIdx.x / 32; }
DEVICE u64 grid_thread() { return u64(blockIdx.x) * THREADS + threadIdx.x; }
// The place in its tile of a thread's item, such that a warp's accesses coalesce.
DEVICE u32 striped(u32 item) { return item * THREADS + threadIdx.x; }

template <class T>
DEVICE T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
DEVICE T greatest(T a, T b) {
  return a > b ? a : b;
}

// The elements first..first + size of an array.
struct Tile {
  u64 first;
  u32 size;

  DEVICE Tile(u64 index, u64 count)
      : first(index * TILE), size(first < count ? least<u64>(count - first, TILE) : 0) {}
};

// An array of i32 or of i64, or no array.
struct Ints {
  void* data;
  u64 width;

  DEVICE explicit operator bool() const { return data; }
  DEVICE i64 max() const { return width == 8 ? I64_MAX : 0x7FFFFFFF; }
  DEVICE bool holds(i128 value) const { return value <= max() && value >= -max() - 1; }

  DEVICE i64 operator[](u64 i) const {
    return width == 8 ? static_cast<const i64*>(data)[i] : static_cast<const i32*>(data)[i];
  }
  // The entry read as unsigned.
  DEVICE u64 bits(u64 i) const {
    return width == 8 ? static_cast<const u64*>(data)[i] : static_cast<const u32*>(data)[i];
  }
  DEVICE void set(u64 i, u64 value) const {
    if (width == 8) {
      static_cast<u64*>(data)[i] = value;
    } else {
      static_cast<u32*>(data)[i] = value;
    }
  }
  DEVICE void add_atomically(u64 i, u32 value) const {
    if (width == 8) {
      atomicAdd(static_cast<u64*>(data) + i, u64(value));
    } else {
      atomicAdd(static_cast<u32*>(data) + i, value);
    }
  }

  // Reads a thread's items of `tile` as unsigned, and 0 past its end, all loads in flight at once.
  template <class Place>
  DEVICE void load(Tile tile, Place place, u64 (&items)[ITEMS]) const {
    auto read = [&](const auto* from) {
      FOR_ITEMS(i) items[i] = place(i) < tile.size ? from[place(i)] : 0;
    };
    if (width == 8) {
      read(static_cast<const u64*>(data) + tile.first);
    } else {
      read(static_cast<const u32*>(data) + tile.first);
    }
  }
  DEVICE i64 sign_extend(u64 bits) const { return width == 8 ? i64(bits) : i32(bits); }
};

// The quotient of a 128-bit number whose high half is less than `divisor`.
COLD u64 divide_wide(u64 high, u64 low, u64 divisor) {
  NO_UNROLL for (u32 bit = 0; bit < 64; bit++) {
    const bool carry = high >> 63;
    high = high << 1 | low >> 63;
    low <<= 1;
    if (carry || high >= divisor) {
      high -= divisor;
      low |= 1;
    }
  }
  return low;
}

// Division by a constant, with the constants of serrate_core::Divisor.
struct Divisor {
  u64 value;
  u64 magic;
  u32 pre_shift;
  u32 post_shift;

  DEVICE static Divisor of(u64 value) {
    const u32 log = 64 - __clzll(value - 1);
    const u64 excess = (log == 64 ? 0 : 1ull << log) - value;
    const u64 magic = excess ? divide_wide(excess, 0, value) + 1 : 1;
    return {value, magic, least(log, 1u), log - least(log, 1u)};
  }

  struct Result {
    u64 quotient;
    u64 remainder;
  };
  DEVICE Result divide(u64 n) const {
    const u64 high = __umul64hi(magic, n);
    const u64 quotient = (high + ((n - high) >> pre_shift)) >> post_shift;
    return {quotient, n - quotient * value};
  }
};

// The last index in low..=high that passes `test`, or else `low`. Indices that pass come first.
template <class Test>
DEVICE u64 last_passing(u64 low, u64 high, Test test) {
  NO_UNROLL while (low < high) {
    const u64 middle = high - (high - low) / 2;
    if (test(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

// The same over 0..count, by a whole warp, 32 ways at a step.
template <class Test>
DEVICE u64 warp_last_passing(u64 count, Test test) {
  u64 low = 0;
  NO_UNROLL while (count > 1) {
    const u64 step = (count + 31) / 32, probe = lane() * step;
    const u32 passed = __ballot_sync(ALL_LANES, probe < count && test(low + probe));
    const u64 skipped = (31 - __clz(passed | 1)) * step;
    low += skipped;
    count = least(step, count - skipped);
  }
  return low;
}

template <class Shuffle>
DEVICE i128 shuffle_wide(i128 value, Shuffle shuffle) {
  const u64 low = shuffle(u64(value)), high = shuffle(u64(value >> 64));
  return u128(high) << 64 | low;
}

template <class T>
DEVICE T shuffle_up(T value, u32 delta) {
  return __shfl_up_sync(ALL_LANES, value, delta);
}
DEVICE i128 shuffle_up(i128 value, u32 delta) {
  return shuffle_wide(value, [=](u64 half) { return shuffle_up(half, delta); });
}
template <class T>
DEVICE T shuffle_xor(T value, u32 flip) {
  return __shfl_xor_sync(ALL_LANES, value, flip);
}
DEVICE i128 shuffle_xor(i128 value, u32 flip) {
  return shuffle_wide(value, [=](u64 half) { return shuffle_xor(half, flip); });
}

// The sum of the lanes' values, folded by halves, in every lane.
template <class T>
DEVICE T warp_sum(T value) {
  UNROLL for (u32 half = 16; half; half /= 2) value += shuffle_xor(value, half);
  return value;
}

template <class T>
struct Scanned {
  T before;  // Of the threads before this one.
  T total;
};

// Scans one value per thread. `combine` has the identity 0. The caller places a barrier between
// two uses of one instantiation.
template <class T, class Combine>
DEVICE Scanned<T> block_scan(T value, Combine combine) {
  using Totals = T[WARPS];
  SHARED(Totals, totals);
  UNROLL for (u32 delta = 1; delta < 32; delta *= 2) {
    const T earlier = shuffle_up(value, delta);
    if (lane() >= delta) value = combine(earlier, value);
  }
  if (lane() == 31) totals[warp()] = value;
  const T in_warp = shuffle_up(value, 1);
  __syncthreads();
  Scanned<T> result{lane() ? in_warp : T(0), 0};
  UNROLL for (u32 w = 0; w < WARPS; w++) {
    if (w == warp()) result.before = combine(result.total, result.before);
    result.total = combine(result.total, totals[w]);
  }
  return result;
}

template <class T>
DEVICE Scanned<T> block_sum_scan(T value) {
  return block_scan(value, [](T a, T b) { return a + b; });
}
