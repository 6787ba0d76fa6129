// The CUDA driver entry points that the backend and its tests call.
//
// Device memory is host memory. A stream runs its work at once, or records it while capturing a
// graph. The driver's rules that a backend can break are kept: a context must be current, a
// capture forbids waiting, a kernel must be in the PTX, and its arguments must have its size.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "scheduler.h"

#define API extern "C" __attribute__((visibility("default")))
#define NEEDS_CONTEXT \
  if (contexts == 0) return INVALID_CONTEXT

namespace {

enum Result {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  INVALID_PTX = 218,
  NOT_FOUND = 500,
  CAPTURE_UNSUPPORTED = 900,
};

constexpr size_t DEVICE_MEMORY = size_t(1) << 30;

struct Counters {
  simt::Word launches, synchronizations, uploads;
  long long live_allocations;
};
thread_local Counters counters;

// The one context, and how often this thread has pushed it.
char context;
thread_local int contexts;

// A guard zone follows each allocation, to catch overruns. AddressSanitizer has its own.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t GUARD = 0;
#else
constexpr size_t GUARD = 256;
#endif
constexpr size_t ALIGNMENT = 256;

// The size is kept in front of the memory.
Result allocate(char** memory, size_t size) {
  if (size == 0) return INVALID_VALUE;
  void* start;
  if (size > DEVICE_MEMORY || posix_memalign(&start, ALIGNMENT, ALIGNMENT + size + GUARD)) {
    return OUT_OF_MEMORY;
  }
  memset(start, simt::GARBAGE, ALIGNMENT + size + GUARD);
  memcpy(start, &size, sizeof size);
  *memory = static_cast<char*>(start) + ALIGNMENT;
  counters.live_allocations++;
  return SUCCESS;
}

Result release(char* memory) {
  size_t size;
  memcpy(&size, memory - ALIGNMENT, sizeof size);
  auto check = [](const char* from, const char* to) {
    for (; from < to; from++) {
      if (*from != char(simt::GARBAGE)) simt::fail("a kernel wrote outside an allocation");
    }
  };
  check(memory - ALIGNMENT + sizeof size, memory);
  check(memory + size, memory + size + GUARD);
  memset(memory, simt::GARBAGE, size);
  free(memory - ALIGNMENT);
  counters.live_allocations--;
  return SUCCESS;
}

using Work = std::function<void()>;
using Graph = std::vector<Work>;

struct Stream {
  Graph* capture = nullptr;
};

bool capturing(const Stream* stream) { return stream && stream->capture; }

Result enqueue(Stream* stream, Work work) {
  NEEDS_CONTEXT;
  if (capturing(stream)) {
    stream->capture->push_back(std::move(work));
  } else {
    work();
  }
  return SUCCESS;
}

}  // namespace

API Counters simt_counters() { return counters; }

// Devices and contexts.

API Result cuInit(unsigned) { return SUCCESS; }
API Result cuDriverGetVersion(int* version) { return *version = 12000, SUCCESS; }
API Result cuGetErrorString(int, const char** text) { return *text = "refused by the shim", SUCCESS; }
API Result cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }
API Result cuDeviceGet(int* device, int ordinal) {
  *device = 0;
  return ordinal == 0 ? SUCCESS : INVALID_DEVICE;
}
API Result cuDeviceGetName(char* name, int size, int) {
  snprintf(name, size, "host shim");
  return SUCCESS;
}
API Result cuDeviceGetAttribute(int* value, int attribute, int) {
  constexpr int MULTIPROCESSORS = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;
  switch (attribute) {
    case MULTIPROCESSORS: return *value = 2, SUCCESS;
    case CAPABILITY_MAJOR: return *value = 7, SUCCESS;
    case CAPABILITY_MINOR: return *value = 5, SUCCESS;
    default: return INVALID_VALUE;
  }
}
API Result cuDevicePrimaryCtxRetain(void** handle, int) { return *handle = &context, SUCCESS; }
API Result cuCtxPushCurrent_v2(void* handle) {
  return handle == &context ? (contexts++, SUCCESS) : INVALID_CONTEXT;
}
API Result cuCtxSetCurrent(void* handle) { return contexts = handle == &context, SUCCESS; }
API Result cuCtxPopCurrent_v2(void** handle) {
  NEEDS_CONTEXT;
  contexts--;
  return *handle = &context, SUCCESS;
}
API Result cuCtxSynchronize() {
  NEEDS_CONTEXT;
  return counters.synchronizations++, SUCCESS;
}

// Memory.

API Result cuMemAlloc_v2(char** memory, size_t size) {
  NEEDS_CONTEXT;
  return allocate(memory, size);
}
API Result cuMemFree_v2(char* memory) { return release(memory); }
API Result cuMemHostAlloc(char** memory, size_t size, unsigned) { return cuMemAlloc_v2(memory, size); }
API Result cuMemFreeHost(char* memory) { return release(memory); }
API Result cuMemHostGetFlags(unsigned*, void*) { return INVALID_VALUE; }
API Result cuMemHostGetDevicePointer_v2(char** device, char* host, unsigned) {
  return *device = host, SUCCESS;
}
API Result cuMemPoolCreate(void** pool, const void*) { return *pool = &context, SUCCESS; }
API Result cuMemPoolSetAttribute(void*, int, void*) { return SUCCESS; }
API Result cuMemAllocFromPoolAsync(char** memory, size_t size, void*, Stream* stream) {
  if (Result result = cuMemAlloc_v2(memory, size)) return result;
  return enqueue(stream, [at = *memory, size] { memset(at, simt::GARBAGE, size); });
}
API Result cuMemFreeAsync(char* memory, Stream* stream) {
  NEEDS_CONTEXT;
  // Memory freed in a capture lives as long as the graph.
  return enqueue(stream, [owner = std::shared_ptr<char>(memory, release)] {});
}
API Result cuMemsetD8Async(char* memory, unsigned char byte, size_t size, Stream* stream) {
  return enqueue(stream, [=] { memset(memory, byte, size); });
}
API Result cuMemcpyDtoDAsync_v2(char* to, const char* from, size_t size, Stream* stream) {
  return enqueue(stream, [=] { memcpy(to, from, size); });
}
// A graph would keep the host pointer, long after the caller has let go of it.
API Result cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t size, Stream* stream) {
  if (capturing(stream)) return CAPTURE_UNSUPPORTED;
  counters.uploads++;
  return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}
API Result cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t size, Stream* stream) {
  return capturing(stream) ? CAPTURE_UNSUPPORTED : cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

// Streams and graphs.

API Result cuStreamCreate(Stream** stream, unsigned) {
  NEEDS_CONTEXT;
  return *stream = new Stream, SUCCESS;
}
API Result cuStreamDestroy_v2(Stream* stream) { return delete stream, SUCCESS; }
API Result cuStreamSynchronize(Stream* stream) {
  return capturing(stream) ? CAPTURE_UNSUPPORTED : cuCtxSynchronize();
}
API Result cuStreamIsCapturing(Stream* stream, int* status) {
  return *status = capturing(stream), SUCCESS;
}
API Result cuThreadExchangeStreamCaptureMode(int*) { return SUCCESS; }
API Result cuStreamBeginCapture_v2(Stream* stream, int) {
  if (!stream || stream->capture) return CAPTURE_UNSUPPORTED;
  return stream->capture = new Graph, SUCCESS;
}
API Result cuStreamEndCapture(Stream* stream, Graph** graph) {
  if (!capturing(stream)) return INVALID_VALUE;
  *graph = stream->capture;
  return stream->capture = nullptr, SUCCESS;
}
API Result cuGraphInstantiateWithFlags(Graph** runnable, Graph* graph, simt::Word) {
  return *runnable = new Graph(*graph), SUCCESS;
}
API Result cuGraphLaunch(Graph* graph, Stream* stream) {
  for (const Work& work : *graph) enqueue(stream, work);
  return SUCCESS;
}
API Result cuGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
API Result cuGraphExecDestroy(Graph* graph) { return delete graph, SUCCESS; }

// Kernels. A module is its PTX text, which the backend embeds and so never frees.

API Result cuModuleLoadData(const char** module, const char* ptx) {
  NEEDS_CONTEXT;
  *module = ptx;
  return strstr(ptx, ".version") ? SUCCESS : INVALID_PTX;
}
API Result cuModuleGetFunction(const simt::Kernel** kernel, const char* ptx, const char* name) {
  *kernel = simt::find_kernel(name);
  if (!*kernel) return NOT_FOUND;
  const std::string parameter =
      " " + std::string(name) + "_param_0[" + std::to_string((*kernel)->args_size) + "]";
  if (strstr(ptx, parameter.c_str())) return SUCCESS;
  fprintf(stderr, "simt: the PTX lacks%s; run `cargo xtask ptx`\n", parameter.c_str());
  return NOT_FOUND;
}
API Result cuLaunchKernel(const simt::Kernel* kernel, unsigned blocks, unsigned, unsigned,
                          unsigned threads, unsigned, unsigned, unsigned, Stream* stream, void**,
                          void** extra) {
  // `extra` is {BUFFER_POINTER, arguments, BUFFER_SIZE, &size, END}.
  const char* bytes = static_cast<const char*>(extra[1]);
  const size_t size = *static_cast<const size_t*>(extra[3]);
  if (blocks == 0 || blocks >> 31 || threads == 0 || size > 4096) return INVALID_VALUE;
  if (size != kernel->args_size) simt::fail("Rust and C++ disagree on a kernel's arguments");
  counters.launches++;
  return enqueue(stream, [=, args = std::vector<char>(bytes, bytes + size)] {
    simt::launch(*kernel, blocks, threads, args.data());
  });
}
