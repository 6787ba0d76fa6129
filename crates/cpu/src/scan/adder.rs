//! Summing one chunk of a segment, for each element type.

use std::ops::{Add, Range};

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdFloatElement, f32x8, f64x8};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use serrate_core::scan::{Float, SUM_LANES, SegmentSumCall};
use serrate_core::{Element, Result};

use crate::word::{Summary, Word};

pub(super) trait Adder: Sync {
    type Value: Element;
    type Partial: Add<Output = Self::Partial> + Copy + Default + Send;

    /// Sums `chunk`: a range of at most [`SUM_CHUNK`](serrate_core::scan::SUM_CHUNK) values.
    fn chunk<S: Simd>(&self, simd: S, chunk: Range<usize>) -> Self::Partial;

    fn finish(&self, segment: usize, sum: Self::Partial) -> Result<Self::Value>;
}

pub(super) struct Integers<'a, 'call, T>(pub SegmentSumCall<'call>, pub &'a [T]);

impl<T: Word> Adder for Integers<'_, '_, T> {
    type Value = T;
    type Partial = i128;

    #[inline(always)]
    fn chunk<S: Simd>(&self, _simd: S, chunk: Range<usize>) -> i128 {
        let values = &self.1[chunk];
        match values {
            &[only] => Into::<i64>::into(only).into(),
            // For a short segment, one reduction beats the summary's two.
            _ if T::BITS == 32 && values.len() < 256 => {
                values.iter().map(|&value| Into::<i64>::into(value)).sum::<i64>().into()
            }
            _ => Summary::of(values).sum(values),
        }
    }

    #[inline(always)]
    fn finish(&self, segment: usize, sum: i128) -> Result<T> {
        match T::wrap(sum as i64) {
            wrapped if i128::from(Into::<i64>::into(wrapped)) == sum => Ok(wrapped),
            _ => self.0.check_sum(segment, sum).map(T::wrap),
        }
    }
}

/// A float that loads eight at a time, as its wide type.
pub(super) trait Load: Float<Wide: SimdFloatElement> {
    type Vector<S: Simd>: SimdFloat<S, Element = Self::Wide>;

    fn load<S: Simd>(simd: S, values: &[Self; 8]) -> Self::Vector<S>;
}

macro_rules! load {
    ($float:ty, $vector:ident, $widen:expr) => {
        impl Load for $float {
            type Vector<S: Simd> = $vector<S>;

            #[inline(always)]
            fn load<S: Simd>(simd: S, values: &[Self; 8]) -> $vector<S> {
                $vector::load_array(simd, $widen(*values))
            }
        }
    };
}
load!(f32, f32x8, std::convert::identity);
load!(f64, f64x8, std::convert::identity);
load!(bf16, f32x8, |values: [bf16; 8]| values
    .map(|v| f32::from_bits(u32::from(v.to_bits()) << 16)));
load!(f16, f32x8, |values: [f16; 8]| {
    let mut wide = [0.0; 8];
    values.convert_to_f32_slice(&mut wide);
    wide
});

pub(super) struct Floats<'a, T>(pub &'a [T]);

impl<T: Load> Floats<'_, T> {
    /// The next 8 values from `start`, with +0 for those from `end` on. No lane's sum is ever -0,
    /// so adding those changes nothing.
    #[inline(always)]
    fn load_until<S: Simd>(&self, simd: S, start: usize, end: usize) -> T::Vector<S> {
        let (start, mut padded) = (start.min(end), [T::default(); 8]);
        let values = match self.0[start..].first_chunk() {
            Some(values) => values,
            None => {
                padded[..end - start].copy_from_slice(&self.0[start..end]);
                &padded
            }
        };
        let lanes = T::Vector::from_fn(simd, |lane| (lane as u8).into());
        let count = T::Vector::splat(simd, ((end - start).min(8) as u8).into());
        lanes.simd_lt(count).select(T::load(simd, values), T::Vector::splat(simd, 0u8.into()))
    }
}

impl<T: Load> Adder for Floats<'_, T> {
    type Value = T;
    type Partial = T::Wide;

    #[inline(always)]
    fn chunk<S: Simd>(&self, simd: S, chunk: Range<usize>) -> T::Wide {
        if chunk.len() == 1 {
            return T::Wide::default() + self.0[chunk.start].widen();
        }
        let mut lanes = [T::Vector::splat(simd, 0u8.into()); SUM_LANES / 8];
        let mut sums = if chunk.len() <= 8 {
            lanes[0] + self.load_until(simd, chunk.start, chunk.end)
        } else {
            let (rounds, tail) = self.0[chunk.clone()].as_chunks::<SUM_LANES>();
            for round in rounds {
                for (lanes, values) in lanes.iter_mut().zip(round.as_chunks().0) {
                    *lanes += T::load(simd, values);
                }
            }
            for (i, lanes) in lanes.iter_mut().enumerate() {
                *lanes += self.load_until(simd, chunk.end - tail.len() + 8 * i, chunk.end);
            }
            (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
        };
        sums += sums.rotate_elements_left::<4>();
        sums += sums.rotate_elements_left::<2>();
        sums.as_slice()[0] + sums.as_slice()[1]
    }

    #[inline(always)]
    fn finish(&self, _segment: usize, sum: T::Wide) -> Result<T> {
        Ok(T::narrow(sum))
    }
}
