//! The `merge` family.
