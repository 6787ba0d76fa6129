//! The arguments of the scan kernels, and their constraints.

use std::ops::Range;

use crate::{Array, Constraint, DType, Error, Host, Memory, Result, Rows, check};

/// Which of the `n + 1` running sums of `n` values a cumulative sum returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cumsum {
    /// All of them, from zero to the total: lengths become offsets.
    Complete,
    /// All but the leading zero.
    Inclusive,
    /// All but the total.
    Exclusive,
}

impl Cumsum {
    /// The sums returned for `n` values, where sum `i` adds the first `i` of them.
    pub fn sums(self, n: usize) -> Range<usize> {
        match self {
            Self::Complete => 0..n.saturating_add(1),
            Self::Inclusive => 1..n.saturating_add(1),
            Self::Exclusive => 0..n,
        }
    }
}

/// A cumulative sum along each row. The output has the values' type.
#[derive(Clone, Copy, Debug)]
pub struct CumsumCall<'a, M: Memory = Host> {
    kind: Cumsum,
    values: Rows<'a, M>,
}

impl<'a, M: Memory> CumsumCall<'a, M> {
    /// Scans each row of `values`; a flat array is one row.
    pub fn new(kind: Cumsum, values: Rows<'a, M>) -> Result<Self> {
        let dtype = values.array().dtype();
        check::dtype("values", dtype, &DType::NUMBERS)?;
        check::size("output", &[values.count(), kind.sums(values.width()).len(), dtype.size()])?;
        Ok(Self { kind, values })
    }

    /// Which sums are returned.
    pub fn kind(&self) -> Cumsum {
        self.kind
    }

    /// The values.
    pub fn values(&self) -> Rows<'a, M> {
        self.values
    }

    /// The number of entries in the output.
    pub fn output_len(&self) -> usize {
        self.values.count() * self.kind.sums(self.values.width()).len()
    }

    /// The error for `value`, at flat `position`, the first to take a returned sum out of range.
    pub fn overflow(&self, position: usize, value: i64) -> Error {
        let requirement = format!("keep the running sum within {}", self.values.array().dtype());
        Error::new(Constraint::Overflow, "values", value, requirement).at(position)
    }
}

impl CumsumCall<'_> {
    /// Checks that every returned sum of integers fits their type.
    pub fn check(&self) -> Result<()> {
        let (array, width) = (self.values.array(), self.values.width());
        if !DType::INTEGERS.contains(&array.dtype()) {
            return Ok(());
        }
        let mut sum = 0;
        for (i, value) in array.ints().iter().enumerate() {
            sum = i128::from(value) + if i % width == 0 { 0 } else { sum };
            if self.kind.sums(width).contains(&(i % width + 1)) {
                check::fits("values", sum, array.dtype()).map_err(|_| self.overflow(i, value))?;
            }
        }
        Ok(())
    }
}

/// A sum over each segment. The output has the values' type.
#[derive(Clone, Copy, Debug)]
pub struct SegmentSumCall<'a, M: Memory = Host> {
    batch_size: usize,
    offsets: Array<'a, M>,
    values: Array<'a, M>,
}

impl<'a, M: Memory> SegmentSumCall<'a, M> {
    /// Segment `i` is `values[offsets[i] * batch_size..offsets[i + 1] * batch_size]`.
    pub fn new(batch_size: usize, offsets: Array<'a, M>, values: Array<'a, M>) -> Result<Self> {
        check::integers("offsets", offsets)?;
        check::dtype("values", values.dtype(), &DType::NUMBERS)?;
        if offsets.is_empty() {
            return Err(Error::new(Constraint::Count, "offsets", 0, "have at least 1"));
        }
        Ok(Self { batch_size, offsets, values })
    }

    /// The unit of the offsets.
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// Where the segments start, and the last one ends.
    pub fn offsets(&self) -> Array<'a, M> {
        self.offsets
    }

    /// The values.
    pub fn values(&self) -> Array<'a, M> {
        self.values
    }

    /// The number of segments.
    pub fn segments(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The largest offset that stays within the values.
    pub fn offset_limit(&self) -> usize {
        self.values.len().checked_div(self.batch_size).unwrap_or(usize::MAX)
    }

    /// Checks that `sum`, the exact sum of an integer `segment`, fits the values' type.
    #[inline]
    pub fn check_sum(&self, segment: usize, sum: i128) -> Result<i64> {
        check::fits("sums", sum, self.values.dtype()).map_err(|error| error.at(segment))
    }
}

impl SegmentSumCall<'_> {
    /// Checks the offsets.
    pub fn check(&self) -> Result<()> {
        check::offsets_within("offsets", self.offsets.ints(), self.offset_limit())
    }

    /// The positions of a segment's values. The offsets must have been checked.
    #[inline(always)]
    pub fn segment(&self, segment: usize) -> Range<usize> {
        let offsets = self.offsets.ints();
        let (start, end) = (offsets.get(segment) as usize, offsets.get(segment + 1) as usize);
        start * self.batch_size..end * self.batch_size
    }
}
