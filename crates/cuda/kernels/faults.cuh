// How kernels report bad data. src/faults.rs is the other end.
//
// A call numbers its checks in the order in which the reference makes them. Of all its violations,
// the one with the lowest check and then the lowest position is kept, whatever the schedule.
#pragma once
#include "common.cuh"

// In device memory, and zero while nothing is wrong.
struct FaultState {
  u64 call;      // The serial number of the first call that failed.
  u64 priority;  // Of its best violation so far.
  u64 lock;      // Guards the record.
};

// In host memory, so that the host can poll it for free.
struct FaultRecord {
  u64 raised;
  u64 explainer;
  u64 notes[2];
  u64 check;
  u64 position;
  u64 value[2];
  u64 limit[2];
};

struct Call {
  FaultState* state;
  volatile FaultRecord* record;
  u64* failed;  // Tells the call's later kernels not to run. Null if none of them asks.
  u64 serial;
  // Copied to the record, for the host to word the error with.
  u64 explainer;
  u64 notes[2];
};

COLD void raise(const Call& call, u64 check, u64 position, i128 value, i128 limit = 0) {
  if (call.failed) atomicMax(call.failed, ~check);
  FaultState& state = *call.state;
  const u64 first = atomicCAS(&state.call, 0ull, call.serial);
  if (first != 0 && first != call.serial) return;
  const u64 priority = ~(check << 56 | position);
  if (atomicMax(&state.priority, priority) >= priority) return;
  // Give up as soon as a better violation appears, so that few threads ever queue here.
  while (atomicMax(&state.priority, 0ull) == priority) {
    if (atomicCAS(&state.lock, 0ull, 1ull) != 0) {
      __nanosleep(200);
      continue;
    }
    __threadfence();
    if (atomicMax(&state.priority, 0ull) == priority) {
      volatile FaultRecord& record = *call.record;
      record.explainer = call.explainer;
      record.notes[0] = call.notes[0];
      record.notes[1] = call.notes[1];
      record.check = check;
      record.position = position;
      record.value[0] = u64(value);
      record.value[1] = u64(value >> 64);
      record.limit[0] = u64(limit);
      record.limit[1] = u64(limit >> 64);
      record.raised = 1;
    }
    __threadfence_system();
    atomicExch(&state.lock, 0ull);
    return;
  }
}

// Whether an earlier kernel of this call found bad data. The whole block gets the same answer.
// A kernel with checks of its own passes the first of them, so that all of its blocks make them.
DEVICE bool has_failed(const Call& call, u64 own_check = ~0ull) {
  return __syncthreads_or(threadIdx.x == 0 && *call.failed > ~own_check);
}

// Whether `index` is in 0..end. If not, that is a violation.
DEVICE bool check_index(const Call& call, u64 check, u64 position, i64 index, u64 end) {
  if (u64(index) < end) return true;
  raise(call, check, position, index, end);
  return false;
}

// The grid checks that the entries of `indices` are in 0..end.
DEVICE void check_indices(const Call& call, u64 check, Ints indices, u64 count, u64 end) {
  FOR_GRID(i, count) check_index(call, check, i, indices[i], end);
}

// The grid checks that `count` offsets ascend from 0 or more, and then that none passes `limit`.
DEVICE void check_offsets(const Call& call, u64 check, Ints offsets, u64 count, u64 limit) {
  FOR_GRID(i, count) {
    const i64 offset = offsets[i], previous = i ? offsets[i - 1] : 0;
    if (offset < previous) {
      raise(call, check, i, offset, previous);
    } else if (i == count - 1 && u64(offset) > limit) {
      raise(call, check, count, offset, limit);
    }
  }
}
