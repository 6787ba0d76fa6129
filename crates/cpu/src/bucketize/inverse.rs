//! The way back from a bucketize.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::{Level, dispatch};
use serrate_core::Result;
use serrate_core::bucketize::{RestoreOrderCall, Routing, UnbucketizeCall};

use super::partition::{Assign, Counts, Layout, Partition};
use super::scatter::write_places;
use super::search::search;
use super::tasks::tiles;
use super::{Bucket, TILE, narrow};
use crate::bags::{BagIndex, explain};
use crate::output::{Output, assume_init, fill, write_each};
use crate::permute::in_range;
use crate::word::Word;
use crate::{Cpu, Sink};

/// A bucketize whose buckets are given, and whose only output is the order.
pub(super) fn restore_order<I: Word, B: Bucket>(
    cpu: &Cpu,
    call: RestoreOrderCall<'_>,
    mapping: &[I],
    sink: &mut dyn Sink,
) -> Result<()> {
    let layout = Layout::new(cpu, call.lengths().ints(), mapping.len(), call.buckets(), Vec::new())
        .ok_or_else(|| explain(call.check()))?;
    let stray = AtomicBool::new(false);
    let assign: &Assign<'_, B> = &|task, space| {
        let mapping = &mapping[layout.tasks[task].ids.clone()];
        if as_buckets(cpu.level, mapping, call.buckets(), space) {
            // SAFETY: `as_buckets` has written a bucket for each entry.
            return unsafe { assume_init(&space[..mapping.len()]) };
        }
        stray.store(true, Ordering::Relaxed);
        fill(space, B::of(0))
    };
    let partition =
        Partition::new(cpu, &layout, assign, Counts::Expected(call.bucketized_lengths()))?;
    let mut partition =
        partition.filter(|_| !stray.into_inner()).ok_or_else(|| explain(call.check()))?;

    let mut out = Output::<I>::new(sink, mapping.len())?;
    let (mut rest, cursors) = (&mut out[..], std::mem::take(&mut partition.cursors));
    let shares = layout.tasks.iter().zip(cursors).map(|(task, cursors)| {
        (
            &partition.buckets()[task.ids.clone()],
            cursors,
            rest.split_off_mut(..task.ids.len()).unwrap_or_default(),
        )
    });
    cpu.for_each(shares, |(buckets, mut cursors, out)| {
        // SAFETY: a partition has a cursor for each of its buckets.
        unsafe { write_places(cpu.level, buckets, &mut cursors, out) };
    });
    // SAFETY: the tasks cover the ids, and each wrote a place per id.
    unsafe { out.finish() };
    Ok(())
}

/// Writes each entry of `mapping`, unless one is not below `buckets`: then it returns false.
fn as_buckets<I: Word, B: Bucket>(
    level: Level,
    mapping: &[I],
    buckets: usize,
    out: &mut [MaybeUninit<B>],
) -> bool {
    match B::as_bytes(out) {
        Some(out) => {
            mapping.is_empty()
                || dispatch!(level, simd => narrow::copy(simd, mapping, buckets, out))
        }
        None => mapping.chunks(TILE).zip(out.chunks_mut(TILE)).all(|(mapping, out)| {
            dispatch!(level, _ => {
                write_each(out, mapping.iter(), |entry| B::of(entry.bits() as u32));
                in_range(mapping, buckets)
            })
        }),
    }
}

/// Sums the lengths over the buckets. Returns the first id of each feature, and then their number.
pub(super) fn merge_lengths<L: Word>(
    cpu: &Cpu,
    call: UnbucketizeCall<'_>,
    bucketized: &[L],
    sink: &mut dyn Sink,
) -> Result<Vec<usize>> {
    let (bags, features) = (call.bags(), call.feature_starts()?);
    let mut out = Output::<L>::new(sink, bags)?;
    let share = cpu.chunk_len(bags, call.routing().buckets() * size_of::<L>());
    cpu.for_each(out.chunks_mut(share).enumerate(), |(task, out)| {
        dispatch!(cpu.level, _ => for (strip, out) in out.chunks_mut(TILE).enumerate() {
            let sums = fill(out, L::ZERO);
            for row in bucketized.chunks(bags) {
                let lengths = &row[task * share + strip * TILE..];
                sums.iter_mut().zip(lengths).for_each(|(sum, &length)| *sum = sum.wrapping_add(length));
            }
        });
    });
    // SAFETY: the strips cover the output, and each was filled.
    let index = BagIndex::new(cpu, unsafe { assume_init(&out) }).ok_or_else(|| explain(Ok(())))?;
    let starts = index.starts_of(cpu, features.into_iter());
    // SAFETY: as above.
    unsafe { out.finish() };
    Ok(starts)
}

pub(super) fn restore_ids<I: Word>(
    cpu: &Cpu,
    call: UnbucketizeCall<'_>,
    routed: &[I],
    feature_starts: &[usize],
    sink: &mut dyn Sink,
) -> Result<()> {
    let (routing, order) = (call.routing(), call.order().as_slice::<I>());
    let mut out = Output::<I>::new(sink, order.len())?;
    let share = cpu.chunk_len(order.len(), 32);
    let results = cpu.map(out.chunks_mut(share).enumerate(), |(task, out)| {
        let (first, mut found) = (task * share, [MaybeUninit::uninit(); TILE]);
        for (feature, tile) in tiles(feature_starts, first..first + out.len()) {
            let (rule, used_fallback) =
                (&routing.rules()[feature], call.used_fallback().bytes()[feature] != 0);
            let (out, order) = (&mut out[tile.start - first..], &order[tile]);
            let buckets = search(cpu.level, call.bucket_offsets().as_slice(), order, &mut found);
            for ((out, at), &bucket) in out.iter_mut().zip(order).zip(buckets) {
                let new_id = routed[at.size()];
                let id = routing.unroute(rule, bucket as usize, new_id.bits(), used_fallback);
                out.write(I::wrap(
                    id.ok_or_else(|| Routing::ambiguous(at.size(), new_id.into()))? as i64
                ));
            }
        }
        Ok(())
    });
    results.into_iter().collect::<Result<()>>()?;
    // SAFETY: the tiles cover the output, and no task stopped early.
    unsafe { out.finish() };
    Ok(())
}
