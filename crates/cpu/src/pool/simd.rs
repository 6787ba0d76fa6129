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
    /// The greatest code in the first this many bytes of one vector is stored.
    Reduce(usize),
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
                dispatch!(level, simd => choose::<_, u8x32<_>>(simd, nest, [u8::MIN, u8::MAX]))
            }
            CodeType::I8 => {
                dispatch!(level, simd => choose::<_, i8x32<_>>(simd, nest, [i8::MIN, i8::MAX]))
            }
            CodeType::I32 => {
                dispatch!(level, simd => choose::<_, i32x8<_>>(simd, nest, [i32::MIN, i32::MAX]))
            }
        }
    }
}

/// A vector of codes.
trait Codes<S: Simd>: SimdBase<S, ByteVector = u8x32<S>> {}

impl<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>> Codes<S> for V {}

/// Chooses a loop. The commonest numbers of taps have their own, which hold the taps in registers;
/// any other number is read from memory once for several vectors.
///
/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn choose<S: Simd, V: Codes<S>>(simd: S, nest: &Nest, [least, greatest]: [V::Element; 2]) {
    let taps = nest.taps;
    let len = match nest.finish {
        Finish::Keep(len) | Finish::Reduce(len) => len,
        Finish::Pick(_) => VECTOR,
    };
    // A minimum with this turns the lanes past a short run into the least code.
    let kept = u8x32::from_fn(simd, |lane| lane as u8).simd_lt(len.min(VECTOR) as u8);
    let (high, low) = (V::splat(simd, greatest), V::splat(simd, least));
    let ceiling = V::from_bytes(kept.select(high.to_bytes(), low.to_bytes()));

    // SAFETY: the caller's promise, passed on with the same taps.
    unsafe {
        match nest.finish {
            Finish::Keep(_) => match taps.len() {
                2 => keep::<S, V, 1>(nest, &hold::<2>(taps), len, ceiling),
                3 => keep::<S, V, 1>(nest, &hold::<3>(taps), len, ceiling),
                4 => keep::<S, V, 1>(nest, &hold::<4>(taps), len, ceiling),
                5 => keep::<S, V, 1>(nest, &hold::<5>(taps), len, ceiling),
                7 => keep::<S, V, 1>(nest, &hold::<7>(taps), len, ceiling),
                9 => keep::<S, V, 1>(nest, &hold::<9>(taps), len, ceiling),
                _ => match len.div_ceil(VECTOR) {
                    1 => keep::<S, V, 1>(nest, taps, len, ceiling),
                    2 | 5 | 6 | 9 | 10 => keep::<S, V, 2>(nest, taps, len, ceiling),
                    _ => keep::<S, V, 4>(nest, taps, len, ceiling),
                },
            },
            Finish::Pick(positions) => {
                let positions = u8x16::simd_from(simd, positions);
                match taps.len() {
                    2 => pick::<S, V>(nest, &hold::<2>(taps), positions),
                    3 => pick::<S, V>(nest, &hold::<3>(taps), positions),
                    4 => pick::<S, V>(nest, &hold::<4>(taps), positions),
                    _ => pick::<S, V>(nest, taps, positions),
                }
            }
            Finish::Reduce(_) => reduce::<S, V>(nest, ceiling),
        }
    }
}

/// A copy of `N` taps, which stores through the target cannot be thought to change.
#[inline(always)]
fn hold<const N: usize>(taps: &[usize]) -> [usize; N] {
    taps.try_into().expect("there are N taps")
}

/// Evaluates `body` at each point of a nest, in order.
macro_rules! for_points {
    ($nest:expr, |$from:ident, $to:ident| $body:expr) => {{
        let Nest { source, target, loops: [outer, inner], .. } = *$nest;
        for i in 0..outer.count {
            let mut $from = source.wrapping_add(i * outer.from);
            let mut $to = target.wrapping_add(i * outer.to);
            for _ in 0..inner.count {
                $body;
                ($from, $to) = ($from.wrapping_add(inner.from), $to.wrapping_add(inner.to));
            }
        }
    }};
}

/// Stores `len` bytes of maxima at each point, `N` vectors at a time. The last vectors of a run
/// end with it, and so may overlap others.
///
/// # Safety
///
/// As for [`run`], and `taps` are those of `nest`.
#[inline(always)]
unsafe fn keep<S: Simd, V: Codes<S>, const N: usize>(
    nest: &Nest,
    taps: &[usize],
    len: usize,
    ceiling: V,
) {
    let (simd, last) = (ceiling.token(), len.saturating_sub(VECTOR));
    for_points!(nest, |from, to| {
        let mut next = 0;
        loop {
            let mut places = [0; N];
            for place in &mut places {
                *place = next.min(last);
                next += VECTOR;
            }
            // SAFETY: each place is of a vector within the run, or of all of a short one.
            unsafe {
                let best = maxima::<S, V, N>(simd, from, places, taps);
                for i in 0..N {
                    let bytes = best[i].min(ceiling).to_bytes();
                    to.add(places[i]).cast::<[u8; VECTOR]>().write(bytes.into());
                }
            }
            if next >= len {
                break;
            }
        }
    });
}

/// Stores the chosen bytes of one vector of maxima at each point.
///
/// # Safety
///
/// As for [`run`], and `taps` are those of `nest`.
#[inline(always)]
unsafe fn pick<S: Simd, V: Codes<S>>(nest: &Nest, taps: &[usize], positions: u8x16<S>) {
    for_points!(nest, |from, to| {
        // SAFETY: this is a point of the nest.
        unsafe {
            let [best] = maxima::<S, V, 1>(positions.token(), from, [0], taps);
            let (low, high) = best.to_bytes().split();
            let picked = low.concat_swizzle_dyn(high, positions);
            to.cast::<[u8; VECTOR / 2]>().write(picked.into());
        }
    });
}

/// Stores the greatest code of one vector of maxima at each point.
///
/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn reduce<S: Simd, V: Codes<S>>(nest: &Nest, ceiling: V) {
    let taps = nest.taps;
    for_points!(nest, |from, to| {
        // SAFETY: this is a point of the nest.
        unsafe {
            let [best] = maxima::<S, V, 1>(ceiling.token(), from, [0], taps);
            to.cast::<V::Element>().write_unaligned(best.min(ceiling).reduce_max());
        }
    });
}

/// For each of `places` after `base`, the maximum of the vectors at `taps` bytes from there.
///
/// # Safety
///
/// Those vectors are readable.
#[inline(always)]
unsafe fn maxima<S: Simd, V: Codes<S>, const N: usize>(
    simd: S,
    base: *const u8,
    places: [usize; N],
    taps: &[usize],
) -> [V; N] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut best = [load::<S, V>(simd, base.add(places[0]).add(taps[0])); N];
        for i in 1..N {
            best[i] = load(simd, base.add(places[i]).add(taps[0]));
        }
        for &tap in &taps[1..] {
            for i in 0..N {
                best[i] = best[i].max(load::<S, V>(simd, base.add(places[i]).add(tap)));
            }
        }
        best
    }
}

/// # Safety
///
/// A vector is readable at `at`.
#[inline(always)]
unsafe fn load<S: Simd, V: Codes<S>>(simd: S, at: *const u8) -> V {
    // SAFETY: the caller's promise; a byte array needs no alignment.
    V::from_bytes(u8x32::simd_from(simd, unsafe { at.cast::<[u8; VECTOR]>().read() }))
}
