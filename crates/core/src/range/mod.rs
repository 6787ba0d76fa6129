//! The position of every value within its bag.

mod bounds;
mod call;
mod reference;

pub use bounds::Bounds;
pub use call::RangeCall;

use crate::backend::fresh;
use crate::{Backend, Buffer, Input, Integer, Result};

/// The operators that count `0, 1, 2, …` within each bag, as position embeddings need.
pub trait RangeOps: Backend {
    /// The kernel behind both operators.
    fn run_range(&self, call: RangeCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// Positions in bags that begin at `offsets`; the last bag ends at `range_size`.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.offsets_range(&[0, 2, 2], 5)?, [0, 1, 0, 1, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn offsets_range<'a, L: Integer>(
        &self,
        offsets: impl Input<'a, Item = L, Memory = Self::Memory>,
        range_size: usize,
    ) -> Result<Buffer<L, Self::Memory>> {
        fresh(|out| self.offsets_range_into(offsets, range_size, out))
    }

    /// [`offsets_range`](Self::offsets_range), reusing the memory of `out`.
    fn offsets_range_into<'a, L: Integer>(
        &self,
        offsets: impl Input<'a, Item = L, Memory = Self::Memory>,
        range_size: usize,
        out: &mut Buffer<L, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            self.run_range(RangeCall::offsets(offsets.array(), range_size)?, out)
        })
    }

    /// Positions in bags of these `lengths`.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.lengths_range(&[2, 0, 3])?, [0, 1, 0, 1, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn lengths_range<'a, L: Integer>(
        &self,
        lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
    ) -> Result<Buffer<L, Self::Memory>> {
        fresh(|out| self.lengths_range_into(lengths, out))
    }

    /// [`lengths_range`](Self::lengths_range), reusing the memory of `out`.
    fn lengths_range_into<'a, L: Integer>(
        &self,
        lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
        out: &mut Buffer<L, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| self.run_range(RangeCall::lengths(lengths.array(), None)?, out))
    }
}
