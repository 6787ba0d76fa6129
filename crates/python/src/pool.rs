//! Quantized max pooling.

use crate::{Device, Table};

#[allow(clippy::extra_unused_type_parameters)]
pub fn register<B: Device>(_table: &mut Table) {}
