//! Writing the jagged form.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use serrate_core::pad::MAX_LEVELS;
use serrate_core::with_ints;

use super::{Fill, Levels};
use crate::output::write_slice;
use crate::range::bag_at;
use crate::rows::{copy_with_slack, prefetch};
use crate::word::Word;

/// How many bags ahead the dense rows are fetched, when bags lie far apart.
const AHEAD: usize = 8;

/// Fills `out` with the rows from number `first_row` on.
pub(super) fn unpad(
    level: Level,
    levels: &Levels<'_>,
    dense: &[u8],
    first_row: usize,
    out: &mut [MaybeUninit<u8>],
) {
    let rows = first_row..first_row + out.len() / levels.row_bytes();
    let mut windows = std::array::from_fn(|_| rows.clone());
    for level in (0..levels.depth()).rev() {
        let (offsets, Range { start, end }) = (levels.offsets[level].ints(), &windows[level + 1]);
        let bags = bag_at(offsets, *start)..bag_at(offsets, end.saturating_sub(1)) + 1;
        windows[level] = bags.start..bags.end.min(levels.bags(level));
    }
    let mut task = Unpadder { level, levels, dense, windows, out, written: 0 };
    if !dense.is_empty() {
        task.visit(0, 0..levels.bags(0), 0);
    }
    task.zero_up_to(rows.end);
}

struct Unpadder<'a> {
    level: Level,
    levels: &'a Levels<'a>,
    dense: &'a [u8],
    /// The bags of each level that may hold the task's rows, and then those rows.
    windows: [Range<usize>; MAX_LEVELS + 1],
    out: &'a mut [MaybeUninit<u8>],
    /// The bytes of `out` that are final.
    written: usize,
}

impl Unpadder<'_> {
    /// Copies the task's rows from `bags`, whose dense form starts at byte `place`.
    fn visit(&mut self, level: usize, bags: Range<usize>, place: usize) {
        let (size, window) = (self.levels.bytes[level], self.windows[level].clone());
        let (mut bag, end) = (bags.start.max(window.start), bags.end.min(window.end));
        while bag < end {
            let dense_start = place + (bag - bags.start) * size;
            // All but the first and last bags of a window lie wholly inside the task's rows.
            let inner_end = end.min(window.end - 1);
            if level == self.levels.depth() {
                self.zero_up_to(bag);
                let rows = &self.dense[dense_start..][..(end - bag) * size];
                write_slice(&mut self.out[self.written..][..rows.len()], rows);
                (self.written, bag) = (self.written + rows.len(), end);
            } else if level + 1 == self.levels.depth()
                && (window.start + 1..inner_end).contains(&bag)
            {
                self.copy_innermost(bag..inner_end, dense_start);
                bag = inner_end;
            } else {
                self.visit(level + 1, self.levels.members(level, bag), dense_start);
                bag += 1;
            }
        }
    }

    /// Zeroes the rows before `row` that nothing was copied to.
    fn zero_up_to(&mut self, row: usize) {
        let end = (row - self.windows[MAX_LEVELS].start) * self.levels.row_bytes();
        if end > self.written {
            Fill::ZERO.write(&mut self.out[self.written..], end - self.written);
            self.written = end;
        }
    }

    fn copy_innermost(&mut self, bags: Range<usize>, place: usize) {
        let level = self.levels.depth() - 1;
        let offsets = self.levels.offsets[level].ints().slice(bags.start..bags.end + 1);
        self.zero_up_to(offsets.get(0) as usize);
        let (size, row_bytes) = (self.levels.bytes[level], self.levels.row_bytes());
        let (dense, out) = (&self.dense[place..], &mut self.out[self.written..]);
        let bytes = (offsets.get(bags.len()) - offsets.get(0)) as usize * row_bytes;
        with_ints!(offsets, offsets => dispatch!(self.level, _ => match bytes / bags.len() {
            0..=8 if size <= 16 => copy_bags::<_, 16>(offsets, dense, row_bytes, size, out),
            0..=32 => copy_bags::<_, 64>(offsets, dense, row_bytes, size, out),
            _ => copy_bags::<_, 128>(offsets, dense, row_bytes, size, out),
        }));
        self.written += bytes;
    }
}

/// Writes bags that lie `size` bytes apart in `dense` back to back, with zeros for what they lack.
#[inline(always)]
fn copy_bags<O: Word, const STEP: usize>(
    offsets: &[O],
    dense: &[u8],
    row_bytes: usize,
    size: usize,
    mut out: &mut [MaybeUninit<u8>],
) {
    for (bag, (start, end)) in offsets.iter().zip(&offsets[1..]).enumerate() {
        if STEP > 16 {
            (0..STEP / 64).for_each(|line| prefetch(dense, (bag + AHEAD) * size + 64 * line));
        }
        let len = end.wrapping_sub(*start).size() * row_bytes;
        copy_with_slack::<STEP>(out, &dense[bag * size..], len.min(size));
        if len > size {
            Fill::ZERO.write(&mut out[size..], len - size);
        }
        out = &mut out[len..];
    }
}
