//! Quantized max pooling.
