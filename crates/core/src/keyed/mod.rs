//! The `keyed` family.
