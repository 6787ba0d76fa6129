//! Routing ids to the ranks that own their rows.

use serrate_core::bucketize::{
    BucketizeCall, BucketizeOps, BucketizeOuts, RestoreOrderCall, Routing, RoutingArrays,
};
use serrate_core::{Array, Constraint, DType, Jagged, check};
use serrate_cpu::Cpu;

use crate::{Device, Error, Output, Result, Table, Tensor};

pub fn register<B: Routes>(table: &mut Table) {
    table.add(
        "block_bucketize_sparse_features(Tensor lengths, Tensor indices, bool bucketize_pos, \
         bool sequence, Tensor block_sizes, SymInt my_size, Tensor? weights=None, \
         Tensor? batch_size_per_feature=None, SymInt max_B=-1, Tensor[]? block_bucketize_pos=None, \
         bool keep_orig_idx=False, Tensor? total_num_blocks=None, \
         Tensor? keep_orig_idx_per_feature=None) -> (Tensor, Tensor, Tensor?, Tensor?, Tensor?)",
        block::<B>,
    );
    table.add(
        "block_bucketize_sparse_features_inference(Tensor lengths, Tensor indices, \
         bool bucketize_pos, bool sequence, Tensor block_sizes, SymInt my_size, \
         Tensor? weights=None, Tensor? batch_size_per_feature=None, SymInt max_B=-1, \
         Tensor[]? block_bucketize_pos=None, bool return_bucket_mapping=False, \
         bool keep_orig_idx=False, Tensor? total_num_blocks=None, \
         Tensor? keep_orig_idx_per_feature=None) \
         -> (Tensor, Tensor, Tensor?, Tensor?, Tensor?, Tensor?)",
        block_with_mapping::<B>,
    );
    table.add(
        "block_bucketize_sparse_features_2d_weights(Tensor lengths, Tensor indices, \
         bool bucketize_pos, bool sequence, Tensor block_sizes, SymInt my_size, Tensor weights, \
         SymInt weights_dim=1, Tensor? batch_size_per_feature=None, SymInt max_B=-1, \
         Tensor[]? block_bucketize_pos=None, bool keep_orig_idx=False, \
         Tensor? total_num_blocks=None, Tensor? keep_orig_idx_per_feature=None) \
         -> (Tensor, Tensor, Tensor, Tensor?, Tensor?)",
        block_with_wide_weights::<B>,
    );
    table.add(
        "bucketize_sparse_features(Tensor lengths, Tensor indices, bool bucketize_pos, \
         SymInt my_size, Tensor? weights=None) -> (Tensor, Tensor, Tensor?, Tensor?)",
        modulo::<B>,
    );
    table.add(
        "populate_bucketized_permute(Tensor lengths, Tensor bucketized_lengths, \
         Tensor bucket_mapping) -> Tensor",
        restore_order::<B>,
    );
}

type Maybe = Option<Tensor>;

/// Lengths, ids, weights, positions, the restore order and the bucket mapping.
type Routed = (Tensor, Tensor, Maybe, Maybe, Maybe, Maybe);

pub fn with_upstream_name(error: serrate_core::Error) -> Error {
    const NAMES: &[(&str, &str)] = &[
        ("ids", "indices"),
        ("buckets", "my_size"),
        ("batch_sizes", "batch_size_per_feature"),
        ("boundaries", "block_bucketize_pos"),
        ("total_blocks", "total_num_blocks"),
        ("keep_ids_per_feature", "keep_orig_idx_per_feature"),
    ];
    // Callers of upstream look for "must be a multiple of my_size".
    if (error.constraint(), error.argument()) == (Constraint::Divisible, "total_blocks") {
        let message =
            error.rename(NAMES).to_string().replace("multiple of", "multiple of my_size,");
        return Error::new(message.trim_end_matches(", the number of buckets"));
    }
    error.rename(NAMES).into()
}

/// The tensors that describe a plan.
pub struct Plan<'a> {
    pub buckets: i64,
    pub block_sizes: &'a Tensor,
    pub total_blocks: Option<&'a Tensor>,
    pub boundaries: &'a [Tensor],
    pub keep_ids: bool,
    pub keep_ids_per_feature: Option<&'a Tensor>,
}

impl Plan<'_> {
    /// Reads and checks the plan on the host.
    fn routing(&self, id_type: DType) -> Result<Routing> {
        let mut lists = Vec::with_capacity(self.boundaries.len());
        for list in self.boundaries {
            lists.push(list.on_host()?);
        }
        let arrays = RoutingArrays {
            buckets: self.buckets,
            block_sizes: self.block_sizes.on_host()?,
            total_blocks: self.total_blocks.map(Tensor::on_host).transpose()?,
            boundaries: &lists,
            keep_ids: self.keep_ids,
            keep_ids_per_feature: self
                .keep_ids_per_feature
                .map(Tensor::flags_on_host)
                .transpose()?,
        };
        Routing::from_arrays(id_type, arrays).map_err(with_upstream_name)
    }
}

/// A backend that bucketizes by a [`Plan`]. One on a device reads it there, and need not wait.
pub trait Routes: Device + BucketizeOps {
    fn route_by(
        &self,
        plan: &Plan<'_>,
        source: Jagged<'_, Self::Memory>,
        batch_sizes: Option<Array<'_, Self::Memory>>,
        outs: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()>;
}

impl Routes for Cpu {
    fn route_by(
        &self,
        plan: &Plan<'_>,
        source: Jagged<'_>,
        batch_sizes: Option<Array<'_>>,
        outs: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        run(self, &plan.routing(source.values.array().dtype())?, source, batch_sizes, outs)
    }
}

fn run<B: Routes>(
    backend: &B,
    routing: &Routing,
    source: Jagged<'_, B::Memory>,
    batch_sizes: Option<Array<'_, B::Memory>>,
    outs: BucketizeOuts<B::Out<'_>>,
) -> Result<()> {
    BucketizeCall::new(routing, source.shorten(), batch_sizes.map(Array::shorten))
        .and_then(|call| backend.run_bucketize(call, outs))
        .map_err(with_upstream_name)
}

enum Rules<'a> {
    Tensors(Plan<'a>),
    Checked(Routing),
}

/// `extras` says whether the positions, the restore order and the bucket mapping are wanted.
fn route<B: Routes>(
    backend: &B,
    rules: &Rules<'_>,
    lengths: &Tensor,
    ids: &Tensor,
    weights: Option<&Tensor>,
    batch_sizes: Option<&Tensor>,
    extras: [bool; 3],
) -> Result<Routed> {
    let source = Jagged {
        lengths: backend.array(lengths)?,
        values: backend.array(ids)?.into(),
        weights: weights.map(|weights| backend.rows(weights)).transpose()?,
    };
    let batch_sizes = batch_sizes.map(|sizes| backend.array(sizes)).transpose()?;
    let (mut new_lengths, mut new_ids) = (Output::vector(lengths), Output::vector(ids));
    let mut new_weights = weights.map(Output::like);
    let [mut positions, mut order, mut mapping] =
        extras.map(|wanted| wanted.then(|| Output::vector(ids)));
    let outs = BucketizeOuts {
        lengths: B::sink(&mut new_lengths),
        ids: B::sink(&mut new_ids),
        weights: new_weights.as_mut().map(B::sink),
        positions: positions.as_mut().map(B::sink),
        restore_order: order.as_mut().map(B::sink),
        bucket_mapping: mapping.as_mut().map(B::sink),
        bucket_offsets: None,
        used_fallback: None,
    };
    match rules {
        Rules::Tensors(plan) => backend.route_by(plan, source, batch_sizes, outs)?,
        Rules::Checked(routing) => run(backend, routing, source, batch_sizes, outs)?,
    }
    let finish = |output: Option<Output<'_>>| output.map(Output::finish).transpose();
    let (lengths, ids, weights) = (new_lengths.finish()?, new_ids.finish()?, finish(new_weights)?);
    Ok((lengths, ids, weights, finish(positions)?, finish(order)?, finish(mapping)?))
}

/// The most general form. Like upstream's CPU kernel, it has no use for `max_B`.
fn block_with_mapping<B: Routes>(
    backend: &B,
    lengths: Tensor,
    ids: Tensor,
    positions: bool,
    sequence: bool,
    block_sizes: Tensor,
    buckets: i64,
    weights: Maybe,
    batch_sizes: Maybe,
    _max_batch_size: i64,
    boundaries: Option<Vec<Tensor>>,
    mapping: bool,
    keep_ids: bool,
    total_blocks: Maybe,
    keep_per_feature: Maybe,
) -> Result<Routed> {
    let rules = Rules::Tensors(Plan {
        buckets,
        block_sizes: &block_sizes,
        total_blocks: total_blocks.as_ref(),
        boundaries: boundaries.as_deref().unwrap_or_default(),
        keep_ids,
        keep_ids_per_feature: keep_per_feature.as_ref(),
    });
    let extras = [positions, sequence, mapping];
    route(backend, &rules, &lengths, &ids, weights.as_ref(), batch_sizes.as_ref(), extras)
}

#[rustfmt::skip]
fn block<B: Routes>(
    backend: &B, lengths: Tensor, ids: Tensor, positions: bool, sequence: bool, block_sizes: Tensor,
    buckets: i64, weights: Maybe, batch_sizes: Maybe, max_batch_size: i64,
    boundaries: Option<Vec<Tensor>>, keep_ids: bool, total_blocks: Maybe, keep_per_feature: Maybe,
) -> Result<(Tensor, Tensor, Maybe, Maybe, Maybe)> {
    let (lengths, ids, weights, positions, order, _) = block_with_mapping(
        backend, lengths, ids, positions, sequence, block_sizes, buckets, weights, batch_sizes,
        max_batch_size, boundaries, false, keep_ids, total_blocks, keep_per_feature,
    )?;
    Ok((lengths, ids, weights, positions, order))
}

#[rustfmt::skip]
fn block_with_wide_weights<B: Routes>(
    backend: &B, lengths: Tensor, ids: Tensor, positions: bool, sequence: bool, block_sizes: Tensor,
    buckets: i64, weights: Tensor, width: i64, batch_sizes: Maybe, max_batch_size: i64,
    boundaries: Option<Vec<Tensor>>, keep_ids: bool, total_blocks: Maybe, keep_per_feature: Maybe,
) -> Result<(Tensor, Tensor, Tensor, Maybe, Maybe)> {
    let (lengths, ids, weights, positions, order) = block(
        backend, lengths, ids, positions, sequence, block_sizes, buckets, Some(weights),
        batch_sizes, max_batch_size, boundaries, keep_ids, total_blocks, keep_per_feature,
    )?;
    // Checked last, so that a faulty plan is reported first, as upstream does.
    let weights = weights.expect("weights went in");
    let shape = [ids.numel(), check::non_negative("weights_dim", width)?];
    if weights.shape() != shape {
        return Err(weights.wrong_shape(format!("be {shape:?}, weights_dim for each id")));
    }
    Ok((lengths, ids, weights, positions, order))
}

fn modulo<B: Routes>(
    backend: &B,
    lengths: Tensor,
    ids: Tensor,
    positions: bool,
    buckets: i64,
    weights: Maybe,
) -> Result<(Tensor, Tensor, Maybe, Maybe)> {
    let routing = Routing::modulo(ids.dtype(), buckets).map_err(with_upstream_name)?;
    let extras = [positions, false, false];
    let (lengths, ids, weights, positions, ..) =
        route(backend, &Rules::Checked(routing), &lengths, &ids, weights.as_ref(), None, extras)?;
    Ok((lengths, ids, weights, positions))
}

fn restore_order<B: Routes>(
    backend: &B,
    lengths: Tensor,
    bucketized_lengths: Tensor,
    mapping: Tensor,
) -> Result<Tensor> {
    let (before, after) = (backend.array(&lengths)?, backend.array(&bucketized_lengths)?);
    let call = RestoreOrderCall::new(before, after, backend.array(&mapping)?)?;
    let mut order = Output::like(&mapping);
    backend.run_restore_order(call, B::sink(&mut order))?;
    order.finish()
}
