//! Reading a segment a round of [`SUM_LANES`] values at a time, without a branch on what is left.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat, SimdFloatElement, SimdInt, f32x8, f64x8};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use serrate_core::Element;
use serrate_core::scan::{Float, SUM_LANES};

use crate::word::Word;

/// Calls `add(round, count)` on the rounds of `values[chunk]`. The last has only `count` values of
/// the chunk, which may be none.
#[inline(always)]
pub(super) fn for_each_round<T: Element>(
    values: &[T],
    chunk: Range<usize>,
    mut add: impl FnMut(&[T; SUM_LANES], Option<usize>),
) {
    let (rounds, tail) = values[chunk.clone()].as_chunks::<SUM_LANES>();
    for round in rounds {
        add(round, None);
    }
    let mut spare = MaybeUninit::uninit();
    let last = values[chunk.end - tail.len()..].first_chunk();
    add(last.unwrap_or_else(|| pad(tail, &mut spare)), Some(tail.len()));
}

#[cold]
fn pad<'o, T: Element>(
    values: &[T],
    out: &'o mut MaybeUninit<[T; SUM_LANES]>,
) -> &'o [T; SUM_LANES] {
    let round = out.write([T::zeroed(); SUM_LANES]);
    round[..values.len()].copy_from_slice(values);
    round
}

/// For each segment between `bounds`, writes `sum(round, count)` of the round at its start.
#[inline(always)]
pub(super) fn for_each_short<T, U>(
    values: &[T],
    bounds: &[i64],
    out: &mut [MaybeUninit<U>],
    mut sum: impl FnMut(&[T; SUM_LANES], usize) -> U,
) {
    for (out, (start, end)) in out.iter_mut().zip(bounds.iter().zip(&bounds[1..])) {
        let round = values[start.size()..].first_chunk().expect("a round follows each start");
        out.write(sum(round, (end - start).size().min(SUM_LANES)));
    }
}

/// Vector number `i` of a round, with zeros from value `count` of the round on. A float's +0
/// changes no sum but -0, and a segment's sum starts from +0 anyway.
#[inline(always)]
pub(super) fn cut<S: Simd, V: SimdInt<S>>(simd: S, values: V, i: usize, count: Option<usize>) -> V {
    const HALF: usize = SUM_LANES * size_of::<f64>();
    static ONES_THEN_ZEROS: [[u8; HALF]; 2] = [[u8::MAX; HALF], [0; HALF]];

    let Some(count) = count else { return values };
    let (size, bytes) = (size_of::<V::Element>(), V::Bytes::LEN);
    let mask = &ONES_THEN_ZEROS.as_flattened()[HALF - count * size + i * bytes..][..bytes];
    values & V::from_bytes(V::Bytes::from_slice(simd, mask))
}

/// A float that loads a round at a time, as its wide type.
pub(super) trait Load: Float<Wide: SimdFloatElement> {
    type Vector<S: Simd>: SimdFloat<S, Element = Self::Wide>;

    #[inline(always)]
    fn widen_round(round: &[Self; SUM_LANES]) -> [Self::Wide; SUM_LANES] {
        let mut wide = [Self::Wide::default(); SUM_LANES];
        for (wide, value) in wide.iter_mut().zip(round) {
            *wide = value.widen();
        }
        wide
    }

    /// The round in vectors, [`cut`] to `count` values.
    #[inline(always)]
    fn load<S: Simd>(
        simd: S,
        round: &[Self; SUM_LANES],
        count: Option<usize>,
    ) -> [Self::Vector<S>; 4] {
        let (wide, mut vectors) =
            (Self::widen_round(round), [Self::Vector::splat(simd, 0u8.into()); 4]);
        for (i, vector) in vectors.iter_mut().enumerate() {
            let bits = Self::Vector::from_slice(simd, &wide[8 * i..][..8]).to_bits();
            *vector = Self::Vector::from_bits(cut(simd, bits, i, count));
        }
        vectors
    }
}

impl Load for f32 {
    type Vector<S: Simd> = f32x8<S>;
}

impl Load for f64 {
    type Vector<S: Simd> = f64x8<S>;
}

impl Load for bf16 {
    type Vector<S: Simd> = f32x8<S>;
}

impl Load for f16 {
    type Vector<S: Simd> = f32x8<S>;

    /// `half` converts slices with the processor's own instructions, but single values one call each.
    #[inline(always)]
    fn widen_round(round: &[Self; SUM_LANES]) -> [f32; SUM_LANES] {
        let mut wide = [0.0; SUM_LANES];
        round.convert_to_f32_slice(&mut wide);
        wide
    }
}
