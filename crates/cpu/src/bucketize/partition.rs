//! Pass one: each id's bucket, the bucketized lengths, and every task's cursors.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use serrate_core::{Array, Ints, Result, with_ints};

use super::Bucket;
use super::columns::Columns;
use super::count::Counter;
use super::tasks::{Task, split};
use crate::bags::BagIndex;
use crate::output::{Disjoint, Output, assume_init, scratch};
use crate::parallel::ranges;
use crate::rows::prefetch_all;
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

/// What becomes of the bucketized lengths.
pub(super) enum Counts<'a> {
    WrittenTo(&'a mut dyn Sink),
    /// They are only compared with these, which have the type of the lengths.
    Expected(Array<'a>),
}

impl<B: Bucket> Partition<B> {
    /// Has `assign` choose the buckets, and counts them. `None` if the counts are not as expected.
    pub fn new(
        cpu: &Cpu,
        layout: &Layout<'_>,
        assign: &Assign<'_, B>,
        counts: Counts<'_>,
    ) -> Result<Option<Self>> {
        let mut buckets = scratch(layout.ids)?;
        let totals = with_ints!(layout.lengths, lengths => {
            let pass = Pass { cpu, layout, lengths, assign, buckets: &mut buckets };
            match counts {
                Counts::WrittenTo(sink) => Some(pass.write(sink)?),
                Counts::Expected(counts) => pass.compare(counts.as_slice()),
            }
        });
        let Some(mut cursors) = totals else { return Ok(None) };
        let (mut bucket_offsets, mut start) = (vec![0; layout.buckets + 1], 0);
        for bucket in 0..layout.buckets {
            for totals in &mut cursors {
                start += std::mem::replace(&mut totals[bucket], start);
            }
            bucket_offsets[bucket + 1] = start as i64;
        }
        Ok(Some(Self { buckets, cursors, bucket_offsets }))
    }

    /// The bucket of each id. Each has been counted, and so is below the number of buckets.
    pub fn buckets(&self) -> &[B] {
        // SAFETY: the tasks cover the ids, and `count` saw each task's buckets come back written.
        unsafe { assume_init(&self.buckets) }
    }
}

/// Each task's total per bucket.
type Totals = Vec<Vec<usize>>;

/// Counts some whole bags, whose ids have these buckets.
type CountBags<'a, B> = dyn Fn(&mut Counter, Range<usize>, &[B]) + Sync + 'a;

struct Pass<'a, L, B> {
    cpu: &'a Cpu,
    layout: &'a Layout<'a>,
    lengths: &'a [L],
    assign: &'a Assign<'a, B>,
    buckets: &'a mut [MaybeUninit<B>],
}

impl<L: Word, B: Bucket> Pass<'_, L, B> {
    fn write(self, sink: &mut dyn Sink) -> Result<Totals> {
        let (layout, lengths) = (self.layout, self.lengths);
        let mut out = Output::<L>::for_scatter(self.cpu, sink, layout.buckets * lengths.len())?;
        let cells = Disjoint::new(&mut out);
        let totals = self.count(&|counter, bags, mut buckets| {
            for strip in strips(counter, bags, buckets.len()) {
                // SAFETY: a bag that is not in pieces belongs to one task.
                let columns = unsafe { Columns::new(cells, lengths.len(), strip.clone()) };
                counter.count_strip(columns, &lengths[strip], &mut buckets);
            }
        });
        for_giant_bags(layout, &totals, |cell, count| _ = out[cell].write(L::of(count)));
        // SAFETY: the tasks cover the bags, and each bag is in a strip or is a giant.
        unsafe { out.finish() };
        Ok(totals)
    }

    fn compare(self, expected: &[L]) -> Option<Totals> {
        let (layout, lengths, differ) = (self.layout, self.lengths, AtomicBool::new(false));
        let totals = self.count(&|counter, bags, mut buckets| {
            let mut cells = Vec::new();
            for strip in strips(counter, bags, buckets.len()) {
                cells.resize(layout.buckets * strip.len(), MaybeUninit::uninit());
                let columns = Columns::dense(&mut cells, strip.len());
                counter.count_strip(columns, &lengths[strip.clone()], &mut buckets);
                // SAFETY: `count_strip` writes all of its columns.
                let counted = unsafe { assume_init(&cells) }.chunks_exact(strip.len());
                for (counted, expected) in counted.zip(expected.chunks_exact(lengths.len())) {
                    prefetch_all(
                        expected,
                        strip.start + 2 * lengths.len()..strip.end + 2 * lengths.len(),
                    );
                    if *counted != expected[strip.clone()] {
                        differ.store(true, Ordering::Relaxed);
                    }
                }
            }
        });
        let mut differ = differ.into_inner();
        for_giant_bags(layout, &totals, |cell, count| differ |= expected[cell] != L::of(count));
        (!differ).then_some(totals)
    }

    /// Assigns the buckets of every task, and has `whole_bags` count those that are no piece.
    fn count(mut self, whole_bags: &CountBags<'_, B>) -> Totals {
        let (cpu, layout, assign) = (self.cpu, self.layout, self.assign);
        let shares = layout.tasks.iter().enumerate().map(|(number, task)| {
            (number, task, self.buckets.split_off_mut(..task.ids.len()).unwrap_or_default())
        });
        cpu.map(shares, |(number, task, space)| {
            let (address, own) = (space.as_ptr().cast(), assign(number, space));
            assert!(own.as_ptr() == address && own.len() == task.ids.len());
            let mut counter = Counter::new(cpu.level, layout.buckets);
            match task.piece_at {
                Some(_) => counter.count_piece(own),
                None => whole_bags(&mut counter, task.bags.clone(), own),
            }
            assert_eq!(counter.totals.iter().sum::<usize>(), own.len(), "an id has no bucket");
            counter.totals
        })
    }
}

/// Cuts `bags`, which have `ids` ids, into strips.
fn strips(
    counter: &Counter,
    bags: Range<usize>,
    ids: usize,
) -> impl Iterator<Item = Range<usize>> + use<> {
    ranges(bags.len(), counter.strip_width(bags.len(), ids))
        .map(move |strip| bags.start + strip.start..bags.start + strip.end)
}

/// Calls `visit(cell, count)` for each bucketized length of the bags that were counted in pieces.
fn for_giant_bags(layout: &Layout<'_>, totals: &Totals, mut visit: impl FnMut(usize, usize)) {
    let pieces: Vec<_> =
        layout.tasks.iter().zip(totals).filter(|(task, _)| task.piece_at.is_some()).collect();
    for giant in pieces.chunk_by(|a, b| a.0.bags == b.0.bags) {
        for bucket in 0..layout.buckets {
            let count = giant.iter().map(|(_, totals)| totals[bucket]).sum();
            visit(bucket * layout.lengths.len() + giant[0].0.bags.start, count);
        }
    }
}
