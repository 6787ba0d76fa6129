//! The `regroup` kernels.
