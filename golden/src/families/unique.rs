//! Cases of the `unique` family.
