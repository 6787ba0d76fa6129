//! The `bucketize` kernels.
