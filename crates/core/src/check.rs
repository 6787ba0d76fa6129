//! The checks that operators share, and so the wording of their errors.
//!
//! Checks of one value come first; a device backend calls them on the value its kernel recorded.
//! Checks of whole arrays are plain loops. A tuned kernel only notices that something is wrong,
//! and calls these to say what.

use crate::{Array, Constraint, DType, Error, Ints, Memory, Result};

/// `value` as a size.
#[inline]
pub fn non_negative(argument: &'static str, value: i64) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| Error::new(Constraint::NonNegative, argument, value, "not be negative"))
}

/// `value` as an index below `end`.
#[inline]
pub fn index(argument: &'static str, value: i64, end: usize) -> Result<usize> {
    let requirement = || format!("be in 0..{end}");
    usize::try_from(value)
        .ok()
        .filter(|&index| index < end)
        .ok_or_else(|| Error::new(Constraint::InRange, argument, value, requirement()))
}

/// `value` is at least the entry before it.
#[inline]
pub fn not_below(argument: &'static str, value: i64, previous: i64) -> Result<()> {
    if value < previous {
        let requirement = format!("be at least {previous}, the entry before it");
        return Err(Error::new(Constraint::NonDecreasing, argument, value, requirement));
    }
    Ok(())
}

/// `value` is `expected`, which is `what`.
#[inline]
pub fn equal(argument: &'static str, value: i128, expected: i128, what: &str) -> Result<()> {
    if value != expected {
        let requirement = format!("be {expected}, {what}");
        return Err(Error::new(Constraint::Consistent, argument, value, requirement));
    }
    Ok(())
}

/// `value`, a result computed for `argument`, fits `dtype`: `i32` or `i64`.
#[inline]
pub fn fits(argument: &'static str, value: i128, dtype: DType) -> Result<i64> {
    i64::try_from(value)
        .ok()
        .filter(|&value| dtype != DType::I32 || i32::try_from(value).is_ok())
        .ok_or_else(|| Error::new(Constraint::Overflow, argument, value, format!("fit in {dtype}")))
}

/// An array of `len` entries has `expected`, for the given `reason`.
#[inline]
pub fn count(argument: &'static str, len: usize, expected: usize, reason: &str) -> Result<()> {
    if len != expected {
        let requirement = format!("have {expected}, {reason}");
        return Err(Error::new(Constraint::Count, argument, len, requirement));
    }
    Ok(())
}

/// An array of `len` entries has a multiple of `factor`, which is `what`.
#[inline]
pub fn count_multiple(argument: &'static str, len: usize, factor: usize, what: &str) -> Result<()> {
    if !len.is_multiple_of(factor) {
        let requirement = format!("have a multiple of {factor}, {what}");
        return Err(Error::new(Constraint::Count, argument, len, requirement));
    }
    Ok(())
}

/// An array's `sum` is `expected`, which is `what`.
#[inline]
pub fn sum_is(argument: &'static str, sum: i128, expected: usize, what: &str) -> Result<()> {
    if sum != expected as i128 {
        let requirement = format!("sum to {expected}, {what}");
        return Err(Error::new(Constraint::Sum, argument, sum, requirement));
    }
    Ok(())
}

/// An array's `sum` is at most `limit`, which is `what`.
#[inline]
pub fn sum_within(argument: &'static str, sum: i128, limit: usize, what: &str) -> Result<()> {
    if sum > limit as i128 {
        let requirement = format!("sum to at most {limit}, {what}");
        return Err(Error::new(Constraint::Sum, argument, sum, requirement));
    }
    Ok(())
}

/// `dtype` is one of `allowed`.
#[inline]
pub fn dtype(argument: &'static str, dtype: DType, allowed: &[DType]) -> Result<()> {
    if !allowed.contains(&dtype) {
        let names: Vec<_> = allowed.iter().map(DType::to_string).collect();
        let requirement = format!("have type {}", names.join(" or "));
        return Err(Error::new(Constraint::DType, argument, dtype, requirement));
    }
    Ok(())
}

/// `array` holds `i32` or `i64`.
pub fn integers<M: Memory>(argument: &'static str, array: Array<'_, M>) -> Result<()> {
    dtype(argument, array.dtype(), &DType::INTEGERS)
}

/// The product of an output's dimensions, the element size among them, as a number of bytes.
#[inline]
pub fn size(argument: &'static str, factors: &[usize]) -> Result<usize> {
    let product = (factors.iter()).fold(1i128, |all, &one| all.saturating_mul(one as i128));
    isize::try_from(product)
        .map(isize::cast_unsigned)
        .map_err(|_| Error::allocation(argument, product))
}

/// The sum of `lengths`, none of which is negative.
pub fn lengths(argument: &'static str, lengths: Ints<'_>) -> Result<i128> {
    lengths.iter().enumerate().try_fold(0, |sum, (i, length)| {
        Ok(sum + non_negative(argument, length).map_err(|error| error.at(i))? as i128)
    })
}

/// `offsets` start at zero or above and never decrease.
pub fn offsets(argument: &'static str, offsets: Ints<'_>) -> Result<()> {
    if crate::with_ints!(offsets, all => all.is_sorted() && all.first().is_none_or(|&first| first >= 0))
    {
        return Ok(());
    }
    offsets.iter().enumerate().try_for_each(|(i, offset)| {
        match i {
            0 => non_negative(argument, offset).map(drop),
            _ => not_below(argument, offset, offsets.get(i - 1)),
        }
        .map_err(|error| error.at(i))
    })
}

/// `offsets` are valid, and end within `limit`.
pub fn offsets_within(argument: &'static str, offsets: Ints<'_>, limit: usize) -> Result<()> {
    self::offsets(argument, offsets)?;
    offsets.len().checked_sub(1).map_or(Ok(()), |last| {
        index(argument, offsets.get(last), limit.saturating_add(1))
            .map(drop)
            .map_err(|error| error.at(last))
    })
}

/// All of `indices` are in `0..end`.
pub fn indices(argument: &'static str, indices: Ints<'_>, end: usize) -> Result<()> {
    indices.iter().enumerate().try_for_each(|(i, value)| {
        index(argument, value, end).map(drop).map_err(|error| error.at(i))
    })
}

/// Reads the version of a stored format, which must be `KNOWN`.
pub(crate) fn format_version<'de, D: serde::Deserializer<'de>, const KNOWN: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    let version: u32 = serde::Deserialize::deserialize(deserializer)?;
    equal("version", version.into(), KNOWN.into(), "which this release reads")
        .map_err(serde::de::Error::custom)?;
    Ok(version)
}
