//! The bucketized lengths: how many ids of each bag go to each bucket.
//!
//! Bags are counted a strip at a time, so that each bucket's row is written in runs.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Bucket;
use crate::output::{Disjoint, fill};
use crate::word::{Summary, Word};

/// A strip with at most this many ids, and under 256 in each bag, is counted without a loop per bag.
const SHORT_STRIP_IDS: usize = 4096;

/// One task's counting: its columns of the `[buckets, bags]` output, and its total per bucket.
pub(super) struct Counter<'a, L> {
    out: Disjoint<'a, L>,
    bags: usize,
    pub totals: Vec<usize>,
    /// A byte per (bucket, bag of the strip), all zero between strips.
    table: Vec<u8>,
    histogram: Vec<usize>,
}

impl<'a, L: Word> Counter<'a, L> {
    pub fn new(out: Disjoint<'a, L>, buckets: usize, bags: usize) -> Self {
        Self { out, bags, totals: vec![0; buckets], table: Vec::new(), histogram: Vec::new() }
    }

    /// Writes the columns of the bags from `first` on, whose ids have these `buckets`.
    ///
    /// # Safety
    ///
    /// Nothing else uses those columns meanwhile.
    #[inline(always)]
    pub unsafe fn count<B: Bucket>(&mut self, first: usize, lengths: &[L], mut buckets: &[B]) {
        let width = strip_width(self.totals.len(), buckets.len() / lengths.len().max(1));
        for (strip, lengths) in lengths.chunks(width).enumerate() {
            let (summary, first) = (Summary::of(lengths), first + strip * width);
            let own;
            (own, buckets) = buckets.split_at(summary.sum(lengths) as usize);
            let columns =
                Columns { out: self.out, bags: self.bags, range: first..first + lengths.len() };
            let short = summary.any.size() < 256 && own.len() <= SHORT_STRIP_IDS;
            match self.totals.len() {
                ..=32 if summary.any == summary.all && summary.any.size() == 1 => {
                    self.count_single_ids(columns, own);
                }
                ..=8 if short => self.count_packed(columns, lengths, own),
                _ if short => self.count_in_table(columns, lengths, own),
                _ => self.count_bag_by_bag(columns, lengths, own),
            }
        }
    }

    #[inline(always)]
    fn count_single_ids<B: Bucket>(&mut self, mut columns: Columns<'_, L>, buckets: &[B]) {
        for (bucket, total) in self.totals.iter_mut().enumerate() {
            let is_here = |found: B| L::of((found.into() == bucket as u32).into());
            *total += write_row(columns.row(bucket), buckets, is_here);
        }
    }

    /// For up to 8 buckets, a `u64` holds a byte-wide count of each. The difference of two running
    /// counts is exact even where bytes have carried.
    #[inline(always)]
    fn count_packed<B: Bucket>(
        &mut self,
        mut columns: Columns<'_, L>,
        lengths: &[L],
        buckets: &[B],
    ) {
        const ONE_HOT: [u64; 256] = {
            let (mut table, mut bucket) = ([0; 256], 0);
            while bucket < 8 {
                table[bucket] = 1 << (8 * bucket);
                bucket += 1;
            }
            table
        };
        let (mut running, mut sum) = ([MaybeUninit::uninit(); SHORT_STRIP_IDS + 1], 0u64);
        running[0].write(0);
        for (out, bucket) in running[1..=buckets.len()].iter_mut().zip(buckets) {
            sum = *out.write(sum.wrapping_add(ONE_HOT[bucket.index() % 256]));
        }
        // SAFETY: these entries have just been written.
        let running = unsafe { crate::output::assume_init(&running[..=buckets.len()]) };
        let (mut halves, mut end, mut before) = ([[0u32; 256]; 2], 0, 0u64);
        for (bag, length) in (0..256).zip(lengths) {
            end += length.size();
            let packed = running[end].wrapping_sub(std::mem::replace(&mut before, running[end]));
            (halves[0][bag], halves[1][bag]) = (packed as u32, (packed >> 32) as u32);
        }
        for (bucket, total) in self.totals.iter_mut().enumerate() {
            let (cells, shift) = (&halves[bucket / 4], 8 * (bucket % 4));
            *total +=
                write_row(columns.row(bucket), cells, |cell| L::of((cell >> shift) as usize & 255));
        }
    }

    #[inline(always)]
    fn count_in_table<B: Bucket>(
        &mut self,
        mut columns: Columns<'_, L>,
        lengths: &[L],
        buckets: &[B],
    ) {
        const STEP: usize = 32;
        let (mut bag_of, mut start) = ([0u8; SHORT_STRIP_IDS + 256], 0);
        for (bag, length) in lengths.iter().enumerate() {
            // Whole steps overshoot into later bags, which are written afterwards.
            bag_of[start..][..STEP].fill(bag as u8);
            if length.size() > STEP {
                bag_of[start..][..256].fill(bag as u8);
            }
            start += length.size();
        }
        let (width, size) = (lengths.len(), lengths.len() * self.totals.len());
        if self.table.len() < size {
            self.table.resize(size, 0);
        }
        let table = &mut self.table[..size];
        for (bucket, &bag) in buckets.iter().zip(&bag_of) {
            table[bucket.index() * width + usize::from(bag)] += 1;
        }
        for (bucket, (cells, total)) in table.chunks_exact(width).zip(&mut self.totals).enumerate()
        {
            *total += write_row(columns.row(bucket), cells, |cell| L::of(cell.into()));
        }
        table.fill(0);
    }

    #[inline(always)]
    fn count_bag_by_bag<B: Bucket>(
        &mut self,
        mut columns: Columns<'_, L>,
        lengths: &[L],
        mut buckets: &[B],
    ) {
        let count = self.totals.len();
        (0..count).for_each(|bucket| _ = fill(columns.row(bucket), L::ZERO));
        self.histogram.resize(count, 0);
        for (bag, length) in lengths.iter().enumerate() {
            let own;
            (own, buckets) = buckets.split_at(length.size());
            histogram(own, &mut self.histogram);
            let mut flush = |bucket: usize| {
                let found = std::mem::take(&mut self.histogram[bucket]);
                if own.len() >= count || found != 0 {
                    columns.row(bucket)[bag].write(L::of(found));
                    self.totals[bucket] += found;
                }
            };
            match own.len() < count {
                true => own.iter().for_each(|bucket| flush(bucket.index())),
                false => (0..count).for_each(flush),
            }
        }
    }
}

/// Bags per strip: few enough for its table to stay in the cache and, unless a loop per bag is the
/// faster way, for its ids to be a short strip.
#[inline(always)]
fn strip_width(buckets: usize, mean_length: usize) -> usize {
    let mut width = (256 << 10) / buckets;
    if mean_length < if buckets <= 16 { 64 } else { 192 } {
        width = width.min(SHORT_STRIP_IDS * 3 / 4 / mean_length.max(1));
    }
    (width / 16 * 16).clamp(16, 256)
}

/// The output columns of one strip, which [`Counter::count`]'s caller keeps to itself.
struct Columns<'a, L> {
    out: Disjoint<'a, L>,
    bags: usize,
    range: Range<usize>,
}

impl<L> Columns<'_, L> {
    #[inline(always)]
    fn row(&mut self, bucket: usize) -> &mut [MaybeUninit<L>] {
        let row = bucket * self.bags;
        // SAFETY: these columns are this task's, and `self` is borrowed while the row lives.
        unsafe { self.out.slice(row + self.range.start..row + self.range.end) }
    }
}

/// Writes the `count` of each cell, and returns their sum, which is small.
#[inline(always)]
fn write_row<L: Word, C: Copy>(
    row: &mut [MaybeUninit<L>],
    cells: &[C],
    count: impl Fn(C) -> L,
) -> usize {
    let mut sum = L::ZERO;
    for (out, &cell) in row.iter_mut().zip(cells) {
        sum = sum.wrapping_add(*out.write(count(cell)));
    }
    sum.size()
}

/// Adds the number of ids in each bucket to `counts`.
#[inline(always)]
pub(super) fn histogram<B: Bucket>(buckets: &[B], counts: &mut [usize]) {
    if counts.len() > 16 || buckets.len() < 16 {
        return buckets.iter().for_each(|bucket| counts[bucket.index()] += 1);
    }
    // Increments of few counters would wait for each other; packed into a `u64`, they vectorise.
    for run in buckets.chunks(240) {
        for (group, counts) in (0u64..).zip(counts.chunks_mut(8)) {
            let one_hot = |bucket: &B| {
                let shift = (8 * bucket.index() as u64).wrapping_sub(64 * group);
                if shift < 64 { 1u64 << shift } else { 0 }
            };
            let packed = run.iter().map(one_hot).fold(0, u64::wrapping_add).to_le_bytes();
            counts.iter_mut().zip(packed).for_each(|(count, found)| *count += usize::from(found));
        }
    }
}
