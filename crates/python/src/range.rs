//! The position of every value within its bag.

use serrate_core::check;
use serrate_core::range::{RangeCall, RangeOps};

use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + RangeOps>(table: &mut Table) {
    table.add("offsets_range(Tensor offsets, SymInt range_size) -> Tensor", from_offsets::<B>);
    table.add("lengths_range(Tensor t_in, SymInt[]? shape=None) -> Tensor", from_lengths::<B>);
}

/// The list argument `name`, as sizes.
pub fn sizes(name: &'static str, list: &[i64]) -> serrate_core::Result<Vec<usize>> {
    let size = |(i, &size)| check::non_negative(name, size).map_err(|error| error.at(i));
    list.iter().enumerate().map(size).collect()
}

fn from_offsets<B: Device + RangeOps>(backend: &B, offsets: Tensor, size: i64) -> Result<Tensor> {
    offsets.dims::<1>()?;
    let call =
        RangeCall::offsets(backend.array(&offsets)?, check::non_negative("range_size", size)?)?;
    let mut range = Output::vector(&offsets);
    backend.run_range(call, B::sink(&mut range))?;
    range.finish()
}

fn from_lengths<B: Device + RangeOps>(
    backend: &B,
    lengths: Tensor,
    shape: Option<Vec<i64>>,
) -> Result<Tensor> {
    let total = shape.map(|shape| check::size("shape", &sizes("shape", &shape)?)).transpose()?;
    let mut range = Output::vector(&lengths);
    RangeCall::lengths(backend.array(&lengths)?, total)
        .and_then(|call| backend.run_range(call, B::sink(&mut range)))
        .map_err(|error| error.rename(&[("lengths", "t_in")]))?;
    range.finish()
}
