//! Cumulative and segmented sums.

use serrate_core::scan::{Cumsum, CumsumCall, ScanOps, SegmentSumCall};
use serrate_core::{Rows, check};

use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + ScanOps>(table: &mut Table) {
    for (schema, kind) in [
        ("asynchronous_complete_cumsum(Tensor t_in) -> Tensor", Cumsum::Complete),
        ("asynchronous_inclusive_cumsum(Tensor t_in) -> Tensor", Cumsum::Inclusive),
        ("asynchronous_exclusive_cumsum(Tensor t_in) -> Tensor", Cumsum::Exclusive),
    ] {
        table.add(schema, move |backend: &B, input: Tensor| cumsum(backend, kind, &input));
    }
    table.add(
        "segment_sum_csr(SymInt batch_size, Tensor csr_seg, Tensor values) -> Tensor",
        segment_sum::<B>,
    );
}

fn cumsum<B: Device + ScanOps>(backend: &B, kind: Cumsum, input: &Tensor) -> Result<Tensor> {
    let (rows, width, mut sums) = match (kind, input.shape()) {
        (Cumsum::Complete, &[len]) => (1, len, Output::shaped(input, &[len + 1])),
        (Cumsum::Complete, &[rows, len]) => (rows, len, Output::shaped(input, &[rows, len + 1])),
        (Cumsum::Complete, _) => return Err(input.wrong_shape("have 1 or 2 dimensions")),
        _ => (1, input.numel(), Output::like(input)),
    };
    let rows = Rows::new("t_in", backend.array(input)?, rows, width)?;
    CumsumCall::new(kind, rows)
        .and_then(|call| backend.run_cumsum(call, B::sink(&mut sums)))
        .map_err(|error| error.rename(&[("values", "t_in")]))?;
    sums.finish()
}

fn segment_sum<B: Device + ScanOps>(
    backend: &B,
    batch_size: i64,
    segments: Tensor,
    values: Tensor,
) -> Result<Tensor> {
    let batch_size = check::non_negative("batch_size", batch_size)?;
    let mut sums = Output::vector(&values);
    SegmentSumCall::new(batch_size, backend.array(&segments)?, backend.array(&values)?)
        .and_then(|call| backend.run_segment_sum(call, B::sink(&mut sums)))
        .map_err(|error| error.rename(&[("offsets", "csr_seg")]))?;
    sums.finish()
}
