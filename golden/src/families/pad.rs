//! Cases of the `pad` family.
