//! The inner loops of a sweep: the only pooling code compiled per code type and SIMD level.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x32, i32x8, u8x16, u8x32};
use serrate_core::pool::CodeType;

use super::sweep::{Loop, VECTOR};

/// What becomes of the maxima at one point of the nest.
#[derive(Clone, Copy)]
pub(super) enum Finish {
    /// This many bytes are stored, made up to a vector with the least code.
    Keep(usize),
    /// The bytes at these positions of one vector are stored.
    Pick([u8; VECTOR / 2]),
}

/// Two nested loops over raw memory.
pub(super) struct Nest<'a> {
    pub source: *const u8,
    pub target: *mut u8,
    pub loops: [Loop; 2],
    pub taps: &'a [usize],
    pub finish: Finish,
}

/// Runs `nest`.
///
/// # Safety
///
/// There is at least one tap. At each point of the nest, `target` is writable for what `finish`
/// stores, and `source` is readable at each tap for as much, and for a vector at least.
pub(super) unsafe fn run(level: Level, code: CodeType, nest: &Nest) {
    // SAFETY: the caller's promise, passed on.
    unsafe {
        match code {
            CodeType::U8 => {
                dispatch!(level, simd => by_taps::<_, u8x32<_>>(simd, nest, u8::MIN, u8::MAX))
            }
            CodeType::I8 => {
                dispatch!(level, simd => by_taps::<_, i8x32<_>>(simd, nest, i8::MIN, i8::MAX))
            }
            CodeType::I32 => {
                dispatch!(level, simd => by_taps::<_, i32x8<_>>(simd, nest, i32::MIN, i32::MAX))
            }
        }
    }
}

/// Stands for any number of taps, where a constant would give their number.
const ANY: usize = 0;

/// Chooses a loop that holds its taps in registers, if there is one for their number.
///
/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn by_taps<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>>(
    simd: S,
    nest: &Nest,
    least: V::Element,
    greatest: V::Element,
) {
    // SAFETY: the caller's promise, passed on; each constant is the number of taps.
    unsafe {
        match nest.finish {
            Finish::Keep(len) => {
                let lanes = u8x32::from_fn(simd, |lane| lane as u8);
                let kept = lanes.simd_lt(len.min(VECTOR) as u8);
                let [high, low] = [V::splat(simd, greatest), V::splat(simd, least)];
                let ceiling = V::from_bytes(kept.select(high.to_bytes(), low.to_bytes()));
                match nest.taps.len() {
                    1 => keep::<S, V, 1>(simd, nest, len, ceiling),
                    2 => keep::<S, V, 2>(simd, nest, len, ceiling),
                    3 => keep::<S, V, 3>(simd, nest, len, ceiling),
                    4 => keep::<S, V, 4>(simd, nest, len, ceiling),
                    5 => keep::<S, V, 5>(simd, nest, len, ceiling),
                    6 => keep::<S, V, 6>(simd, nest, len, ceiling),
                    7 => keep::<S, V, 7>(simd, nest, len, ceiling),
                    9 => keep::<S, V, 9>(simd, nest, len, ceiling),
                    _ => keep::<S, V, ANY>(simd, nest, len, ceiling),
                }
            }
            Finish::Pick(positions) => {
                let positions = u8x16::simd_from(simd, positions);
                match nest.taps.len() {
                    1 => pick::<S, V, 1>(simd, nest, positions),
                    2 => pick::<S, V, 2>(simd, nest, positions),
                    3 => pick::<S, V, 3>(simd, nest, positions),
                    4 => pick::<S, V, 4>(simd, nest, positions),
                    _ => pick::<S, V, ANY>(simd, nest, positions),
                }
            }
        }
    }
}

/// Stores `len` bytes of maxima at each point. The last vector of a run overlaps the one before.
///
/// # Safety
///
/// As for [`run`], and `N` is the number of taps or [`ANY`].
#[inline(always)]
unsafe fn keep<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>, const N: usize>(
    simd: S,
    nest: &Nest,
    len: usize,
    ceiling: V,
) {
    let Nest { source, target, loops: [outer, inner], taps, .. } = *nest;
    let held = hold::<N>(taps);
    let taps = if N == ANY { taps } else { &held };
    let last = len.saturating_sub(VECTOR);
    let mut i = 0;
    while i < outer.count {
        let mut from = source.wrapping_add(i * outer.from);
        let mut to = target.wrapping_add(i * outer.to);
        let mut left = inner.count;
        while left > 0 {
            let mut next = 0;
            loop {
                let at = if next < last { next } else { last };
                // SAFETY: the vector at `at` lies within the run, or is all of a short one.
                unsafe {
                    let best = maximum::<S, V>(simd, from.add(at), taps).min(ceiling);
                    to.add(at).cast::<[u8; VECTOR]>().write(best.to_bytes().into());
                }
                next += VECTOR;
                if next >= len {
                    break;
                }
            }
            (from, to) = (from.wrapping_add(inner.from), to.wrapping_add(inner.to));
            left -= 1;
        }
        i += 1;
    }
}

/// Stores the chosen bytes of one vector of maxima at each point.
///
/// # Safety
///
/// As for [`run`], and `N` is the number of taps or [`ANY`].
#[inline(always)]
unsafe fn pick<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>, const N: usize>(
    simd: S,
    nest: &Nest,
    positions: u8x16<S>,
) {
    let Nest { source, target, loops: [outer, inner], taps, .. } = *nest;
    let held = hold::<N>(taps);
    let taps = if N == ANY { taps } else { &held };
    let mut i = 0;
    while i < outer.count {
        let mut from = source.wrapping_add(i * outer.from);
        let mut to = target.wrapping_add(i * outer.to);
        let mut left = inner.count;
        while left > 0 {
            // SAFETY: this is a point of the nest.
            unsafe {
                let (low, high) = maximum::<S, V>(simd, from, taps).to_bytes().split();
                let picked = low.concat_swizzle_dyn(high, positions);
                to.cast::<[u8; VECTOR / 2]>().write(picked.into());
            }
            (from, to) = (from.wrapping_add(inner.from), to.wrapping_add(inner.to));
            left -= 1;
        }
        i += 1;
    }
}

/// A copy of the first taps, which stores through the target cannot be thought to change.
#[inline(always)]
fn hold<const N: usize>(taps: &[usize]) -> [usize; N] {
    *taps.first_chunk().expect("N is at most the number of taps")
}

/// The maximum of the vectors at `taps` bytes from `base`.
///
/// # Safety
///
/// Those vectors are readable.
#[inline(always)]
unsafe fn maximum<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>>(
    simd: S,
    base: *const u8,
    taps: &[usize],
) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        let mut best = load::<S, V>(simd, base.add(taps[0]));
        let mut tap = 1;
        while tap < taps.len() {
            best = best.max(load::<S, V>(simd, base.add(taps[tap])));
            tap += 1;
        }
        best
    }
}

/// # Safety
///
/// A vector is readable at `at`.
#[inline(always)]
unsafe fn load<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>>(simd: S, at: *const u8) -> V {
    // SAFETY: the caller's promise; a byte array needs no alignment.
    V::from_bytes(u8x32::simd_from(simd, unsafe { at.cast::<[u8; VECTOR]>().read() }))
}
