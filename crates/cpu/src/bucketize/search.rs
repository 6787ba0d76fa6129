//! Finding many keys among sorted cuts, without a branch on any of them.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, i32x16};

use super::TILE;
use crate::output::{assume_init, fill, write_each, write_slice};
use crate::word::Word;

/// Up to this many buckets, comparing with every cut in SIMD is faster than bisecting.
pub(super) const LINEAR_BUCKETS: usize = 64;

/// For each key, the last `j` below `cuts.len() - 1` with `cuts[j] <= key`.
///
/// A key outside the cuts gets any such `j`.
pub(super) fn search<'a, I: Word>(
    level: Level,
    cuts: &[u64],
    keys: &[I],
    out: &'a mut [MaybeUninit<u32>; TILE],
) -> &'a [u32] {
    let (buckets, end) = (cuts.len() - 1, cuts[cuts.len() - 1]);
    if buckets <= LINEAR_BUCKETS && i32::try_from(end).is_ok() {
        let mut narrow = [MaybeUninit::uninit(); TILE];
        let padded = keys.len().next_multiple_of(32);
        fill(&mut narrow[padded.saturating_sub(32)..][..32], 0);
        dispatch!(level, simd => {
            write_each(&mut narrow, keys.iter(), |key| key.bits() as i32);
            // SAFETY: the keys, and the last 32 entries, have just been written.
            count_cuts(simd, &cuts[1..buckets], unsafe { assume_init(&narrow[..padded]) }, out);
        });
    } else {
        bisect(&cuts[..buckets], keys, out);
    }
    // SAFETY: both searches write an entry for each key.
    unsafe { assume_init(&out[..keys.len()]) }
}

#[inline(always)]
fn count_cuts<S: Simd>(simd: S, cuts: &[u64], keys: &[i32], out: &mut [MaybeUninit<u32>; TILE]) {
    for (keys, out) in keys.as_chunks::<32>().0.iter().zip(out.as_chunks_mut::<32>().0) {
        let keys = [i32x16::from_slice(simd, &keys[..16]), i32x16::from_slice(simd, &keys[16..])];
        let [low, high] = cuts_up_to(simd, cuts, keys);
        write_slice(&mut out[..16], bytemuck::cast_slice(low.as_slice()));
        write_slice(&mut out[16..], bytemuck::cast_slice(high.as_slice()));
    }
}

/// How many of `cuts`, which have 31 bits, are at or below each key.
#[inline(always)]
pub(super) fn cuts_up_to<S: Simd>(simd: S, cuts: &[u64], keys: [i32x16<S>; 2]) -> [i32x16<S>; 2] {
    let [mut low, mut high] = [i32x16::splat(simd, cuts.len() as i32); 2];
    for &cut in cuts {
        // A true comparison is -1, so this takes away the cuts above each key.
        let cut = i32x16::splat(simd, cut as i32);
        low += cut.simd_gt(keys[0]).to_vector();
        high += cut.simd_gt(keys[1]).to_vector();
    }
    [low, high]
}

/// Bisects for several keys at once, so that their loads overlap.
#[inline(never)]
fn bisect<I: Word>(starts: &[u64], keys: &[I], out: &mut [MaybeUninit<u32>; TILE]) {
    const GROUP: usize = 8;
    for (keys, out) in keys.chunks(GROUP).zip(out.as_chunks_mut::<GROUP>().0) {
        let keys: [u64; GROUP] = std::array::from_fn(|i| keys.get(i).map_or(0, |key| key.bits()));
        let (mut found, mut size) = ([0; GROUP], starts.len());
        while size > 1 {
            let half = size / 2;
            for (found, &key) in found.iter_mut().zip(&keys) {
                // SAFETY: `found + size <= starts.len()` holds throughout, and `half < size`.
                let start = unsafe { *starts.get_unchecked(*found + half) };
                *found = select_unpredictable(start <= key, *found + half, *found);
            }
            size -= half;
        }
        write_slice(out, &found.map(|bucket| bucket as u32));
    }
}
