//! The two passes of a bucketize, and its optional outputs.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use fearless_simd::dispatch;
use serrate_core::bucketize::{BucketizeCall, BucketizeOuts};
use serrate_core::{Result, with_ints};

use super::partition::{Counts, Layout, Partition};
use super::positions::Positions;
use super::route::{Placed, Router};
use super::scatter::{Extras, Places, Stream, scatter, scatter_rows};
use super::tasks::{Task, tiles};
use super::{Bucket, TILE, narrow};
use crate::bags::explain;
use crate::output::{Disjoint, Output, assume_init, fill, write_each};
use crate::word::Word;
use crate::{Cpu, Sink};

pub(super) fn bucketize<I: Word, B: Bucket>(
    cpu: &Cpu,
    call: BucketizeCall<'_>,
    ids: &[I],
    out: BucketizeOuts<&mut dyn Sink>,
) -> Result<()> {
    call.check_outs(&out)?;
    let (source, buckets) = (call.source(), call.routing().buckets());
    let layout =
        Layout::new(cpu, source.lengths.ints(), ids.len(), buckets, call.feature_starts()?)
            .ok_or_else(|| explain(call.check()))?;
    let job = Job { cpu, call, ids, layout: &layout };

    let placed: Vec<_> = layout.tasks.iter().map(|_| OnceLock::new()).collect();
    let mut partition = Partition::<B>::new(
        cpu,
        &layout,
        &|task, space| job.route(&layout.tasks[task], space, &placed[task]),
        Counts::WrittenTo(out.lengths),
    )?
    .expect("no counts were expected");
    let placed: Vec<_> = placed.into_iter().filter_map(OnceLock::into_inner).collect();

    let per_id = |sink| Output::<I>::for_scatter(cpu, sink, ids.len());
    let mut new_ids = per_id(out.ids)?;
    let mut positions = out.positions.map(per_id).transpose()?;
    let mut order = out.restore_order.map(per_id).transpose()?;
    let mut mapping = out.bucket_mapping.map(per_id).transpose()?;
    let weights = source.weights.zip(out.weights);
    let mut weights = weights
        .map(|(rows, sink)| Output::<u8>::for_scatter(cpu, sink, rows.array().bytes().len()))
        .transpose()?;
    let targets = Targets {
        ids: Disjoint::new(&mut new_ids),
        weights: weights.as_deref_mut().map(Disjoint::new),
        positions: positions.as_deref_mut().map(Disjoint::new),
        order: order.as_deref_mut().map(Disjoint::new),
        mapping: mapping.as_deref_mut().map(Disjoint::new),
    };
    let cursors = std::mem::take(&mut partition.cursors);
    assert_eq!(placed.len(), layout.tasks.len());
    cpu.for_each(layout.tasks.iter().zip(&placed).zip(cursors), |((task, placed), mut cursors)| {
        // SAFETY: these are the partition's buckets, and its cursors for this task.
        unsafe { job.scatter(task, placed, partition.buckets(), &mut cursors, targets) };
    });
    // SAFETY: the tasks' ids, and their cursors' ranges, each cover one place per id.
    unsafe {
        [Some(new_ids), positions, order, mapping]
            .into_iter()
            .flatten()
            .for_each(|out| out.finish());
        weights.into_iter().for_each(|out| out.finish());
    }

    if let Some(sink) = out.bucket_offsets {
        Output::store(sink, &partition.bucket_offsets)?;
    }
    out.used_fallback.map_or(Ok(()), |sink| Output::store(sink, &job.used_fallback(&placed)))
}

#[derive(Clone, Copy)]
struct Job<'a, 'call, I> {
    cpu: &'a Cpu,
    call: BucketizeCall<'call>,
    ids: &'a [I],
    layout: &'a Layout<'a>,
}

/// The outputs that have an entry per id.
#[derive(Clone, Copy)]
struct Targets<'a, I> {
    ids: Disjoint<'a, I>,
    weights: Option<Disjoint<'a, u8>>,
    positions: Option<Disjoint<'a, I>>,
    order: Option<Disjoint<'a, I>>,
    mapping: Option<Disjoint<'a, I>>,
}

impl<I: Word> Job<'_, '_, I> {
    /// Writes the bucket of each of the task's ids, and notes how each tile was `placed`.
    fn route<'o, B: Bucket>(
        &self,
        task: &Task,
        out: &'o mut [MaybeUninit<B>],
        placed: &OnceLock<Vec<Placed>>,
    ) -> &'o [B] {
        let (routing, mut wide) = (self.call.routing(), [MaybeUninit::uninit(); TILE]);
        let mut kinds = Vec::with_capacity(task.ids.len() / TILE + 32);
        dispatch!(self.cpu.level, simd => {
            for (feature, tile) in tiles(&self.layout.feature_starts, task.ids.clone()) {
                let (rule, out) = (&routing.rules()[feature], &mut out[tile.start - task.ids.start..]);
                let ids = &self.ids[tile];
                if let Some(out) = B::as_bytes(out)
                    && narrow::applies(routing, rule)
                    && narrow::route(simd, routing, rule, ids, out)
                {
                    kinds.push(Placed::ByRange);
                    continue;
                }
                let (kind, buckets) = Router::new(routing, feature).buckets(self.cpu.level, ids, &mut wide);
                write_each(out, buckets.iter(), |&bucket| B::of(bucket));
                kinds.push(kind);
            }
        });
        placed.get_or_init(|| kinds);
        // SAFETY: the tiles cover the task's ids.
        unsafe { assume_init(&out[..task.ids.len()]) }
    }

    /// Moves the task's ids, and all that goes with them.
    ///
    /// # Safety
    ///
    /// `buckets` and `cursors` are a [`Partition`]'s, the latter for this task.
    unsafe fn scatter<B: Bucket>(
        &self,
        task: &Task,
        placed: &[Placed],
        buckets: &[B],
        cursors: &mut [usize],
        out: Targets<'_, I>,
    ) {
        let (level, weights) = (self.cpu.level, self.call.source().weights.zip(out.weights));
        let (usual, other) = match weights {
            Some((rows, _)) if rows.row_bytes() == 4 => (weights, None),
            _ => (None, weights),
        };
        let mut walk = Positions::new(task);
        let [mut new_ids, mut positions] = [[MaybeUninit::uninit(); TILE]; 2];
        let mut places = [MaybeUninit::uninit(); TILE];
        for ((feature, tile), &placed) in
            tiles(&self.layout.feature_starts, task.ids.clone()).zip(placed)
        {
            let (ids, buckets) = (&self.ids[tile.clone()], &buckets[tile.clone()]);
            let router = Router::new(self.call.routing(), feature);
            // SAFETY: the places that this task's cursors give, and the tile itself, are its own.
            // Each stream has the tile's values, and `scatter` writes all the `places` it is given.
            unsafe {
                if let Some(mapping) = out.mapping {
                    let (mapping, index) = (mapping.slice(tile.clone()), |b: &B| I::of(b.index()));
                    dispatch!(level, _ => _ = write_each(mapping, buckets.iter(), index));
                }
                let positions = match out.positions {
                    Some(out) if self.layout.one_id_per_bag => {
                        // Every position is 0, so any tile of the output will do.
                        dispatch!(level, _ => _ = fill(out.slice(tile.clone()), I::ZERO));
                        None
                    }
                    Some(out) => with_ints!(self.layout.lengths, lengths => {
                        let values = dispatch!(level, _ => walk.next(lengths, ids.len(), &mut positions));
                        Some(Stream { values, out })
                    }),
                    None => None,
                };
                let extras = Extras {
                    weights: usual.map(|(rows, out)| Stream {
                        values: rows.bytes_of(tile.clone()).as_chunks().0,
                        out: out.rows(),
                    }),
                    positions,
                    order: out.order.map(|order| Places(Disjoint::new(order.slice(tile.clone())))),
                    places: other.map(|_| Places(Disjoint::new(&mut places))),
                };
                let (values, rule) = router.renumber(level, placed, (ids, buckets), &mut new_ids);
                scatter(level, (Stream { values, out: out.ids }, rule), &extras, buckets, cursors);
                if let Some((rows, out)) = other {
                    let places = assume_init(&places[..ids.len()]);
                    scatter_rows(rows.bytes_of(tile), rows.row_bytes(), places, out);
                }
            }
        }
    }

    fn used_fallback(&self, placed: &[Vec<Placed>]) -> Vec<u8> {
        let mut used = vec![0; self.call.routing().rules().len()];
        for (task, placed) in self.layout.tasks.iter().zip(placed) {
            for ((feature, _), &placed) in
                tiles(&self.layout.feature_starts, task.ids.clone()).zip(placed)
            {
                used[feature] |= u8::from(placed != Placed::ByRange);
            }
        }
        used
    }
}
