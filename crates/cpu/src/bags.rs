//! Checking lengths, and finding where bags start without an offset for each.

use fearless_simd::dispatch;
use serrate_core::{Error, Result};

use crate::Cpu;
use crate::word::{Summary, Word};

/// Bags per entry of a [`BagIndex`].
pub(crate) const BLOCK: usize = 256;

/// Checked lengths, with the start of every [`BLOCK`]th bag.
pub(crate) struct BagIndex<'a, L> {
    pub lengths: &'a [L],
    /// One more than there are blocks.
    starts: Vec<usize>,
    /// The length of every bag, if they all have the same.
    pub common_length: Option<usize>,
}

impl<'a, L: Word> BagIndex<'a, L> {
    /// `None` if a length is negative, or their sum is past any array's size.
    pub fn new(cpu: &Cpu, lengths: &'a [L]) -> Option<Self> {
        let mut starts = vec![0; lengths.len().div_ceil(BLOCK) + 1];
        // Reading alone is about twice as fast as moving.
        let blocks = cpu.chunk_len(starts.len() - 1, BLOCK * size_of::<L>() / 2);
        let chunks = lengths.chunks(blocks * BLOCK).zip(starts[1..].chunks_mut(blocks));
        let bits =
            cpu.map(chunks, |(lengths, sums)| dispatch!(cpu.level, _ => sum_blocks(lengths, sums)));
        let (any, all) = bits.iter().fold((L::ZERO, !L::ZERO), |a, b| (a.0 | b.0, a.1 & b.1));

        let mut total = 0usize;
        for start in &mut starts {
            total = total.saturating_add(*start);
            *start = total;
        }
        let common_length = (any == all).then(|| any.size());
        (any >= L::ZERO && isize::try_from(total).is_ok()).then_some(Self {
            lengths,
            starts,
            common_length,
        })
    }

    /// The sum of the lengths.
    pub fn total(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Where each block starts, and the last one ends.
    pub fn block_starts(&self) -> &[usize] {
        &self.starts
    }

    /// Where each of `bags` starts. They are in order, and at most the number of bags.
    pub fn starts_of(&self, cpu: &Cpu, bags: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut starts: Vec<_> = bags.collect();
        dispatch!(cpu.level, _ => self.replace_by_starts(&mut starts));
        starts
    }

    #[inline(always)]
    fn replace_by_starts(&self, bags: &mut [usize]) {
        let (mut from, mut start) = (0, 0);
        for bag in bags {
            if *bag / BLOCK != from / BLOCK {
                (from, start) = (*bag / BLOCK * BLOCK, self.starts[*bag / BLOCK]);
            }
            start += self.lengths[from..*bag].iter().map(|length| length.size()).sum::<usize>();
            from = std::mem::replace(bag, start);
        }
    }
}

/// Sums each block, and returns the bits that any length has and that all have.
#[inline(always)]
fn sum_blocks<L: Word>(lengths: &[L], sums: &mut [usize]) -> (L, L) {
    let (mut any, mut all) = (L::ZERO, !L::ZERO);
    for (block, sum) in lengths.chunks(BLOCK).zip(sums) {
        let summary = Summary::of(block);
        *sum = usize::try_from(summary.sum(block)).unwrap_or(usize::MAX);
        (any, all) = (any | summary.any, all & summary.all);
    }
    (any, all)
}

/// The error from a plain `check` of input that a kernel has found to be wrong.
#[cold]
pub(crate) fn explain(check: Result<()>) -> Error {
    check.err().unwrap_or_else(|| {
        let requirement = "not change while an operator reads it";
        Error::new(serrate_core::Constraint::Consistent, "an input", "changing", requirement)
    })
}
