//! Cases of the `pool` family.

/// The families that are registered here.
pub fn families<B: serrate_core::Backend>() -> Vec<crate::Family<B>> {
    Vec::new()
}
