//! Writing the dense form.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, dispatch, u8x16, u8x32};
use serrate_core::with_ints;

use super::{Fill, Levels};
use crate::output::write_slice;
use crate::rows::copy_with_slack;
use crate::word::Word;

/// Bags whose dense form has at most this many bytes are written without a branch on their length.
const MASKED: usize = 512;

/// From index `MASKED - n` on, this has `n` set bytes and then clear ones.
static MASK: [u8; 2 * MASKED + 32] = {
    let (mut mask, mut i) = ([0; 2 * MASKED + 32], 0);
    while i < MASKED {
        mask[i] = 0xff;
        i += 1;
    }
    mask
};

pub(super) struct Padder<'a> {
    pub level: Level,
    pub levels: &'a Levels<'a>,
    pub values: &'a [u8],
    pub fill: &'a Fill,
}

impl Padder<'_> {
    /// Writes `len` bytes of the dense form of `bags`, from byte `skip` of it on, to the start of
    /// `out`. Padding follows the last bag. It may overwrite the rest of `out`.
    pub fn write(
        &self,
        level: usize,
        bags: Range<usize>,
        skip: usize,
        len: usize,
        out: &mut [MaybeUninit<u8>],
    ) {
        let (size, depth, mut done) = (self.levels.bytes[level], self.levels.depth(), 0);
        if level == depth {
            let rows = self.values[bags.start * size..bags.end * size].get(skip..).unwrap_or(&[]);
            done = rows.len().min(len);
            write_slice(&mut out[..done], &rows[..done]);
        } else {
            let (mut bag, mut skip) = (bags.start + skip / size, skip % size);
            while done < len && bag < bags.end {
                let whole = ((len - done) / size).min(bags.end - bag);
                if level + 1 == depth && skip == 0 && whole > 0 {
                    self.write_innermost(bag..bag + whole, &mut out[done..]);
                    (bag, done) = (bag + whole, done + whole * size);
                } else {
                    let (members, part) = (self.levels.members(level, bag), size - skip);
                    self.write(level + 1, members, skip, part.min(len - done), &mut out[done..]);
                    (bag, done, skip) = (bag + 1, done + part.min(len - done), 0);
                }
            }
        }
        self.fill.write(&mut out[done..], len - done);
    }

    fn write_innermost(&self, bags: Range<usize>, out: &mut [MaybeUninit<u8>]) {
        let level = self.levels.depth() - 1;
        let offsets = self.levels.offsets[level].ints().slice(bags.start..bags.end + 1);
        let (size, row_bytes) = (self.levels.bytes[level], self.levels.row_bytes());
        with_ints!(offsets, offsets => dispatch!(self.level, simd => {
            let blended = match (size, self.fill.vector::<16>()) {
                (0..=16, Some(fill)) => {
                    let fill = u8x16::from_slice(simd, &fill);
                    blend_bags(simd, offsets, self.values, row_bytes, size, fill, out)
                }
                (..=MASKED, Some(fill)) => {
                    let fill = u8x32::from_fn(simd, |i| fill[i % 16]);
                    blend_bags(simd, offsets, self.values, row_bytes, size, fill, out)
                }
                _ => 0,
            };
            for (bag, bounds) in offsets.windows(2).enumerate().skip(blended) {
                let (start, end) = (bounds[0].size() * row_bytes, bounds[1].size() * row_bytes);
                let (out, len) = (&mut out[bag * size..], size.min(end - start));
                copy_with_slack::<128>(out, &self.values[start..], len);
                self.fill.write(&mut out[len..], size - len);
            }
        }));
    }
}

/// Writes each bag as whole vectors, with the fill in place of whatever follows its values.
///
/// Stops at the first bag for which that would leave `values` or `out`; returns how many it wrote.
#[inline(always)]
fn blend_bags<S: Simd, O: Word, V: fearless_simd::SimdInt<S, Element = u8>>(
    simd: S,
    offsets: &[O],
    values: &[u8],
    row_bytes: usize,
    size: usize,
    fill: V,
    out: &mut [MaybeUninit<u8>],
) -> usize {
    assert!(size <= MASKED && V::LEN <= 32);
    let reach = if V::LEN == 16 { 16 } else { size.next_multiple_of(V::LEN) };
    let (Some(last_start), Some(last_place)) =
        (values.len().checked_sub(reach), out.len().checked_sub(reach))
    else {
        return 0;
    };
    let bags = (offsets.len() - 1).min(last_place / size + 1);
    for (bag, (start, end)) in offsets[..bags].iter().zip(&offsets[1..]).enumerate() {
        let (start, end) = (start.size() * row_bytes, end.size() * row_bytes);
        if start > last_start {
            return bag;
        }
        let kept = size.min(end.wrapping_sub(start));
        for at in (0..reach).step_by(V::LEN) {
            // SAFETY: `at + V::LEN <= reach`. `start <= last_start` and `bag * size <= last_place`
            // leave `reach` bytes in `values` and `out`. `kept <= MASKED`, and `reach <= MASKED`.
            let (values, mask, out) = unsafe {
                (
                    values.get_unchecked(start + at..start + at + V::LEN),
                    MASK.get_unchecked(MASKED - kept + at..MASKED - kept + at + V::LEN),
                    out.get_unchecked_mut(bag * size + at..bag * size + at + V::LEN),
                )
            };
            let (values, mask) = (V::from_slice(simd, values), V::from_slice(simd, mask));
            write_slice(out, (((values ^ fill) & mask) ^ fill).as_slice());
        }
    }
    bags
}
