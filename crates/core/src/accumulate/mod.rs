//! The gradients of the selects, added up in a fixed order.

mod call;
pub(crate) mod reference;

pub use call::AccumulateCall;

use crate::backend::fresh;
use crate::scan::Float;
use crate::{Backend, Batch, Buffer, DType, Element, Input, Integer, Result, Rows};

/// The types of gradients.
pub const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// The gradients of [`permute_1d`](crate::permute::PermuteOps::permute_1d) and
/// [`select_samples`](crate::permute::PermuteOps::select_samples).
///
/// Each takes the indices and the batch of the forward call, whose values it does not read, and a
/// row of `width` for each value that was picked. It returns a row for each value of the batch.
pub trait AccumulateOps: Backend {
    /// The kernel behind both gradients.
    fn run_accumulate(
        &self,
        call: AccumulateCall<'_, Self::Memory>,
        out: Self::Out<'_>,
    ) -> Result<()>;

    /// The gradient of picking bags.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let batch = Batch::flat(&[2, 1], &[0.1, 0.2, 0.3]);
    /// let gradient = Reference.permute_1d_gradient(&[1, 1], batch, &[2.0, 3.0], 1)?;
    /// assert_eq!(gradient, [0.0, 0.0, 5.0]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("jagged_index_add_2d_forward", "jagged_index_select_backward"))]
    fn permute_1d_gradient<'a, L: Integer, V: Element, W: Element, T: Float>(
        &self,
        indices: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        gradient: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
    ) -> Result<Buffer<T, Self::Memory>> {
        self.select_samples_gradient(indices, batch.with_features(1)?, gradient, width)
    }

    /// The gradient of selecting samples, for the values or for the weights.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let batch = Batch::from_lengths(2, &[2, 0, 1, 1], &[7, 93, 4, 60])?;
    /// let gradient = Reference.select_samples_gradient(&[0], batch, &[1.0, 2.0, 3.0], 1)?;
    /// assert_eq!(gradient, [1.0, 2.0, 3.0, 0.0]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "keyed_jagged_index_select_dim1_backward")]
    fn select_samples_gradient<'a, L: Integer, V: Element, W: Element, T: Float>(
        &self,
        indices: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        gradient: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
    ) -> Result<Buffer<T, Self::Memory>> {
        fresh(|out| self.select_samples_gradient_into(indices, batch, gradient, width, out))
    }

    /// [`select_samples_gradient`](Self::select_samples_gradient), reusing the memory of `out`.
    ///
    /// For the gradient of picking bags, pass the batch as one feature.
    fn select_samples_gradient_into<'a, L: Integer, V: Element, W: Element, T: Float>(
        &self,
        indices: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        gradient: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let samples = batch.shared_batch_size()?;
            batch.erased(self, |source| {
                let (indices, lengths) = (indices.array().shorten(), source.lengths.shorten());
                let gradient = Rows::of_width("gradient", gradient.array().shorten(), width)?;
                let rows = source.values.count();
                let call = AccumulateCall::samples(indices, lengths, samples, gradient, rows)?;
                self.run_accumulate(call, out)
            })
        })
    }
}
