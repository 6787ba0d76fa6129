//! Cases of the `merge` family.
