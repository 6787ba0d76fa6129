//! Loops over a block of segments, from its offsets. Those never decrease.

use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use fearless_simd::{Simd, SimdBase, SimdMask};

use crate::output::write_slice;
use crate::word::Word;

/// Whether so few of the segments can have members that it pays to look for those.
#[inline(always)]
pub(crate) fn are_sparse<O: Word>(offsets: &[O]) -> bool {
    span(offsets) < offsets.len() / 3
}

/// The members of all the segments.
#[inline(always)]
pub(crate) fn span<O: Word>(offsets: &[O]) -> usize {
    offsets[offsets.len() - 1].size() - offsets[0].size()
}

/// The size of every segment, if they all have the same. There is at least one.
#[inline(always)]
pub(crate) fn common_size<O: Word>(offsets: &[O]) -> Option<usize> {
    let (size, pairs) = (offsets[1].wrapping_sub(offsets[0]), offsets.iter().zip(&offsets[1..]));
    let differences = |any, (&start, &end): (&O, &O)| any | (end.wrapping_sub(start) ^ size);
    let fits = size.size().wrapping_mul(offsets.len() - 1) == span(offsets);
    (fits && pairs.fold(O::ZERO, differences) == O::ZERO).then(|| size.size())
}

/// Calls `visit` with the number of each segment that has more than `size` members, in order.
#[inline(always)]
fn for_each_longer<S: Simd, O: Word>(
    simd: S,
    offsets: &[O],
    size: usize,
    mut visit: impl FnMut(usize),
) {
    let (lanes, segments) = (O::Vector::<S>::LEN, offsets.len() - 1);
    for first in (0..segments).step_by(64) {
        let mut bits = 0u64;
        if let Some(offsets) = offsets[first..].first_chunk::<65>() {
            for at in (0..64).step_by(lanes) {
                let load = |at: usize| O::Vector::from_slice(simd, &offsets[at..at + lanes]);
                bits |= (load(at + 1) - load(at))
                    .simd_gt(O::Vector::splat(simd, O::of(size)))
                    .to_bitmask()
                    << at;
            }
        } else {
            for (at, pair) in offsets[first..].windows(2).enumerate() {
                bits |= u64::from(pair[1].wrapping_sub(pair[0]).size() > size) << at;
            }
        }
        for at in set_bits(bits) {
            visit(first + at);
        }
    }
}

/// Writes the `number` of each segment that has more than `size` members to the start of `out`, and
/// returns how many there are.
#[inline(always)]
pub(crate) fn list_longer<S: Simd, O: Word, N>(
    simd: S,
    offsets: &[O],
    size: usize,
    number: impl Fn(usize) -> N,
    out: &mut [MaybeUninit<N>],
) -> usize {
    let mut count = 0;
    for_each_longer(simd, offsets, size, |segment| {
        out[count].write(number(segment));
        count += 1;
    });
    count
}

/// A bit for each of up to 64 `items`, set where `test` holds.
#[inline(always)]
pub(crate) fn bits_where<T>(items: &[T], test: impl Fn(&T) -> bool) -> u64 {
    (0u64..).zip(items).fold(0, |bits, (i, item)| bits | u64::from(test(item)) << i)
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = NonZeroU64::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(at as usize)
    })
}

/// Writes the segments to the start of `out`, each counting up from its `first` number. It may
/// overwrite the rest of `out`.
///
/// # Safety
///
/// The offsets never decrease.
#[inline(always)]
pub(crate) unsafe fn count_up<S: Simd, O: Word, T: Word>(
    simd: S,
    offsets: &[O],
    first: impl Fn(usize) -> T + Copy,
    out: &mut [MaybeUninit<T>],
) {
    let bytes = span(offsets) * size_of::<T>();
    // SAFETY: the caller's promise.
    unsafe {
        if are_sparse(offsets) {
            for_each_longer(
                simd,
                offsets,
                0,
                #[inline(always)]
                |i| {
                    let out = &mut out[offsets[i].size() - offsets[0].size()..];
                    in_steps::<S, O, T, 2>(simd, &offsets[i..i + 2], |_| first(i), out);
                },
            );
        } else if bytes < 16 * offsets.len() {
            in_steps::<S, O, T, 1>(simd, offsets, first, out);
        } else {
            in_steps::<S, O, T, 4>(simd, offsets, first, out);
        }
    }
}

/// Segments are rounded up to whole steps of `VECTORS`, so a short one takes no branch on its size.
///
/// # Safety
///
/// As for [`count_up`].
#[inline(always)]
unsafe fn in_steps<S: Simd, O: Word, T: Word, const VECTORS: usize>(
    simd: S,
    offsets: &[O],
    first: impl Fn(usize) -> T,
    out: &mut [MaybeUninit<T>],
) {
    let (lanes, origin) = (T::Vector::<S>::LEN, offsets[0].size());
    let (ramp, stride) = (T::Vector::from_fn(simd, T::of), T::Vector::splat(simd, T::of(lanes)));
    let (ends, room) = (&offsets[1..], out.len());
    let has_room = |end: &O| end.size() - origin + VECTORS * lanes <= room;
    let roomy =
        if ends.last().is_none_or(has_room) { ends.len() } else { ends.partition_point(has_room) };
    let mut start = 0;
    for (i, end) in ends[..roomy].iter().map(|end| end.size() - origin).enumerate() {
        let mut next = ramp + T::Vector::splat(simd, first(i));
        loop {
            // SAFETY: offsets never decrease and the loop stops at `end`, so `start <= end`, and a
            // whole step after `end` is in bounds.
            let step = unsafe { out.get_unchecked_mut(start..start + VECTORS * lanes) };
            for out in step.chunks_exact_mut(lanes) {
                write_slice(out, next.as_slice());
                next += stride;
            }
            start += VECTORS * lanes;
            if start >= end {
                break;
            }
        }
        start = end;
    }
    for (i, end) in ends.iter().map(|end| end.size() - origin).enumerate().skip(roomy) {
        count_from(first(i), &mut out[start..end]);
        start = end;
    }
}

/// Fills `out` with the numbers from `next` on.
#[inline(always)]
pub(crate) fn count_from<T: Word>(mut next: T, out: &mut [MaybeUninit<T>]) {
    for out in out {
        out.write(next);
        next = next.wrapping_add(T::of(1));
    }
}
