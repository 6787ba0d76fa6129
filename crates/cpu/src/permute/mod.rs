//! The `permute` kernels.
