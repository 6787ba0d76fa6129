//! The `pool` kernels.
