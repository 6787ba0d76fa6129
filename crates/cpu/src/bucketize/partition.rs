//! Pass one: each id's bucket, the bucketized lengths, and every task's cursors.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::{Ints, Result, with_ints};

use super::Bucket;
use super::count::{Counter, histogram};
use super::tasks::{Task, split};
use crate::bags::BagIndex;
use crate::output::{Disjoint, Output, assume_init, scratch};
use crate::word::Word;
use crate::{Cpu, Sink};

/// A checked batch, cut into tasks.
pub(super) struct Layout<'a> {
    pub lengths: Ints<'a>,
    pub ids: usize,
    pub buckets: usize,
    pub one_id_per_bag: bool,
    pub tasks: Vec<Task>,
    /// The first id of each feature, and then the number of ids.
    pub feature_starts: Vec<usize>,
}

impl<'a> Layout<'a> {
    /// `None` unless `lengths` are valid for `ids` ids. Features start at the `feature_bags`.
    pub fn new(
        cpu: &Cpu,
        lengths: Ints<'a>,
        ids: usize,
        buckets: usize,
        feature_bags: Vec<usize>,
    ) -> Option<Self> {
        with_ints!(lengths, typed => {
            let index = BagIndex::new(cpu, typed).filter(|index| index.total() == ids)?;
            let feature_starts = index.starts_of(cpu, feature_bags.into_iter());
            let (one_id_per_bag, tasks) = (index.common_length == Some(1), split(cpu, &index, buckets));
            Some(Self { lengths, ids, buckets, one_id_per_bag, tasks, feature_starts })
        })
    }
}

/// What pass two needs.
pub(super) struct Partition<B> {
    buckets: Vec<MaybeUninit<B>>,
    /// For each task, where its first id of each bucket goes. The tasks' ranges do not overlap,
    /// and together they cover the ids.
    pub cursors: Vec<Vec<usize>>,
    pub bucket_offsets: Vec<i64>,
}

/// Writes the bucket of each id of task number `usize`, and returns them.
pub(super) type Assign<'a, B> =
    dyn for<'o> Fn(usize, &'o mut [MaybeUninit<B>]) -> &'o [B] + Sync + 'a;

impl<B: Bucket> Partition<B> {
    /// Has `assign` choose the buckets, and writes the bucketized lengths to `sink`.
    pub fn new(
        cpu: &Cpu,
        layout: &Layout<'_>,
        assign: &Assign<'_, B>,
        sink: &mut dyn Sink,
    ) -> Result<Self> {
        let mut buckets = scratch(layout.ids)?;
        let mut cursors = with_ints!(layout.lengths, lengths => count(cpu, layout, lengths, assign, &mut buckets, sink))?;
        let (mut bucket_offsets, mut start) = (vec![0; layout.buckets + 1], 0);
        for bucket in 0..layout.buckets {
            for totals in &mut cursors {
                start += std::mem::replace(&mut totals[bucket], start);
            }
            bucket_offsets[bucket + 1] = start as i64;
        }
        Ok(Self { buckets, cursors, bucket_offsets })
    }

    /// The bucket of each id. Each has been counted, and so is below the number of buckets.
    pub fn buckets(&self) -> &[B] {
        // SAFETY: the tasks cover the ids, and `count` saw each task's buckets come back written.
        unsafe { assume_init(&self.buckets) }
    }
}

/// Returns each task's total per bucket.
fn count<L: Word, B: Bucket>(
    cpu: &Cpu,
    layout: &Layout<'_>,
    lengths: &[L],
    assign: &Assign<'_, B>,
    mut buckets: &mut [MaybeUninit<B>],
    sink: &mut dyn Sink,
) -> Result<Vec<Vec<usize>>> {
    let mut out = Output::<L>::for_scatter(cpu, sink, layout.buckets * lengths.len())?;
    let columns = Disjoint::new(&mut out);
    let shares = layout.tasks.iter().enumerate().map(|(number, task)| {
        (number, task, buckets.split_off_mut(..task.ids.len()).unwrap_or_default())
    });
    let totals = cpu.map(shares, |(number, task, space)| {
        let (address, own) = (space.as_ptr().cast(), assign(number, space));
        assert!(own.as_ptr() == address && own.len() == task.ids.len());
        let mut counter = Counter::new(columns, layout.buckets, lengths.len());
        dispatch!(cpu.level, _ => match task.piece_at {
            Some(_) => histogram(own, &mut counter.totals),
            // SAFETY: a bag that is not in pieces belongs to one task.
            None => unsafe { counter.count(task.bags.start, &lengths[task.bags.clone()], own) },
        });
        assert_eq!(counter.totals.iter().sum::<usize>(), own.len(), "an id has no bucket");
        counter.totals
    });

    let pieces: Vec<_> =
        layout.tasks.iter().zip(&totals).filter(|(task, _)| task.piece_at.is_some()).collect();
    for giant in pieces.chunk_by(|a, b| a.0.bags == b.0.bags) {
        for bucket in 0..layout.buckets {
            let length = giant.iter().map(|(_, totals)| totals[bucket]).sum();
            out[bucket * lengths.len() + giant[0].0.bags.start].write(L::of(length));
        }
    }
    // SAFETY: the tasks cover the bags. Counters wrote whole bags' columns, and the loop the rest.
    unsafe { out.finish() };
    Ok(totals)
}
