// Brings a small table from the host as a kernel's argument, which a graph can record.
#include "common.cuh"

struct StoreWords {
  u64* to;
  u64 count;
  u64 words[500];
};

KERNEL(store_words, StoreWords) {
  FOR_GRID(i, args.count) args.to[i] = args.words[i];
}
