//! The `regroup` family.
