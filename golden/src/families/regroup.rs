//! Cases of the `regroup` family.
