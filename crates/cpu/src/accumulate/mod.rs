//! The `accumulate` kernels.
