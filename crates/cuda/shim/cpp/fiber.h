// A stack and the registers to resume it: one for each resident CUDA thread.
#pragma once

#include <cstddef>
#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace simt {

class Fiber {
 public:
  static constexpr size_t STACK_SIZE = 48 << 10;

  // Makes the next switch to this fiber call `entry` on `stack`. `entry` must not return.
  void reset(char* stack, void (*entry)());

  // Suspends this fiber, which is the running one, and resumes `next`. A fiber that has never
  // been reset stands for the host thread's own stack.
  void switch_to(Fiber& next, bool for_good = false);

  // The first call of an `entry`, given the fiber that switched to it.
  static void arrive_from(Fiber& previous);

 private:
#ifdef __x86_64__
  void* stack_pointer_ = nullptr;
#else
  ucontext_t context_;
#endif
  const void* stack_ = nullptr;
  size_t size_ = 0;
};

}  // namespace simt
