//! The CUDA backend, on torch's memory and current stream.

use crate::Table;

pub fn register(_table: &mut Table) {}
