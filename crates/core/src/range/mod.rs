//! The `range` family.
