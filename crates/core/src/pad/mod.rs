//! The `pad` family.
