//! Cases of the `accumulate` family.
