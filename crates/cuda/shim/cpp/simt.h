// The part of CUDA C++ that the kernels use, for a host compiler.
//
// Stricter than a GPU: a barrier must be reached by every thread of the block, and a warp
// operation by all 32 lanes, at the same source line. Weaker in one way: memory is sequentially
// consistent, so a missing fence goes unseen.
#pragma once

namespace simt {

using Word = unsigned long long;

struct Dim {
  unsigned x;
};

// The running CUDA thread.
struct Position {
  Dim thread, block, threads, blocks;
};
const Position& position();

// Adds a kernel to the table that cuModuleGetFunction searches.
struct Kernel {
  Kernel(const char* name, Word args_size, void (*run)(const void* args));
  const char* name;
  Word args_size;
  void (*run)(const void* args);
  const Kernel* next;
};

// The block's memory for the declaration at `key`. It starts out as garbage.
void* shared(const void* key, Word size);

// Waits for the block, and returns whether any thread passed true.
bool barrier(bool vote, const char* file, int line);

// Waits for the warp. Each lane then sees the value of every lane.
struct Exchange {
  Word values[32];
  unsigned non_zero;
};
const Exchange& exchange(unsigned mask, Word value, int line);

// May switch to another thread.
void preempt();
// Switches to another block: the caller is waiting for one.
void sleep();

inline unsigned lane() { return position().thread.x % 32; }

template <class T>
T shuffle(unsigned mask, T value, unsigned source, int line) {
  static_assert(sizeof(T) <= sizeof(Word));
  Word bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  __builtin_memcpy(&value, &exchange(mask, bits, line).values[source % 32], sizeof value);
  return value;
}

template <class T, class Update>
T atomic(T* at, Update update) {
  preempt();
  T old = __atomic_load_n(at, __ATOMIC_SEQ_CST);
  // Launches on other host threads stand for other streams.
  while (!__atomic_compare_exchange_n(at, &old, update(old), true, __ATOMIC_SEQ_CST,
                                      __ATOMIC_SEQ_CST)) {
  }
  return old;
}

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace simt

#define DEVICE inline
#define COLD inline __attribute__((noinline))
#define SHARED(Type, name)       \
  static const char name##_key{}; \
  Type& name = *static_cast<Type*>(simt::shared(&name##_key, sizeof(Type)))
#define KERNEL(name, Args)                                                              \
  static void name(const Args& args);                                                   \
  static const simt::Kernel name##_entry(#name, sizeof(Args), [](const void* args) {    \
    name(*static_cast<const Args*>(args));                                              \
  });                                                                                   \
  static void name(const Args& args)

#define threadIdx (simt::position().thread)
#define blockIdx (simt::position().block)
#define blockDim (simt::position().threads)
#define gridDim (simt::position().blocks)

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

#define __syncthreads() ((void)simt::barrier(false, __FILE__, __LINE__))
#define __syncthreads_or(vote) simt::barrier(vote, __FILE__, __LINE__)

inline void __syncwarp(unsigned mask = ~0u, int line = __builtin_LINE()) {
  simt::exchange(mask, 0, line);
}
inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  return simt::exchange(mask, vote, line).non_zero;
}
template <class T>
T __shfl_sync(unsigned mask, T value, unsigned source, int line = __builtin_LINE()) {
  return simt::shuffle(mask, value, source, line);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int line = __builtin_LINE()) {
  const unsigned lane = simt::lane();
  return simt::shuffle(mask, value, lane >= delta ? lane - delta : lane, line);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int line = __builtin_LINE()) {
  const unsigned lane = simt::lane();
  return simt::shuffle(mask, value, lane + delta < 32 ? lane + delta : lane, line);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flip, int line = __builtin_LINE()) {
  return simt::shuffle(mask, value, simt::lane() ^ flip, line);
}

inline void __threadfence() { simt::preempt(); }
inline void __threadfence_system() { simt::preempt(); }
inline void __nanosleep(unsigned) { simt::sleep(); }

template <class T>
T atomicAdd(T* at, T value) {
  return simt::atomic(at, [=](T old) { return old + value; });
}
template <class T>
T atomicMin(T* at, T value) {
  return simt::atomic(at, [=](T old) { return old < value ? old : value; });
}
template <class T>
T atomicMax(T* at, T value) {
  return simt::atomic(at, [=](T old) { return old > value ? old : value; });
}
template <class T>
T atomicExch(T* at, T value) {
  return simt::atomic(at, [=](T) { return value; });
}
template <class T>
T atomicCAS(T* at, T expected, T value) {
  return simt::atomic(at, [=](T old) { return old == expected ? value : old; });
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(simt::Word x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return simt::Word(a) * b >> 32; }
inline simt::Word __umul64hi(simt::Word a, simt::Word b) { return __uint128_t(a) * b >> 64; }
inline float __uint_as_float(unsigned x) { return simt::bit_cast<float>(x); }
inline unsigned __float_as_uint(float x) { return simt::bit_cast<unsigned>(x); }
inline double __longlong_as_double(long long x) { return simt::bit_cast<double>(x); }
inline long long __double_as_longlong(double x) { return simt::bit_cast<long long>(x); }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (simt::Word(high) << 32 | low) >> shift % 32;
}
inline unsigned __vmaxu4(unsigned a, unsigned b) {
  unsigned max = 0;
  for (unsigned byte = 0xFF; byte; byte <<= 8) max |= (a & byte) > (b & byte) ? a & byte : b & byte;
  return max;
}
inline unsigned __vmaxs4(unsigned a, unsigned b) {
  return __vmaxu4(a ^ 0x80808080, b ^ 0x80808080) ^ 0x80808080;
}

// On a GPU these two are single `cvt` instructions.
inline float half_to_float(unsigned short half) {
  const unsigned sign = (half & 0x8000u) << 16, shifted = (half & 0x7FFFu) << 13;
  if (shifted >= 0x0F800000) return __uint_as_float(sign | 0x7F800000 | shifted);
  return __uint_as_float(sign | shifted) * 0x1p112f;
}
inline unsigned short float_to_half(float value) {
  const unsigned sign = __float_as_uint(value) >> 16 & 0x8000;
  const unsigned bits = __float_as_uint(value) & 0x7FFFFFFF;
  const float magnitude = __uint_as_float(bits);
  if (bits > 0x7F800000) return sign | 0x7E00 | (bits >> 13 & 0x3FF);
  if (magnitude >= 65520.0f) return sign | 0x7C00;
  // Adding 0.5 rounds to a multiple of 2^-24, the spacing of the subnormal halves.
  if (magnitude < 0x1p-14f) return sign | (__float_as_uint(magnitude + 0.5f) & 0xFFFF);
  return sign | (bits - (112u << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
}
