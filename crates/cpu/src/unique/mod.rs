//! The `unique` kernels.
