//! One strip's part of the bucketized lengths.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::output::Disjoint;
use crate::word::Word;

/// The most bags in a strip.
pub(super) const STRIP: usize = 256;

/// The columns of one strip, in an array of `[buckets, bags]`.
pub(super) struct Columns<'a, L> {
    out: Disjoint<'a, L>,
    bags: usize,
    range: Range<usize>,
}

impl<'a, L: Word> Columns<'a, L> {
    /// # Safety
    ///
    /// Nothing else uses these columns while the result lives.
    pub unsafe fn new(out: Disjoint<'a, L>, bags: usize, range: Range<usize>) -> Self {
        Self { out, bags, range }
    }

    /// All the columns of an array with `bags` of them.
    pub fn dense(out: &'a mut [MaybeUninit<L>], bags: usize) -> Self {
        Self { out: Disjoint::new(out), bags, range: 0..bags }
    }

    pub fn width(&self) -> usize {
        self.range.len()
    }

    #[inline(always)]
    pub fn row(&mut self, bucket: usize) -> &mut [MaybeUninit<L>] {
        let row = bucket * self.bags;
        // SAFETY: these columns are ours alone, and `self` is borrowed while the row lives.
        unsafe { self.out.slice(row + self.range.start..row + self.range.end) }
    }

    /// The processor follows too few streams to fetch many rows by itself. This one need not exist.
    #[inline(always)]
    pub fn prefetch_row(&self, bucket: usize) {
        for column in self.range.clone().step_by(64 / size_of::<L>()) {
            self.out.prefetch(bucket * self.bags + column);
        }
    }

    /// Writes the `count` of each cell, and returns their sum, which is small.
    #[inline(always)]
    pub fn write_row<C: Copy>(
        &mut self,
        bucket: usize,
        cells: &[C],
        count: impl Fn(C) -> L,
    ) -> usize {
        let (row, mut sum) = (self.row(bucket), L::ZERO);
        for (out, &cell) in row.iter_mut().zip(cells) {
            sum = sum.wrapping_add(*out.write(count(cell)));
        }
        sum.size()
    }
}
