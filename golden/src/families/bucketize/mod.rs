//! Cases of bucketize and its inverses.

mod random;

use serrate_core::bucketize::{
    BucketizeCall, BucketizeOuts, RestoreOrderCall, Routing, RoutingArrays,
};
use serrate_core::prelude::*;
use serrate_core::{DType, Integer, Jagged, Result, Slice};

use crate::{Arg, Case, Family, Outputs, Staged, Tensor};

const BLOCK: &str = "block_bucketize_sparse_features";
const INFERENCE: &str = "block_bucketize_sparse_features_inference";
const WEIGHTS_2D: &str = "block_bucketize_sparse_features_2d_weights";
const MODULO: &str = "bucketize_sparse_features";
const POPULATE: &str = "populate_bucketized_permute";
/// Takes the arguments of a block bucketize, and returns the round trip.
const UNBUCKETIZE: &str = "unbucketize";

/// Bucketize on backend `B`.
pub fn family<B: BucketizeOps + PermuteOps>() -> Family<B> {
    Family {
        name: "bucketize",
        ops: &[BLOCK, INFERENCE, WEIGHTS_2D, MODULO, POPULATE, UNBUCKETIZE],
        run,
        reference: run,
        random: random::case,
    }
}

fn run<B: BucketizeOps + PermuteOps>(backend: &B, case: &Case) -> Result<Outputs> {
    match case.op.as_str() {
        POPULATE => populate(backend, case),
        UNBUCKETIZE => match (case.tensor("lengths").dtype, case.tensor("indices").dtype) {
            (DType::I32, DType::I32) => round_trip::<B, i32, i32>(backend, case),
            (DType::I32, _) => round_trip::<B, i32, i64>(backend, case),
            (_, DType::I32) => round_trip::<B, i64, i32>(backend, case),
            _ => round_trip::<B, i64, i64>(backend, case),
        },
        _ => bucketize(backend, case),
    }
}

fn routing(case: &Case) -> Result<Routing> {
    let (id_type, buckets) = (case.tensor("indices").dtype, case.arg("my_size").int());
    if case.op == MODULO {
        return Routing::modulo(id_type, buckets);
    }
    let host = |arg: &Arg| Staged::input(&Reference, arg.tensor());
    let block_sizes = host(case.arg("block_sizes"))?;
    let total_blocks = Staged::optional(&Reference, case.get("total_num_blocks"))?;
    let boundaries =
        case.list("block_bucketize_pos").iter().map(host).collect::<Result<Vec<_>>>()?;
    let arrays = RoutingArrays {
        buckets,
        block_sizes: block_sizes.array(),
        total_blocks: total_blocks.as_ref().map(Staged::array),
        boundaries: &boundaries.iter().map(Staged::array).collect::<Vec<_>>(),
        keep_ids: case.flag("keep_orig_idx"),
        keep_ids_per_feature: case
            .get("keep_orig_idx_per_feature")
            .map(|keep| &keep.tensor().bytes[..]),
    };
    Routing::from_arrays(id_type, arrays)
}

fn bucketize<B: BucketizeOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let routing = routing(case)?;
    let lengths = Staged::input(backend, case.tensor("lengths"))?;
    let ids = Staged::input(backend, case.tensor("indices"))?;
    let weights = Staged::optional(backend, case.get("weights"))?;
    let batch_sizes = Staged::optional(backend, case.get("batch_size_per_feature"))?;
    let source = Jagged {
        lengths: lengths.array(),
        values: ids.rows(),
        weights: weights.as_ref().map(Staged::rows),
    };
    let call = BucketizeCall::new(&routing, source, batch_sizes.as_ref().map(Staged::array))?;

    let like = |input: &Staged<B>| Staged::<B>::output(input.dtype());
    let (mut new_lengths, mut new_ids) = (like(&lengths), like(&ids));
    let mut new_weights = weights.as_ref().map(like);
    let mut extras = ["bucketize_pos", "sequence", "return_bucket_mapping"]
        .map(|flag| case.flag(flag).then(|| like(&ids)));
    let [positions, restore_order, bucket_mapping] =
        extras.each_mut().map(|out| out.as_mut().map(Staged::out));
    let outs = BucketizeOuts {
        lengths: new_lengths.out(),
        ids: new_ids.out(),
        weights: new_weights.as_mut().map(Staged::out),
        positions,
        restore_order,
        bucket_mapping,
        bucket_offsets: None,
        used_fallback: None,
    };
    backend.run_bucketize(call, outs)?;

    let mut outputs =
        vec![("lengths", new_lengths.download(backend)?), ("indices", new_ids.download(backend)?)];
    if let Some((new_weights, weights)) = new_weights.zip(weights.as_ref()) {
        outputs.push(("weights", new_weights.download_like(backend, weights)?));
    }
    for (name, extra) in ["pos", "unbucketize_permute", "bucket_mapping"].into_iter().zip(extras) {
        if let Some(extra) = extra {
            outputs.push((name, extra.download(backend)?));
        }
    }
    Ok(outputs)
}

fn populate<B: BucketizeOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let input = |name| Staged::input(backend, case.tensor(name));
    let (lengths, bucketized) = (input("lengths")?, input("bucketized_lengths")?);
    let mapping = input("bucket_mapping")?;
    let mut order = Staged::<B>::output(mapping.dtype());
    let call = RestoreOrderCall::new(lengths.array(), bucketized.array(), mapping.array())?;
    backend.run_restore_order(call, order.out())?;
    Ok(vec![("unbucketize_permute", order.download(backend)?)])
}

/// The typed plan that the arguments describe.
fn plan<I: Integer>(case: &Case) -> Result<Bucketize<I>> {
    let routing = routing(case)?;
    let typed = |bits: u64| I::wrap(bits as i64);
    let splits = routing.rules().iter().map(|rule| {
        let boundaries = routing
            .boundaries(rule)
            .map(|list| list.iter().copied().map(typed).collect::<Vec<_>>());
        let split = match boundaries {
            None => Split::blocks(typed(rule.block_size)),
            Some(boundaries) if rule.block_size == 0 => Split::hashed_boundaries(boundaries),
            Some(boundaries) => Split::boundaries(boundaries),
        };
        let split = split.total_blocks(typed(rule.blocks.get()));
        if rule.keep_ids { split.keep_ids() } else { split }
    });
    Bucketize::builder(routing.buckets()).features(splits).with_restore_order().build()
}

fn round_trip<B: BucketizeOps + PermuteOps, L: Integer, I: Integer>(
    backend: &B,
    case: &Case,
) -> Result<Outputs> {
    let plan = plan::<I>(case)?;
    let lengths = backend.upload::<L>(&case.tensor("lengths").to_vec())?;
    let ids = backend.upload::<I>(&case.tensor("indices").to_vec())?;
    let sizes = case
        .get("batch_size_per_feature")
        .map(|sizes| backend.upload::<L>(&sizes.tensor().to_vec()));
    let sizes = sizes.transpose()?;
    let batch = Batch::flat(Slice::<L, B::Memory>::new(&lengths), Slice::<I, _>::new(&ids));
    let batch = match &sizes {
        Some(sizes) => batch.with_batch_sizes(Slice::<L, _>::new(sizes)),
        None => batch.with_features(plan.splits().len())?,
    };
    let routed = backend.bucketize(&plan, batch)?;
    let on_host = routed.download(backend)?;
    let restored = backend.unbucketize(&plan, &routed)?.download(backend)?;
    Ok(vec![
        ("routed indices", Tensor::of(on_host.ids())),
        ("bucket offsets", Tensor::of(on_host.bucket_offsets())),
        ("used fallback", Tensor::of(on_host.used_fallback())),
        ("lengths", Tensor::of(restored.lengths())),
        ("indices", Tensor::of(restored.values())),
    ])
}
