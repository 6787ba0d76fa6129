//! The `accumulate` family.
