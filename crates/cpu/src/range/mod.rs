//! The `range` kernels.
