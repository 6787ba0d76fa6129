//! Selecting samples and bags.

use serrate_core::permute::{GatherCall, PermuteOps};

use crate::gather::{Gather, samples_per_feature};
use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + PermuteOps>(table: &mut Table) {
    table.add(
        "jagged_index_select(Tensor values, Tensor lengths, Tensor indices, \
         int? num_dense_output_rows=None) -> Tensor[]",
        bags::<B>,
    );
    table.add(
        "keyed_jagged_index_select_dim1(Tensor values, Tensor lengths, Tensor offsets, \
         Tensor indices, SymInt batch_size, Tensor? weights=None, \
         SymInt? selected_lengths_sum=None) -> Tensor[]",
        samples::<B>,
    );
}

fn bags<B: Device + PermuteOps>(
    backend: &B,
    values: Tensor,
    lengths: Tensor,
    indices: Tensor,
    total: Option<i64>,
) -> Result<Vec<Tensor>> {
    let total = ("num_dense_output_rows", total);
    let gather =
        Gather { picks: &indices, lengths: &lengths, values: &values, weights: None, total };
    let (lengths, values, _) = gather.run(backend, Output::vector(&lengths), GatherCall::bags)?;
    Ok(vec![values, lengths])
}

fn samples<B: Device + PermuteOps>(
    backend: &B,
    values: Tensor,
    lengths: Tensor,
    offsets: Tensor,
    indices: Tensor,
    batch_size: i64,
    weights: Option<Tensor>,
    total: Option<i64>,
) -> Result<Vec<Tensor>> {
    let samples = samples_per_feature("batch_size", batch_size, &lengths)?;
    let (offsets, weights) = (backend.array(&offsets)?, weights.as_ref());
    let total = ("selected_lengths_sum", total);
    let gather = Gather { picks: &indices, lengths: &lengths, values: &values, weights, total };
    let (lengths, values, weights) =
        gather.run(backend, Output::vector(&lengths), |picks, source| {
            GatherCall::samples(picks, source, samples)?.with_offsets(offsets)
        })?;
    Ok([values, lengths].into_iter().chain(weights).collect())
}
