//! The `merge` kernels.
