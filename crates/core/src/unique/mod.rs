//! The `unique` family.
