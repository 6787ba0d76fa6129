//! The arithmetic that kernels need on `i32` and `i64` alike.

use fearless_simd::{Simd, SimdInt, SimdIntElement, i32x8, i64x4};
use serrate_core::Integer;

/// An [`Integer`], with the operations that keep a loop at the integer's own width.
pub(crate) trait Word: Integer + SimdIntElement {
    const ZERO: Self;

    /// 32 bytes of them.
    type Vector<S: Simd>: SimdInt<S, Element = Self>;

    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    fn wrapping_mul(self, other: Self) -> Self;

    /// Whether `self < other`, both read as unsigned.
    fn below(self, other: Self) -> bool;

    /// Shifts right, reading `self` as unsigned.
    fn shift_down(self, bits: u32) -> Self;

    #[inline(always)]
    fn of(size: usize) -> Self {
        Self::wrap(size as i64)
    }

    #[inline(always)]
    fn size(self) -> usize {
        self.bits() as usize
    }
}

macro_rules! word {
    ($word:ty, $vector:ident) => {
        impl Word for $word {
            const ZERO: Self = 0;
            type Vector<S: Simd> = $vector<S>;

            word!(@forward $word: wrapping_add wrapping_sub wrapping_mul);

            #[inline(always)]
            fn below(self, other: Self) -> bool {
                self.cast_unsigned() < other.cast_unsigned()
            }

            #[inline(always)]
            fn shift_down(self, bits: u32) -> Self {
                (self.cast_unsigned() >> bits).cast_signed()
            }
        }
    };
    (@forward $word:ty: $($method:ident)*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            <$word>::$method(self, other)
        }
    )*};
}
word!(i32, i32x8);
word!(i64, i64x4);

/// What one vectorised pass learns about some integers.
#[derive(Clone, Copy)]
pub(crate) struct Summary<T> {
    /// Their sum, which is exact unless it is out of range.
    pub wrapped_sum: T,
    /// The bits that any of them has: negative if one is, and else at least their maximum.
    pub any: T,
    /// The bits that all of them have: equal to `any` only if they are all equal.
    pub all: T,
}

impl<T: Word> Summary<T> {
    #[inline(always)]
    pub fn of(values: &[T]) -> Self {
        let (mut wrapped_sum, mut any, mut all) = (T::ZERO, T::ZERO, !T::ZERO);
        for &value in values {
            (wrapped_sum, any, all) = (wrapped_sum.wrapping_add(value), any | value, all & value);
        }
        Self { wrapped_sum, any, all }
    }

    /// The exact sum of the `values` summarised, of which there are fewer than 2^31.
    #[inline(always)]
    pub fn sum(self, values: &[T]) -> i128 {
        if (u128::from(self.any.bits()) * values.len() as u128) >> (T::BITS - 1) == 0 {
            return self.wrapped_sum.into().into();
        }
        wide_sum(values)
    }
}

/// The exact sum of `values`, of which there are fewer than 2^31.
#[inline(always)]
pub(crate) fn wide_sum<T: Word>(values: &[T]) -> i128 {
    let (mut high, mut low) = (0i64, 0i64);
    for &value in values {
        let value: i64 = value.into();
        (high, low) = (high + (value >> 32), low + (value & 0xffff_ffff));
    }
    (i128::from(high) << 32) + i128::from(low)
}
