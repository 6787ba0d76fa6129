//! The arguments of the range kernel, and their constraints.

use crate::{Array, Constraint, DType, Error, Host, Memory, Result, check};

/// The position of every value within its bag. The output has the type of the input.
#[derive(Clone, Copy, Debug)]
pub enum RangeCall<'a, M: Memory = Host> {
    /// Made by [`offsets`](Self::offsets).
    #[non_exhaustive]
    Offsets {
        /// Where each bag starts.
        starts: Array<'a, M>,
        /// Where the last one ends.
        size: usize,
    },
    /// Made by [`lengths`](Self::lengths).
    #[non_exhaustive]
    Lengths {
        /// The size of each bag.
        lengths: Array<'a, M>,
        /// Their sum, if it is known.
        total: Option<usize>,
    },
}

impl<'a, M: Memory> RangeCall<'a, M> {
    /// Bags that begin at `starts`; the last one ends at `size`.
    pub fn offsets(starts: Array<'a, M>, size: usize) -> Result<Self> {
        check::integers("offsets", starts)?;
        if starts.is_empty() && size > 0 {
            let requirement = "have at least 1, since range_size is above 0";
            return Err(Error::new(Constraint::Count, "offsets", 0, requirement));
        }
        check::fits("range_size", size as i128, starts.dtype())?;
        Ok(Self::Offsets { starts, size })
    }

    /// Bags of these `lengths`. Given their `total`, a device need not be waited for.
    pub fn lengths(lengths: Array<'a, M>, total: Option<usize>) -> Result<Self> {
        check::integers("lengths", lengths)?;
        Ok(Self::Lengths { lengths, total })
    }

    /// The offsets or the lengths.
    pub fn input(&self) -> Array<'a, M> {
        let (Self::Offsets { starts: input, .. } | Self::Lengths { lengths: input, .. }) = *self;
        input
    }

    /// Checks the `first` offset.
    pub fn check_first_offset(first: i64) -> Result<()> {
        check::equal("offsets", first.into(), 0, "the start of the first bag").map_err(|e| e.at(0))
    }

    /// Checks the `sum` of the lengths against their stated `total`, and that it is a size.
    pub fn check_total(sum: i128, total: Option<usize>) -> Result<usize> {
        if let Some(total) = total {
            check::sum_is("lengths", sum, total, "the size of the output")?;
        }
        check::fits("total", sum, DType::I64).map(|sum| sum as usize)
    }
}

impl RangeCall<'_> {
    /// Checks the contents, and returns the size of the output.
    pub fn check(&self) -> Result<usize> {
        match *self {
            Self::Offsets { starts, size } => {
                starts.ints().iter().take(1).try_for_each(Self::check_first_offset)?;
                check::offsets_within("offsets", starts.ints(), size)?;
                Ok(size)
            }
            Self::Lengths { lengths, total } => {
                Self::check_total(check::lengths("lengths", lengths.ints())?, total)
            }
        }
    }
}
