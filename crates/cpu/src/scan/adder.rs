//! Summing segments, and chunks of them, for each element type.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch};
use serrate_core::scan::{Float, SUM_CHUNK, SUM_LANES, SegmentSumCall};
use serrate_core::{Element, Result};

use super::rounds::{Load, cut, for_each_round, for_each_short};
use crate::bags::BLOCK;
use crate::output::{assume_init, write_each, write_slice};
use crate::word::{Word, wide_sum};

pub(super) trait Adder: Sync {
    type Value: Element;
    type Partial: Add<Output = Self::Partial> + Copy + Default + Send;

    /// Sums `chunk`: a range of at most [`SUM_CHUNK`] values.
    fn chunk<S: Simd>(&self, simd: S, chunk: Range<usize>) -> Self::Partial;

    fn finish(&self, segment: usize, sum: Self::Partial) -> Result<Self::Value>;

    /// Writes the sums of segments that each have one of `values`.
    fn singles(&self, values: Range<usize>, sums: &mut [MaybeUninit<Self::Value>]);

    /// Writes the sum of the first round of each segment between `bounds`, or else returns false.
    /// There are at most [`BLOCK`], and a whole round of values follows the start of each.
    fn first_rounds<S: Simd>(
        &self,
        simd: S,
        bounds: &[i64],
        sums: &mut [MaybeUninit<Self::Value>],
    ) -> bool;
}

pub(super) struct Integers<'a, 'call, T>(pub SegmentSumCall<'call>, pub &'a [T]);

/// A wrapping sum in lanes, and the bits that any of its terms has.
struct Lanes<S: Simd, T: Word> {
    sums: T::Vector<S>,
    any: T::Vector<S>,
}

impl<S: Simd, T: Word> Lanes<S, T> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { sums: T::Vector::splat(simd, T::ZERO), any: T::Vector::splat(simd, T::ZERO) }
    }

    #[inline(always)]
    fn add(&mut self, simd: S, round: &[T; SUM_LANES], count: Option<usize>) {
        let mut own = Self::new(simd);
        for (i, values) in round.chunks_exact(T::Vector::<S>::LEN).enumerate() {
            let values = T::Vector::from_slice(simd, values);
            (own.sums, own.any) = (own.sums + cut(simd, values, i, count), own.any | values);
        }
        (self.sums, self.any) = (self.sums + own.sums, self.any | own.any);
    }

    /// Whether the terms are so small that no chunk of them overflows.
    #[inline(always)]
    fn are_exact(&self, simd: S) -> bool {
        let large = T::wrap(-1 << (T::BITS - 1 - SUM_CHUNK.ilog2() as usize));
        (self.any & T::Vector::splat(simd, large))
            .simd_eq(T::Vector::splat(simd, T::ZERO))
            .all_true()
    }
}

impl<T: Word> Adder for Integers<'_, '_, T> {
    type Value = T;
    type Partial = i128;

    #[inline(always)]
    fn chunk<S: Simd>(&self, simd: S, chunk: Range<usize>) -> i128 {
        let mut lanes = Lanes::<S, T>::new(simd);
        for_each_round(
            self.1,
            chunk.clone(),
            #[inline(always)]
            |round, count| lanes.add(simd, round, count),
        );
        match lanes.are_exact(simd) {
            true => Into::<i64>::into(lanes.sums.reduce_sum()).into(),
            false => exact_sum(simd.level(), &self.1[chunk]),
        }
    }

    #[inline(always)]
    fn finish(&self, segment: usize, sum: i128) -> Result<T> {
        match T::wrap(sum as i64) {
            wrapped if i128::from(Into::<i64>::into(wrapped)) == sum => Ok(wrapped),
            _ => self.0.check_sum(segment, sum).map(T::wrap),
        }
    }

    #[inline(always)]
    fn singles(&self, values: Range<usize>, sums: &mut [MaybeUninit<T>]) {
        write_slice(sums, &self.1[values]);
    }

    #[inline(always)]
    fn first_rounds<S: Simd>(&self, simd: S, bounds: &[i64], sums: &mut [MaybeUninit<T>]) -> bool {
        let mut lanes = Lanes::<S, T>::new(simd);
        for_each_short(
            self.1,
            bounds,
            sums,
            #[inline(always)]
            |round, count| {
                lanes.sums = T::Vector::splat(simd, T::ZERO);
                lanes.add(simd, round, Some(count));
                lanes.sums.reduce_sum()
            },
        );
        lanes.are_exact(simd)
    }
}

#[inline(never)]
fn exact_sum<T: Word>(level: Level, values: &[T]) -> i128 {
    dispatch!(level, _ => wide_sum(values))
}

pub(super) struct Floats<'a, T>(pub &'a [T]);

/// Folds the lanes of a round by halves, down to four.
#[inline(always)]
fn to_four<S: Simd, T: Load>(lanes: [T::Vector<S>; 4]) -> [T::Wide; 4] {
    let eight = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    let four = eight + eight.rotate_elements_left::<4>();
    let four = four.as_slice();
    [four[0], four[1], four[2], four[3]]
}

#[inline(always)]
fn to_one<W: Float>([a, b, c, d]: [W; 4]) -> W {
    (a + c) + (b + d)
}

impl<T: Load> Adder for Floats<'_, T> {
    type Value = T;
    type Partial = T::Wide;

    #[inline(always)]
    fn chunk<S: Simd>(&self, simd: S, chunk: Range<usize>) -> T::Wide {
        let mut lanes = [T::Vector::splat(simd, 0u8.into()); 4];
        for_each_round(
            self.0,
            chunk,
            #[inline(always)]
            |round, count| {
                for (lanes, values) in lanes.iter_mut().zip(T::load(simd, round, count)) {
                    *lanes += values;
                }
            },
        );
        to_one(to_four::<S, T>(lanes))
    }

    #[inline(always)]
    fn finish(&self, _segment: usize, sum: T::Wide) -> Result<T> {
        Ok(T::narrow(sum))
    }

    #[inline(always)]
    fn singles(&self, values: Range<usize>, sums: &mut [MaybeUninit<T>]) {
        let sum = |value: &T| T::narrow(T::Wide::default() + value.widen());
        write_each(sums, self.0[values].iter(), sum);
    }

    /// The last folds are a pass of their own, across segments: in one, each waits for the last.
    #[inline(always)]
    fn first_rounds<S: Simd>(&self, simd: S, bounds: &[i64], sums: &mut [MaybeUninit<T>]) -> bool {
        let mut fours = [MaybeUninit::uninit(); BLOCK];
        let fours = &mut fours[..bounds.len() - 1];
        for_each_short(
            self.0,
            bounds,
            fours,
            #[inline(always)]
            |round, count| to_four::<S, T>(T::load(simd, round, Some(count))),
        );
        // SAFETY: there is one for each segment, and those have just been written.
        let fours = unsafe { assume_init(fours) };
        write_each(sums, fours.iter(), |&four| T::narrow(T::Wide::default() + to_one(four)));
        true
    }
}
