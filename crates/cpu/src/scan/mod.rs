//! The `scan` kernels.
