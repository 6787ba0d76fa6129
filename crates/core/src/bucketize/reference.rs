//! Bucketize and its inverses, as plain loops.

use super::{
    BucketizeCall, BucketizeOps, BucketizeOuts, RestoreOrderCall, Routing, Rule, UnbucketizeCall,
    UnbucketizeOuts,
};
use crate::permute::reference::store_rows;
use crate::reference::{starts, zeros};
use crate::{DType, Input, Ints, Reference, Result};

/// Where one id goes.
#[derive(Clone, Copy)]
pub(super) struct Routed {
    pub bucket: usize,
    pub id: u64,
    fallback: bool,
}

/// Routes `u`, an id read as unsigned. The letters are the book's.
pub(super) fn route(routing: &Routing, rule: &Rule, u: u64) -> Routed {
    // ANCHOR: rule
    let (w, s, g) = (routing.buckets() as u64, rule.block_size, rule.blocks.get());
    let k = g / w;
    // The last boundary at or below `key`, so that an empty shard is never chosen.
    let search = |p: &[u64], key| p.partition_point(|&boundary| boundary <= key) - 1;

    let (bucket, new_id, fallback) = match routing.boundaries(rule) {
        None if u < s * g => (u / (s * k), u % (s * k), false),
        None => (u % g / k, u / g, true),
        Some(p) if s != 0 && p[0] <= u && u < p[w as usize] => {
            let j = search(p, u);
            (j as u64, u - p[j], false)
        }
        Some(_) if s != 0 => (u % w, u / w, true),
        Some(p) => {
            let key = u128::from(u % g) * u128::from(p[w as usize]) / u128::from(g);
            (search(p, key as u64) as u64, u / g, true)
        }
    };
    let id = if rule.keep_ids { u } else { new_id };
    // ANCHOR_END: rule
    let bucket = bucket as usize;
    Routed { bucket, id, fallback }
}

/// The bag of each value, in order.
fn bag_of_each(lengths: Ints<'_>) -> impl Iterator<Item = usize> {
    (lengths.iter().enumerate()).flat_map(|(bag, length)| std::iter::repeat_n(bag, length as usize))
}

/// The bucketized lengths, given the `bucket` of each id.
pub(super) fn count(
    lengths: Ints<'_>,
    buckets: usize,
    bucket: impl Fn(usize) -> usize,
) -> Result<Vec<i64>> {
    let mut counts = zeros(buckets * lengths.len())?;
    for (i, bag) in bag_of_each(lengths).enumerate() {
        counts[bucket(i) * lengths.len() + bag] += 1;
    }
    Ok(counts)
}

/// Where each id goes, given its `bucket` and the bucketized lengths.
// ANCHOR: order
fn destinations(
    lengths: Ints<'_>,
    counts: Ints<'_>,
    bucket: impl Fn(usize) -> usize,
) -> Result<Vec<i64>> {
    let mut next = starts(counts)?;
    let mut order = zeros(next[counts.len()])?;
    for (i, bag) in bag_of_each(lengths).enumerate() {
        let slot = &mut next[bucket(i) * lengths.len() + bag];
        order[i] = *slot as i64;
        *slot += 1;
    }
    Ok(order)
}
// ANCHOR_END: order

fn feature_of(feature_starts: &[usize], bag: usize) -> usize {
    feature_starts.partition_point(|&start| start <= bag) - 1
}

impl BucketizeOps for Reference {
    fn run_bucketize(
        &self,
        call: BucketizeCall<'_>,
        out: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        call.check_outs(&out)?;
        call.check()?;
        let (routing, source, features) = (call.routing(), call.source(), call.feature_starts()?);
        let (lengths, ids) = (source.lengths.ints(), source.values.array().ints());
        let bag_starts = starts(lengths)?;

        let (mut mapping, mut renumbered) = (zeros::<i64>(ids.len())?, zeros::<i64>(ids.len())?);
        let mut used_fallback = zeros::<u8>(routing.rules().len())?;
        for (i, bag) in bag_of_each(lengths).enumerate() {
            let feature = feature_of(&features, bag);
            let routed = route(routing, &routing.rules()[feature], ids.bits(i));
            (mapping[i], renumbered[i]) = (routed.bucket as i64, routed.id as i64);
            used_fallback[feature] |= u8::from(routed.fallback);
        }

        let counts = count(lengths, routing.buckets(), |i| mapping[i] as usize)?;
        let order = destinations(lengths, counts.array().ints(), |i| mapping[i] as usize)?;
        let (mut new_ids, mut positions) = (zeros(ids.len())?, zeros(ids.len())?);
        let mut sources = zeros::<usize>(ids.len())?;
        let mut bucket_offsets = zeros::<i64>(routing.buckets() + 1)?;
        for (i, bag) in bag_of_each(lengths).enumerate() {
            let to = order[i] as usize;
            (new_ids[to], positions[to], sources[to]) =
                (renumbered[i], (i - bag_starts[bag]) as i64, i);
            bucket_offsets[mapping[i] as usize + 1] += 1;
        }
        for bucket in 0..routing.buckets() {
            bucket_offsets[bucket + 1] += bucket_offsets[bucket];
        }

        if let Some((weights, out)) = source.weights.zip(out.weights) {
            store_rows(weights, sources.iter().map(|&i| i..i + 1), out)?;
        }
        for (out, dtype, values) in [
            (Some(out.lengths), source.lengths.dtype(), &counts),
            (Some(out.ids), routing.id_type(), &new_ids),
            (out.positions, routing.id_type(), &positions),
            (out.restore_order, routing.id_type(), &order),
            (out.bucket_mapping, routing.id_type(), &mapping),
            (out.bucket_offsets, DType::I64, &bucket_offsets),
        ] {
            out.map_or(Ok(()), |out| out.store_ints(dtype, values))?;
        }
        out.used_fallback.map_or(Ok(()), |out| out.store(&used_fallback))
    }

    fn run_restore_order(&self, call: RestoreOrderCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let bucket = |i| call.mapping().ints().get(i) as usize;
        let order = destinations(call.lengths().ints(), call.bucketized_lengths().ints(), bucket)?;
        out.store_ints(call.mapping().dtype(), &order)
    }

    fn run_unbucketize(
        &self,
        call: UnbucketizeCall<'_>,
        out: UnbucketizeOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let (routing, features) = (call.routing(), call.feature_starts()?);
        let (routed, offsets) = (call.ids().ints(), call.bucket_offsets().as_slice::<i64>());
        let mut lengths = zeros::<i64>(call.bags())?;
        for (i, length) in call.lengths().ints().iter().enumerate() {
            lengths[i % call.bags()] += length;
        }
        let mut ids = zeros(routed.len())?;
        for (i, bag) in bag_of_each(lengths.array().ints()).enumerate() {
            let (feature, at) = (feature_of(&features, bag), call.order().ints().get(i));
            let bucket = offsets.partition_point(|&start| start <= at) - 1;
            let (rule, at) = (&routing.rules()[feature], at as usize);
            let used_fallback = call.used_fallback().bytes()[feature] != 0;
            ids[i] = routing
                .unroute(rule, bucket, routed.bits(at), used_fallback)
                .ok_or_else(|| Routing::ambiguous(at, routed.get(at)))? as i64;
        }
        out.lengths.store_ints(call.lengths().dtype(), &lengths)?;
        out.ids.store_ints(routing.id_type(), &ids)
    }
}
