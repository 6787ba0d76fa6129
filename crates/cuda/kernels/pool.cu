// Quantized max pooling.
#include "common.cuh"
