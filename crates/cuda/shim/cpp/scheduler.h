// What the stand-in driver needs from the scheduler.
#pragma once

#include "simt.h"

namespace simt {

// The byte that fills memory nothing has written.
constexpr int GARBAGE = 0xA5;

// The registered kernel of that name, or null.
const Kernel* find_kernel(const char* name);

// Runs a one-dimensional grid to its end on the calling thread, under the next schedule.
void launch(const Kernel& kernel, unsigned blocks, unsigned threads, const void* args);

// Reports a misuse of CUDA and aborts.
[[noreturn]] void fail(const char* why);

}  // namespace simt
