// Runs CUDA threads as fibers, one at a time, in a seeded order.
//
// Each launch draws its own schedule: how many blocks are resident, the order they start in,
// and whether the warps of a block take turns or the first or last runs as far ahead as the
// barriers allow. The same seed and the same calls give the same interleaving.
#include "scheduler.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "fiber.h"

namespace simt {
namespace {

constexpr unsigned MAX_THREADS = 256;
constexpr unsigned RESIDENT_BLOCKS[] = {1, 2, 5, 48};
// Consecutive stacks start in different cache sets.
constexpr size_t STACK_STRIDE = Fiber::STACK_SIZE + 320;
// After this many sleeps with no block finishing, the sleepers wait for something that never comes.
constexpr Word MAX_SLEEPS = 50'000'000;

enum class Order { Ascending, Descending, Random };

struct Warp {
  unsigned ready = 0;    // Lanes that can run.
  unsigned waiting = 0;  // Lanes inside a warp operation.
  int line = 0;
  // Lanes may enter the next operation while others still read the last.
  Exchange exchanges[2];
  unsigned phase = 0;
};

struct Block {
  Block() {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    stacks = static_cast<char*>(
        mmap(nullptr, MAX_THREADS * STACK_STRIDE, PROT_READ | PROT_WRITE, flags, -1, 0));
    if (stacks == MAP_FAILED) fail("no memory for stacks");
  }
  ~Block() { munmap(stacks, MAX_THREADS * STACK_STRIDE); }

  unsigned index = 0;
  unsigned running = 0;  // Threads that have not returned.
  unsigned at_barrier = 0;
  int barrier_line = 0;
  bool barrier_vote = false, barrier_result = false;
  std::vector<std::pair<const void*, void*>> shared;
  Warp warps[MAX_THREADS / 32];
  Fiber fibers[MAX_THREADS];
  char* stacks;
};

// One for each host thread, so that tests run in parallel.
struct Scheduler {
  Scheduler() {
    const char* seed = getenv("SIMT_SEED");
    state = seed ? strtoull(seed, nullptr, 10) : 0;
  }

  unsigned random(size_t bound) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 32) * bound >> 32;
  }

  // One of the set bits of `candidates`.
  unsigned pick(unsigned candidates, Order order) {
    if (order == Order::Descending) return 31 - __builtin_clz(candidates);
    const unsigned later = order == Order::Random ? candidates & ~0u << random(32) : 0;
    return __builtin_ctz(later ? later : candidates);
  }

  void start(Block& block, unsigned index);
  void run_for_a_while(Block& block);
  void suspend(bool for_good = false) { block->fibers[at.thread.x].switch_to(host, for_good); }
  Warp& warp() { return block->warps[at.thread.x / 32]; }
  unsigned warps() const { return at.threads.x / 32; }

  Word state;
  Order warp_order = Order::Random, lane_order = Order::Random;
  const Kernel* kernel = nullptr;
  const void* args = nullptr;
  Position at{};
  Block* block = nullptr;
  bool asleep = false;
  Word sleeps = 0;
  Fiber host;
  std::vector<std::unique_ptr<Block>> pool;
};

// The hot paths reach the scheduler through a plain pointer, which needs no guard.
__attribute__((tls_model("initial-exec"))) thread_local Scheduler* current;
const Kernel* kernels;

void thread_main() {
  Fiber::arrive_from(current->host);
  current->kernel->run(current->args);
  current->block->running--;
  current->suspend(true);
}

void Scheduler::start(Block& block, unsigned index) {
  block.index = index;
  block.running = at.threads.x;
  for (unsigned w = 0; w < warps(); w++) block.warps[w].ready = ~0u;
  for (unsigned t = 0; t < at.threads.x; t++) {
    block.fibers[t].reset(block.stacks + t * STACK_STRIDE, thread_main);
  }
}

void Scheduler::run_for_a_while(Block& chosen) {
  block = &chosen;
  at.block.x = chosen.index;
  asleep = false;
  // A warp that sleeps must not starve the warp it waits for.
  const Order order = sleeps ? Order::Random : warp_order;
  for (unsigned turns = 1 + random(64); turns && chosen.running && !asleep; turns--) {
    unsigned runnable = 0;
    for (unsigned w = 0; w < warps(); w++) runnable |= unsigned(chosen.warps[w].ready != 0) << w;
    if (!runnable) fail("deadlock: a barrier or warp operation waits for a thread that never comes");
    const unsigned w = pick(runnable, order);
    for (unsigned lanes = chosen.warps[w].ready; lanes;) {
      const unsigned lane = pick(lanes, lane_order);
      lanes &= ~(1u << lane);
      chosen.warps[w].ready &= ~(1u << lane);
      at.thread.x = w * 32 + lane;
      host.switch_to(chosen.fibers[at.thread.x]);
    }
  }
}

void yield() {
  current->warp().ready |= 1u << lane();
  current->suspend();
}

bool is_skipped(const char* file, int line) {
  static const char* const site = getenv("SIMT_SKIP_BARRIER");
  if (!site) return false;
  const char* colon = strchr(site, ':');
  if (!colon || atoi(colon + 1) != line) return false;
  const char* slash = strrchr(file, '/');
  return strncmp(slash ? slash + 1 : file, site, colon - site) == 0;
}

}  // namespace

Kernel::Kernel(const char* name, Word args_size, void (*run)(const void*))
    : name(name), args_size(args_size), run(run), next(kernels) {
  kernels = this;
}

const Kernel* find_kernel(const char* name) {
  const Kernel* kernel = kernels;
  while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
  return kernel;
}

void fail(const char* why) {
  fprintf(stderr, "simt: %s\n", why);
  if (current) {
    fprintf(stderr, "simt: in %s, block %u, thread %u\n", current->kernel->name,
            current->at.block.x, current->at.thread.x);
  }
  abort();
}

const Position& position() { return current->at; }

void* shared(const void* key, Word size) {
  for (auto [declaration, memory] : current->block->shared) {
    if (declaration == key) return memory;
  }
  void* memory = memset(malloc(size), GARBAGE, size);
  current->block->shared.emplace_back(key, memory);
  return memory;
}

bool barrier(bool vote, const char* file, int line) {
  if (is_skipped(file, line)) return vote;
  Block& block = *current->block;
  if (block.at_barrier++ == 0) {
    block.barrier_line = line;
    block.barrier_vote = false;
  }
  if (block.barrier_line != line) fail("threads of one block are at different barriers");
  block.barrier_vote |= vote;
  if (block.at_barrier == current->at.threads.x) {
    block.at_barrier = 0;
    block.barrier_result = block.barrier_vote;
    for (unsigned w = 0; w < current->warps(); w++) block.warps[w].ready = ~0u;
  }
  current->suspend();
  return block.barrier_result;
}

const Exchange& exchange(unsigned mask, Word value, int line) {
  if (mask != ~0u) fail("a warp operation names fewer than 32 lanes");
  Warp& warp = current->warp();
  Exchange& exchange = warp.exchanges[warp.phase];
  if (!warp.waiting) {
    warp.line = line;
    exchange.non_zero = 0;
  }
  if (warp.line != line) fail("lanes of one warp are at different warp operations");
  exchange.values[lane()] = value;
  exchange.non_zero |= unsigned(value != 0) << lane();
  warp.waiting |= 1u << lane();
  if (warp.waiting == ~0u) {
    warp.waiting = 0;
    warp.phase ^= 1;
    warp.ready = ~0u;
  }
  current->suspend();
  return exchange;
}

void preempt() {
  if (current->random(4) == 0) yield();
}

void sleep() {
  if (++current->sleeps > MAX_SLEEPS) fail("livelock: a thread waits for a value that never comes");
  current->asleep = true;
  yield();
}

void launch(const Kernel& kernel, unsigned blocks, unsigned threads, const void* args) {
  if (threads > MAX_THREADS || threads % 32) fail("a block must be whole warps, at most eight");
  static thread_local Scheduler scheduler;
  Scheduler& s = *(current = &scheduler);
  s.kernel = &kernel;
  s.args = args;
  s.at.threads.x = threads;
  s.at.blocks.x = blocks;
  s.warp_order = Order(s.random(3));
  s.lane_order = Order(s.random(3));
  // CUDA promises no order among blocks.
  const bool backwards = s.random(2);
  const unsigned capacity = RESIDENT_BLOCKS[s.random(4)];

  std::vector<Block*> resident;
  unsigned started = 0;
  auto start_next = [&](Block& block) {
    s.start(block, backwards ? blocks - 1 - started : started);
    started++;
  };
  while (started < blocks && started < capacity) {
    if (s.pool.size() == started) s.pool.push_back(std::make_unique<Block>());
    resident.push_back(s.pool[started].get());
    start_next(*resident.back());
  }
  while (!resident.empty()) {
    Block*& block = resident[s.random(resident.size())];
    s.run_for_a_while(*block);
    if (block->running) continue;
    s.sleeps = 0;
    for (auto [declaration, memory] : block->shared) free(memory);
    block->shared.clear();
    if (started < blocks) {
      start_next(*block);
    } else {
      block = resident.back();
      resident.pop_back();
    }
  }
  current = nullptr;
}

}  // namespace simt
