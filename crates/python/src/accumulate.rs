//! The gradients of the gathers.

use serrate_core::accumulate::{AccumulateCall, AccumulateOps};
use serrate_core::check;

use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + AccumulateOps>(table: &mut Table) {
    table.add(
        "jagged_index_select_backward(Tensor grad, Tensor lengths, Tensor indices, \
         SymInt num_rows, SymInt? batch_size=None) -> Tensor",
        backward::<B>,
    );
}

fn backward<B: Device + AccumulateOps>(
    backend: &B,
    gradient: Tensor,
    lengths: Tensor,
    indices: Tensor,
    rows: i64,
    batch_size: Option<i64>,
) -> Result<Tensor> {
    let rows = check::non_negative("num_rows", rows)?;
    let samples =
        batch_size.map_or(Ok(lengths.numel()), |n| check::non_negative("batch_size", n))?;
    let (indices, lengths) = (backend.array(&indices)?, backend.array(&lengths)?);
    let mut sums = Output::rows(&gradient);
    AccumulateCall::samples(indices, lengths, samples, backend.rows(&gradient)?, rows)
        .and_then(|call| backend.run_accumulate(call, B::sink(&mut sums)))
        .map_err(|error| error.rename(&[("gradient", "grad"), ("gradient rows", "len(grad)")]))?;
    sums.finish_with_rows(|| Ok(rows))
}
