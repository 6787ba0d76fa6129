//! Counting long bags in few buckets, from a bit per id for each bucket.
//!
//! The ids of a bucket before any point are a running total plus the bits of one word. So a bag
//! costs the same whatever its length, and takes no branch.

use std::mem::MaybeUninit;

use fearless_simd::{Simd, SimdBase, SimdMask, u8x64};

use super::columns::{Columns, STRIP};
use crate::output::assume_init;
use crate::word::Word;

/// With more buckets, a pass for each is slower than incrementing counters.
pub(super) const MOST_BUCKETS: usize = 16;

/// Ids per pass, which stay in the first-level cache for the next bucket.
const CHUNK: usize = 8192;

/// Adds the ids of each bucket to `totals`, and writes the columns of the bags with `lengths`.
///
/// `buckets` may go on past the last bag.
#[inline(always)]
pub(super) fn count<S: Simd, L: Word>(
    simd: S,
    mut columns: Columns<'_, L>,
    lengths: &[L],
    buckets: &[u8],
    totals: &mut [usize],
) {
    // For each bucket, its ids in the bag that has not ended yet.
    let mut open = [0usize; MOST_BUCKETS];
    let (mut ends, mut bag, mut end) = ([0u16; STRIP], 0, 0);
    let mut words = [MaybeUninit::uninit(); CHUNK / 64 + 1];
    for start in (0..buckets.len().max(1)).step_by(CHUNK) {
        let (chunk, first) = (&buckets[start..buckets.len().min(start + CHUNK)], bag);
        while bag < lengths.len() && end + lengths[bag].size() <= start + chunk.len() {
            end += lengths[bag].size();
            ends[bag] = (end - start) as u16;
            bag += 1;
        }
        let (whole, tail) = chunk.as_chunks::<64>();
        let mut padded = [u8::MAX; 64];
        padded[..tail.len()].copy_from_slice(tail);
        for (bucket, (total, open)) in totals.iter_mut().zip(&mut open).enumerate() {
            let (wanted, mut seen) = (u8x64::splat(simd, bucket as u8), 0);
            for (word, ids) in words.iter_mut().zip(whole) {
                word.write(next_word(wanted, ids, &mut seen));
            }
            words[whole.len()].write(next_word(wanted, &padded, &mut seen));
            // SAFETY: these have just been written.
            let words = unsafe { assume_init(&words[..=whole.len()]) };
            let mut before = open.wrapping_neg();
            for (out, &end) in columns.row(bucket)[first..bag].iter_mut().zip(&ends[first..bag]) {
                let (bits, earlier) = words[usize::from(end / 64)];
                let upto = earlier + (bits & !(u64::MAX << (end % 64))).count_ones() as usize;
                out.write(L::of(upto.wrapping_sub(std::mem::replace(&mut before, upto))));
            }
            (*total, *open) = (*total + seen, seen.wrapping_sub(before));
        }
    }
}

/// Which of `buckets` are `wanted`, and how many were `seen` before them.
#[inline(always)]
fn next_word<S: Simd>(wanted: u8x64<S>, buckets: &[u8; 64], seen: &mut usize) -> (u64, usize) {
    let bits = u8x64::load_array_ref(wanted.simd, buckets).simd_eq(wanted).to_bitmask();
    (bits, std::mem::replace(seen, *seen + bits.count_ones() as usize))
}
