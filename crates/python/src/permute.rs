//! Reordering features and bags.

use serrate_core::check;
use serrate_core::permute::{ExpandCall, GatherCall, InvertCall, PermuteOps, Picks};

use crate::gather::{Gather, Gathered, samples_per_feature};
use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + PermuteOps>(table: &mut Table) {
    table.add(
        "permute_2D_sparse_data(Tensor permute, Tensor lengths, Tensor values, \
         Tensor? weights=None, SymInt? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)",
        features::<B>,
    );
    table.add(
        "permute_sparse_data(Tensor permute, Tensor lengths, Tensor values, \
         Tensor? weights=None, SymInt? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)",
        features::<B>,
    );
    table.add(
        "permute_sparse_features(Tensor permute, Tensor lengths, Tensor indices, \
         Tensor? weights=None) -> (Tensor, Tensor, Tensor?)",
        |backend: &B, permute, lengths, ids, weights| {
            features(backend, permute, lengths, ids, weights, None)
        },
    );
    table.add(
        "permute_2D_sparse_data_input1D(Tensor permute, Tensor lengths, Tensor values, \
         SymInt stride, Tensor? weights=None, SymInt? permuted_lengths_sum=None) \
         -> (Tensor, Tensor, Tensor?)",
        flat_features::<B>,
    );
    table.add(
        "permute_1D_sparse_data(Tensor permute, Tensor lengths, Tensor values, \
         Tensor? weights=None, SymInt? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)",
        bags::<B>,
    );
    table.add(
        "expand_into_jagged_permute(Tensor permute, Tensor input_offset, Tensor output_offset, \
         SymInt output_size) -> Tensor",
        expand::<B>,
    );
    table.add("invert_permute(Tensor permute) -> Tensor", invert::<B>);
}

fn gather<'a>(
    picks: &'a Tensor,
    lengths: &'a Tensor,
    values: &'a Tensor,
    weights: Option<&'a Tensor>,
    total: Option<i64>,
) -> Gather<'a> {
    Gather { picks, lengths, values, weights, total: ("permuted_lengths_sum", total) }
}

fn features<B: Device + PermuteOps>(
    backend: &B,
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    weights: Option<Tensor>,
    total: Option<i64>,
) -> Result<Gathered> {
    let [features, samples] = lengths.dims()?;
    let new_lengths = Output::shaped(&lengths, &[permute.numel(), samples]);
    let gather = gather(&permute, &lengths, &values, weights.as_ref(), total);
    gather.run(backend, new_lengths, |picks, source| {
        GatherCall::features(picks, source, features, samples)
    })
}

fn flat_features<B: Device + PermuteOps>(
    backend: &B,
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    stride: i64,
    weights: Option<Tensor>,
    total: Option<i64>,
) -> Result<Gathered> {
    let samples = samples_per_feature("stride", stride, &lengths)?;
    let gather = gather(&permute, &lengths, &values, weights.as_ref(), total);
    gather.run(backend, Output::vector(&lengths), |picks, source| {
        // With no samples the features cannot be counted, and any picks are as empty as the lengths.
        let picks = if samples == 0 { Picks { indices: source.lengths, ..picks } } else { picks };
        GatherCall::strided(picks, source, samples)
    })
}

fn bags<B: Device + PermuteOps>(
    backend: &B,
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    weights: Option<Tensor>,
    total: Option<i64>,
) -> Result<Gathered> {
    let gather = gather(&permute, &lengths, &values, weights.as_ref(), total);
    gather.run(backend, Output::vector(&lengths), GatherCall::bags)
}

fn expand<B: Device + PermuteOps>(
    backend: &B,
    permute: Tensor,
    before: Tensor,
    after: Tensor,
    size: i64,
) -> Result<Tensor> {
    const NAMES: &[(&str, &str)] = &[
        ("input_offsets", "input_offset"),
        ("output_offsets", "output_offset"),
        ("size", "output_size"),
    ];
    let size = check::non_negative("output_size", size)?;
    let mut expanded = Output::vector(&permute);
    ExpandCall::new(
        backend.array(&permute)?,
        backend.array(&before)?,
        backend.array(&after)?,
        size,
    )
    .and_then(|call| backend.run_expand(call, B::sink(&mut expanded)))
    .map_err(|error| error.rename(NAMES))?;
    expanded.finish()
}

fn invert<B: Device + PermuteOps>(backend: &B, permute: Tensor) -> Result<Tensor> {
    let mut inverse = Output::like(&permute);
    backend.run_invert(InvertCall::new(backend.array(&permute)?)?, B::sink(&mut inverse))?;
    inverse.finish()
}
