//! The `pool` family.
