//! Division by a number that is known ahead of time.

use std::num::NonZeroU64;

/// Divides by a fixed number with one multiplication and two shifts.
///
/// This is Granlund and Montgomery's round-up method. With `t` the high half of `magic * n`, the
/// quotient is `(t + ((n - t) >> pre_shift)) >> post_shift`. SIMD and device kernels apply the
/// same formula to the same constants.
///
/// ```
/// let seven = serrate_core::Divisor::new(7).unwrap();
/// assert_eq!(seven.div_rem(u64::MAX), (u64::MAX / 7, u64::MAX % 7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Divisor {
    value: u64,
    magic: u64,
    pre_shift: u8,
    post_shift: u8,
}

impl Divisor {
    /// Division by one.
    pub const ONE: Self = Self { value: 1, magic: 1, pre_shift: 0, post_shift: 0 };

    /// Prepares division by `value`; `None` for zero.
    #[inline]
    pub fn new(value: u64) -> Option<Self> {
        let log = u64::BITS - (NonZeroU64::new(value)?.get() - 1).leading_zeros();
        let excess = (1u128 << log) - u128::from(value);
        let magic = match excess {
            0 => 1,
            _ => ((excess << 64) / u128::from(value)) as u64 + 1,
        };
        Some(Self {
            value,
            magic,
            pre_shift: log.min(1) as u8,
            post_shift: log.saturating_sub(1) as u8,
        })
    }

    /// The number divided by.
    #[inline(always)]
    pub fn get(self) -> u64 {
        self.value
    }

    /// The multiplier for 64-bit numerators.
    #[inline(always)]
    pub fn magic(self) -> u64 {
        self.magic
    }

    /// The multiplier for 32-bit numerators, if the divisor has 32 bits too.
    #[inline(always)]
    pub fn magic32(self) -> u32 {
        ((self.magic - 1) >> 32) as u32 + 1
    }

    /// The first shift: 1, or 0 when dividing by one.
    #[inline(always)]
    pub fn pre_shift(self) -> u32 {
        self.pre_shift.into()
    }

    /// The second shift.
    #[inline(always)]
    pub fn post_shift(self) -> u32 {
        self.post_shift.into()
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn div_rem(self, n: u64) -> (u64, u64) {
        let high = ((u128::from(self.magic) * u128::from(n)) >> 64) as u64;
        let quotient = (high + ((n - high) >> self.pre_shift)) >> self.post_shift;
        (quotient, n - quotient * self.value)
    }

    /// The quotient and the remainder, if the divisor has 32 bits. Loops over this vectorise.
    #[inline(always)]
    pub fn div_rem32(self, n: u32) -> (u32, u32) {
        let high = ((u64::from(self.magic32()) * u64::from(n)) >> 32) as u32;
        let quotient = (high + ((n - high) >> self.pre_shift)) >> self.post_shift;
        (quotient, n - quotient * self.value as u32)
    }
}
