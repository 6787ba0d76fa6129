//! Running sums and sums of segments.

mod call;
mod number;
mod reference;

pub use call::{Cumsum, CumsumCall, SegmentSumCall};
pub use number::{Float, SUM_CHUNK, SUM_LANES};

use crate::backend::fresh;
use crate::{Backend, Buffer, Element, Input, Integer, Result, Rows};

/// The scan operators, on `i32`, `i64`, `f16`, `bf16`, `f32` and `f64`.
pub trait ScanOps: Backend {
    /// The kernel behind [`cumsum`](Self::cumsum).
    fn run_cumsum(&self, call: CumsumCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// The kernel behind [`segment_sum`](Self::segment_sum).
    fn run_segment_sum(
        &self,
        call: SegmentSumCall<'_, Self::Memory>,
        out: Self::Out<'_>,
    ) -> Result<()>;

    /// The running sums of `values`. An integer sum that overflows is an error.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.cumsum(Cumsum::Complete, &[2, 0, 3])?, [0, 2, 2, 5]);
    /// assert_eq!(Reference.cumsum(Cumsum::Inclusive, &[2, 0, 3])?, [2, 2, 5]);
    /// assert_eq!(Reference.cumsum(Cumsum::Exclusive, &[2, 0, 3])?, [0, 2, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias(
        "asynchronous_complete_cumsum",
        "asynchronous_inclusive_cumsum",
        "asynchronous_exclusive_cumsum"
    ))]
    fn cumsum<'a, T: Element>(
        &self,
        kind: Cumsum,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
    ) -> Result<Buffer<T, Self::Memory>> {
        self.cumsum_rows(kind, values, 1)
    }

    /// [`cumsum`](Self::cumsum), reusing the memory of `out`.
    fn cumsum_into<'a, T: Element>(
        &self,
        kind: Cumsum,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        self.cumsum_rows_into(kind, values, 1, out)
    }

    /// The running sums within each row. `rows` is the number of rows, not their width.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.cumsum_rows(Cumsum::Complete, &[1, 2, 3, 4], 2)?, [0, 1, 3, 0, 3, 7]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn cumsum_rows<'a, T: Element>(
        &self,
        kind: Cumsum,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
        rows: usize,
    ) -> Result<Buffer<T, Self::Memory>> {
        fresh(|out| self.cumsum_rows_into(kind, values, rows, out))
    }

    /// [`cumsum_rows`](Self::cumsum_rows), reusing the memory of `out`.
    fn cumsum_rows_into<'a, T: Element>(
        &self,
        kind: Cumsum,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
        rows: usize,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let values = values.array();
            crate::check::count_multiple("values", values.len(), rows, "the number of rows")?;
            let width = values.len().checked_div(rows).unwrap_or(0);
            self.run_cumsum(CumsumCall::new(kind, Rows::new("values", values, rows, width)?)?, out)
        })
    }

    /// Sums segments: entry `i` adds `values[offsets[i] * batch_size..offsets[i + 1] * batch_size]`.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// // Ids per feature, from the lengths of three features with two samples each.
    /// assert_eq!(Reference.segment_sum(2, &[0, 1, 2, 3], &[2, 0, 1, 1, 4, 3])?, [2, 2, 7]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "segment_sum_csr")]
    fn segment_sum<'a, T: Element>(
        &self,
        batch_size: usize,
        offsets: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
    ) -> Result<Buffer<T, Self::Memory>> {
        fresh(|out| self.segment_sum_into(batch_size, offsets, values, out))
    }

    /// [`segment_sum`](Self::segment_sum), reusing the memory of `out`.
    fn segment_sum_into<'a, T: Element>(
        &self,
        batch_size: usize,
        offsets: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let call = SegmentSumCall::new(batch_size, offsets.array(), values.array())?;
            self.run_segment_sum(call, out)
        })
    }
}
