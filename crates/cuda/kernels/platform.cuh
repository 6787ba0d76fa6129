// The four declarations that a GPU and the host shim spell differently, and half conversion.
#pragma once

#ifdef __CUDACC_RTC__

#define DEVICE __device__ __forceinline__
// For rare paths: one copy of the code for each module.
#define COLD __device__ __noinline__
// Declares `name` in the block's shared memory.
#define SHARED(Type, name) __shared__ Type name
// Defines a kernel of 256 threads a block, with registers for three blocks on a multiprocessor.
// Its body sees its one argument as `args`.
#define KERNEL(name, Args) \
  extern "C" __global__ void __launch_bounds__(256, 3) name(const __grid_constant__ Args args)

DEVICE float half_to_float(unsigned short half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

DEVICE unsigned short float_to_half(float value) {
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

#else
#include "simt.h"
#endif
