//! The bucketized lengths: how many ids of each bag go to each bucket.
//!
//! Bags are counted a strip at a time, so that each bucket's row is written in runs.

use std::mem::MaybeUninit;

use fearless_simd::{Level, dispatch};

use super::columns::{Columns, STRIP};
use super::{Bucket, masks};
use crate::output::{assume_init, fill, write_each};
use crate::word::{Summary, Word};

/// A strip with at most this many ids, and under 256 in each bag, is counted without a loop per bag.
const SHORT_STRIP_IDS: usize = 4096;

/// One task's counting.
pub(super) struct Counter {
    level: Level,
    /// The ids counted so far in each bucket.
    pub totals: Vec<usize>,
    /// A byte per (bucket, bag of the strip), all zero between strips.
    table: Vec<u8>,
    histogram: Vec<usize>,
}

impl Counter {
    pub fn new(level: Level, buckets: usize) -> Self {
        Self { level, totals: vec![0; buckets], table: Vec::new(), histogram: Vec::new() }
    }

    /// Bags per strip: few enough for its table to stay in the cache and, unless its bags are
    /// long, for its ids to be a short strip.
    pub fn strip_width(&self, bags: usize, ids: usize) -> usize {
        let mut width = (256 << 10) / self.totals.len();
        if !self.are_long(bags, ids) {
            width = width.min(SHORT_STRIP_IDS * 3 / 4 / (ids / bags.max(1)).max(1));
        }
        (width / 16 * 16).clamp(16, STRIP)
    }

    /// Whether work for each bag and bucket costs less than more work for each id.
    fn are_long(&self, bags: usize, ids: usize) -> bool {
        match self.totals.len() {
            few @ ..=masks::MOST_BUCKETS => ids >= bags * few * 2,
            _ => ids >= bags * 192,
        }
    }

    /// Adds ids with these `buckets` to the totals alone.
    pub fn count_piece<B: Bucket>(&mut self, buckets: &[B]) {
        match B::bytes_of(buckets).filter(|_| self.totals.len() <= masks::MOST_BUCKETS) {
            Some(buckets) => self.count_by_masks::<i32>(Columns::dense(&mut [], 0), &[], buckets),
            None => buckets.iter().for_each(|bucket| self.totals[bucket.index()] += 1),
        }
    }

    /// Writes all the `columns` of a strip of bags, and takes their ids off the front of `buckets`.
    pub fn count_strip<L: Word, B: Bucket>(
        &mut self,
        columns: Columns<'_, L>,
        lengths: &[L],
        buckets: &mut &[B],
    ) {
        assert!(columns.width() == lengths.len() && lengths.len() <= STRIP);
        let (level, summary) = (self.level, dispatch!(self.level, _ => Summary::of(lengths)));
        let own;
        (own, *buckets) = buckets.split_at(summary.sum(lengths) as usize);
        let short = summary.any.size() < 256 && own.len() <= SHORT_STRIP_IDS;
        let long = !short || self.are_long(lengths.len(), own.len());
        match (self.totals.len(), B::bytes_of(own)) {
            (..=32, Some(own)) if summary.any == summary.all && summary.any.size() == 1 => {
                dispatch!(level, _ => self.count_single_ids(columns, own));
            }
            (..=masks::MOST_BUCKETS, Some(own)) if long => {
                self.count_by_masks(columns, lengths, own)
            }
            (..=8, Some(own)) => dispatch!(level, _ => self.count_packed(columns, lengths, own)),
            _ if short => dispatch!(level, _ => self.count_in_table(columns, lengths, own)),
            _ => self.count_bag_by_bag(columns, lengths, own),
        }
    }

    #[inline(never)]
    fn count_by_masks<L: Word>(&mut self, columns: Columns<'_, L>, lengths: &[L], buckets: &[u8]) {
        dispatch!(self.level, simd => masks::count(simd, columns, lengths, buckets, &mut self.totals));
    }

    #[inline(always)]
    fn count_single_ids<L: Word>(&mut self, mut columns: Columns<'_, L>, buckets: &[u8]) {
        for (bucket, total) in self.totals.iter_mut().enumerate() {
            let is_here = |found: u8| L::of((u32::from(found) == bucket as u32).into());
            *total += columns.write_row(bucket, buckets, is_here);
        }
    }

    /// For up to 8 buckets, a `u64` holds a byte-wide count of each. The difference of two running
    /// counts is exact even where bytes have carried.
    #[inline(always)]
    fn count_packed<L: Word>(
        &mut self,
        mut columns: Columns<'_, L>,
        lengths: &[L],
        buckets: &[u8],
    ) {
        let (mut running, mut sum) = ([MaybeUninit::uninit(); SHORT_STRIP_IDS + 1], 0u64);
        running[0].write(0);
        for (out, &bucket) in running[1..=buckets.len()].iter_mut().zip(buckets) {
            sum = *out.write(sum.wrapping_add(ONE_HOT[usize::from(bucket)]));
        }
        // SAFETY: these entries have just been written.
        let running = unsafe { assume_init(&running[..=buckets.len()]) };
        let (mut cells, mut end) = ([MaybeUninit::uninit(); STRIP + 1], 0);
        cells[0].write(0);
        for (out, length) in cells[1..=lengths.len()].iter_mut().zip(lengths) {
            end += length.size();
            out.write(running[end]);
        }
        // SAFETY: as above.
        let at_ends = unsafe { assume_init(&cells[..=lengths.len()]) };
        let mut halves = [MaybeUninit::uninit(); STRIP];
        for (half, totals) in self.totals.chunks_mut(4).enumerate() {
            let packed =
                |(before, after): (&u64, &u64)| (after.wrapping_sub(*before) >> (32 * half)) as u32;
            let cells = write_each(&mut halves, at_ends.iter().zip(&at_ends[1..]), packed);
            for (byte, total) in totals.iter_mut().enumerate() {
                let count = |cell: u32| L::of((cell >> (8 * byte)) as usize & 255);
                *total += columns.write_row(4 * half + byte, cells, count);
            }
        }
    }

    #[inline(always)]
    fn count_in_table<L: Word, B: Bucket>(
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
                bag_of[start + STEP..][..2 * STEP].fill(bag as u8);
            }
            if length.size() > 3 * STEP {
                bag_of[start..][..256].fill(bag as u8);
            }
            start += length.size();
        }
        let (width, size) = (lengths.len(), lengths.len() * self.totals.len());
        if self.table.len() < size {
            self.table.resize(size, 0);
        }
        let (table, mut cells) =
            (&mut self.table[..size], [MaybeUninit::uninit(); SHORT_STRIP_IDS]);
        let highest = buckets.iter().fold(B::of(0), |highest, &bucket| highest.max(bucket));
        assert!(highest.index() < self.totals.len());
        let cell = |(&bucket, &bag): (&B, &u8)| bucket.into() * width as u32 + u32::from(bag);
        let cells = write_each(&mut cells, buckets.iter().zip(&bag_of), cell);
        // Neighbours often share a cell, and would wait for each other. Distant ids seldom do.
        const WAYS: usize = 4;
        let part = cells.len() / WAYS;
        for i in 0..part {
            for way in 0..WAYS {
                // SAFETY: the index is below `WAYS * part`, and each bucket and bag is in the table.
                unsafe {
                    *table.get_unchecked_mut(*cells.get_unchecked(i + way * part) as usize) += 1
                };
            }
        }
        cells[WAYS * part..].iter().for_each(|&cell| table[cell as usize] += 1);
        for (bucket, (cells, total)) in table.chunks_exact(width).zip(&mut self.totals).enumerate()
        {
            columns.prefetch_row(bucket + 2);
            *total += columns.write_row(bucket, cells, |cell| L::of(cell.into()));
        }
        table.fill(0);
    }

    fn count_bag_by_bag<L: Word, B: Bucket>(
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
            own.iter().for_each(|bucket| self.histogram[bucket.index()] += 1);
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

/// A 1 in the byte of each of the first 8 buckets.
const ONE_HOT: [u64; 256] = {
    let (mut table, mut bucket) = ([0; 256], 0);
    while bucket < 8 {
        table[bucket] = 1 << (8 * bucket);
        bucket += 1;
    }
    table
};
