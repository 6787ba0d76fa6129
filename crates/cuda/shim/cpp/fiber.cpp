#include "fiber.h"

// AddressSanitizer must be told when the stack changes under it.
#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
static void __sanitizer_start_switch_fiber(void**, const void*, size_t) {}
static void __sanitizer_finish_switch_fiber(void*, const void**, size_t*) {}
static void __asan_unpoison_memory_region(const void*, size_t) {}
#endif

#ifdef __x86_64__
// Saves the callee-saved registers on one stack and restores them from another. `swapcontext`
// does the same with a system call, which would be most of the tests' time.
extern "C" void simt_switch_stack(void** save, void* restore);
asm(R"(
  .pushsection .text
  .globl simt_switch_stack
  .hidden simt_switch_stack
simt_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");
#endif

namespace simt {

void Fiber::reset(char* stack, void (*entry)()) {
  stack_ = stack;
  size_ = STACK_SIZE;
  // The frames of the stack's last user never returned.
  constexpr size_t ABANDONED = 4 << 10;
  __asan_unpoison_memory_region(stack + STACK_SIZE - ABANDONED, ABANDONED);
#ifdef __x86_64__
  void** top = reinterpret_cast<void**>(stack + STACK_SIZE);
  top[-1] = nullptr;  // Where `entry` would return to.
  top[-2] = reinterpret_cast<void*>(entry);
  stack_pointer_ = top - 8;  // Below six saved registers.
#else
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack;
  context_.uc_stack.ss_size = STACK_SIZE;
  makecontext(&context_, entry, 0);
#endif
}

void Fiber::switch_to(Fiber& next, bool for_good) {
  void* sanitizer_state = nullptr;
  __sanitizer_start_switch_fiber(for_good ? nullptr : &sanitizer_state, next.stack_, next.size_);
#ifdef __x86_64__
  simt_switch_stack(&stack_pointer_, next.stack_pointer_);
#else
  swapcontext(&context_, &next.context_);
#endif
  __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
}

void Fiber::arrive_from(Fiber& previous) {
  __sanitizer_finish_switch_fiber(nullptr, &previous.stack_, &previous.size_);
}

}  // namespace simt
