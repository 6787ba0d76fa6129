//! The `pad` kernels.
