//! The source of random cases, for property tests and fuzzers alike.

use std::ops::RangeInclusive;

use serrate_core::DType;

use crate::tensor::DTYPES;
use crate::{Arg, Case, Tensor};

/// Seeded randomness. A fuzzer's bytes, if any, decide the first draws.
pub struct Dice<'a> {
    script: &'a [u8],
    rng: fastrand::Rng,
    /// Roughly the most elements that a case should have.
    pub scale: usize,
}

impl<'a> Dice<'a> {
    /// Dice that depend only on `seed`.
    pub fn seeded(seed: u64, scale: usize) -> Self {
        let (script, rng) = (&[][..], fastrand::Rng::with_seed(seed));
        Self { script, rng, scale }
    }

    /// Dice that follow `script` while it lasts.
    pub fn scripted(script: &'a [u8], scale: usize) -> Self {
        Self { script, ..Self::seeded(script.len() as u64, scale) }
    }

    /// A number in `range`, uniformly.
    pub fn int(&mut self, range: RangeInclusive<i64>) -> i64 {
        let span = range.end().abs_diff(*range.start());
        let needed = (u64::BITS - span.leading_zeros()).div_ceil(8) as usize;
        let Some(bytes) = self.script.split_off(..needed).filter(|bytes| !bytes.is_empty()) else {
            return self.rng.i64(range);
        };
        let drawn = bytes.iter().fold(0u128, |all, &byte| all << 8 | u128::from(byte));
        range.start().wrapping_add((drawn % (u128::from(span) + 1)) as i64)
    }

    /// A number in `0..end`, uniformly; 0 if `end` is 0.
    pub fn below(&mut self, end: usize) -> usize {
        self.int(0..=end.saturating_sub(1) as i64) as usize
    }

    /// True once in `n` times.
    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == 0
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// `make`'s result once in `n` times.
    pub fn maybe<T>(&mut self, n: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(n).then(|| make(self))
    }

    /// A size up to `max`: of any magnitude, and often next to a power of two, where tiles end.
    pub fn size(&mut self, max: usize) -> usize {
        let power = 1 << self.below(max.max(1).ilog2() as usize + 1);
        match self.below(4) {
            0 => power + self.below(3) - 1,
            1 => self.below(2 * power),
            _ => self.below(max + 1),
        }
        .min(max)
    }

    /// `i32` or `i64`.
    pub fn index_type(&mut self) -> DType {
        self.pick(&DType::INTEGERS)
    }

    /// The lengths of `bags` bags with about `total` values: equal, sparse, short or skewed.
    pub fn lengths(&mut self, bags: usize, total: usize) -> Vec<i64> {
        let mean = total / bags.max(1);
        let (shape, giant) = (self.below(6), self.below(bags));
        let length = |bag| match shape {
            0 => mean,
            1 => usize::from(self.one_in(8)) * self.below(16 * mean + 2),
            2 if bag == giant => total,
            2 | 3 => self.below(3),
            4 => 1,
            _ => self.below(2 * mean + 2),
        };
        (0..bags).map(length).map(|length| length as i64).collect()
    }

    /// `0..n` in random order.
    pub fn permutation(&mut self, n: usize) -> Vec<i64> {
        let mut order: Vec<_> = (0..n as i64).collect();
        self.rng.shuffle(&mut order);
        order
    }

    /// A tensor of `shape`, of any type and any bits: something to move.
    pub fn payload(&mut self, shape: &[usize]) -> Tensor {
        let dtype = self.pick(&DTYPES);
        let bits = (0..shape.iter().product()).map(|_: usize| self.rng.i64(..));
        Tensor::ints(dtype, bits).reshape(shape)
    }

    /// `count` rows of payload, usually one element wide.
    pub fn rows(&mut self, count: usize) -> Tensor {
        match self.maybe(3, |dice| dice.pick(&[1, 2, 3, 4, 8, 17])) {
            None => self.payload(&[count]),
            Some(width) => self.payload(&[count, width]),
        }
    }

    /// A tensor of `shape` and `dtype` with small, finite values: something to add.
    pub fn numbers(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let values = (0..shape.iter().product()).map(|_: usize| self.rng.f64() * 20.0 - 10.0);
        Tensor::floats(dtype, values).reshape(shape)
    }

    /// Makes an ordinary mistake in one of `names`, the integer tensors or sizes of `case`.
    pub fn spoil(&mut self, case: &mut Case, names: &[&str]) {
        let name = self.pick(names);
        if let Some((_, arg)) = case.args.iter_mut().find(|(key, _)| key == name) {
            self.spoil_arg(arg);
        }
    }

    fn spoil_arg(&mut self, arg: &mut Arg) {
        match arg {
            Arg::Int(number) => *number += self.pick(&[-1, 1]),
            Arg::List(items) if !items.is_empty() => {
                let at = self.below(items.len());
                self.spoil_arg(&mut items[at]);
            }
            Arg::Tensor(tensor) if !tensor.is_empty() => {
                let (mut values, at) = (tensor.to_ints(), self.below(tensor.len()));
                let (old, max) = (values[at], i64::MAX >> (64 - 8 * tensor.dtype.size()));
                values[at] =
                    self.pick(&[-1, 0, old.wrapping_add(1), old.wrapping_sub(1), max, !max]);
                *tensor = Tensor::ints(tensor.dtype, values).reshape(tensor.shape.clone());
            }
            _ => {}
        }
    }
}
