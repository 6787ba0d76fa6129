//! Reordering and selecting: features, bags, samples and rows.

mod call;
pub(crate) mod reference;

pub use call::{ExpandCall, GatherCall, GatherOuts, InvertCall, Picks, TakeCall};

use crate::backend::fresh;
use crate::batch_buf::Layout;
use crate::{Backend, Batch, BatchBuf, Buffer, Element, Input, Integer, Jagged, Result, Rows};

/// The permute and select operators, and the two that make their permutations.
///
/// Permutes, selects and takes are gathers: they may repeat and omit what they pick.
pub trait PermuteOps: Backend {
    /// The kernel behind the permutes and the selects.
    fn run_gather(
        &self,
        call: GatherCall<'_, Self::Memory>,
        out: GatherOuts<Self::Out<'_>>,
    ) -> Result<()>;

    /// The kernel behind [`take_rows`](Self::take_rows).
    fn run_take(&self, call: TakeCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// The kernel behind [`expand_permutation`](Self::expand_permutation).
    fn run_expand(&self, call: ExpandCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// The kernel behind [`invert_permutation`](Self::invert_permutation).
    fn run_invert(&self, call: InvertCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// Reorders features: output feature `i` is input feature `permute[i]`.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let batch = Batch::from_lengths(2, &[2, 0, 1, 1], &[7, 93, 4, 60])?;
    /// let swapped = Reference.permute_2d(&[1, 0], batch)?;
    /// assert_eq!(swapped.lengths(), &[1, 1, 2, 0]);
    /// assert_eq!(swapped.values(), &[4, 60, 7, 93]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("permute_2D_sparse_data", "permute_sparse_data"))]
    fn permute_2d<'a, L: Integer, V: Element, W: Element>(
        &self,
        permute: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
    ) -> Result<BatchBuf<L, V, W, Self::Memory>> {
        fresh(|out| self.permute_2d_into(permute, batch, out))
    }

    /// [`permute_2d`](Self::permute_2d), reusing the memory of `out`.
    fn permute_2d_into<'a, L: Integer, V: Element, W: Element>(
        &self,
        permute: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        out: &mut BatchBuf<L, V, W, Self::Memory>,
    ) -> Result<()> {
        let permute = permute.into();
        gather(self, batch, permute.len(), out, |source, out| {
            let (features, samples) = (batch.features(), batch.shared_batch_size()?);
            let call = GatherCall::features(permute.shorten(), source.shorten(), features, samples);
            self.run_gather(call?, out)
        })
    }

    /// Reorders bags: output bag `i` is input bag `permute[i]`. The output has one feature.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let picked = Reference.permute_1d(&[2, 0, 2], Batch::flat(&[2, 0, 1], &[7, 93, 4]))?;
    /// assert_eq!(picked.lengths(), &[1, 2, 1]);
    /// assert_eq!(picked.values(), &[4, 7, 93, 4]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("permute_1D_sparse_data", "jagged_index_select"))]
    fn permute_1d<'a, L: Integer, V: Element, W: Element>(
        &self,
        permute: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
    ) -> Result<BatchBuf<L, V, W, Self::Memory>> {
        fresh(|out| self.permute_1d_into(permute, batch, out))
    }

    /// [`permute_1d`](Self::permute_1d), reusing the memory of `out`.
    fn permute_1d_into<'a, L: Integer, V: Element, W: Element>(
        &self,
        permute: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        out: &mut BatchBuf<L, V, W, Self::Memory>,
    ) -> Result<()> {
        let permute = permute.into();
        gather(self, batch, 1, out, |source, out| {
            self.run_gather(GatherCall::bags(permute.shorten(), source.shorten())?, out)
        })
    }

    /// Selects samples: in every feature, output sample `i` is input sample `indices[i]`.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let batch = Batch::from_lengths(2, &[2, 0, 1, 1], &[7, 93, 4, 60])?;
    /// let first = Reference.select_samples(&[0], batch)?;
    /// assert_eq!(first.lengths(), &[2, 1]);
    /// assert_eq!(first.values(), &[7, 93, 4]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "keyed_jagged_index_select_dim1")]
    fn select_samples<'a, L: Integer, V: Element, W: Element>(
        &self,
        indices: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
    ) -> Result<BatchBuf<L, V, W, Self::Memory>> {
        fresh(|out| self.select_samples_into(indices, batch, out))
    }

    /// [`select_samples`](Self::select_samples), reusing the memory of `out`.
    fn select_samples_into<'a, L: Integer, V: Element, W: Element>(
        &self,
        indices: impl Into<Picks<'a, Self::Memory>>,
        batch: Batch<'_, L, V, W, Self::Memory>,
        out: &mut BatchBuf<L, V, W, Self::Memory>,
    ) -> Result<()> {
        let indices = indices.into();
        gather(self, batch, batch.features(), out, |source, out| {
            let samples = batch.shared_batch_size()?;
            self.run_gather(GatherCall::samples(indices.shorten(), source.shorten(), samples)?, out)
        })
    }

    /// Picks rows of `width` elements: output row `i` is input row `indices[i]`.
    ///
    /// With a [restore order](crate::bucketize::Bucketized::restore_order), this brings one result
    /// row per routed id back to the order of the original ids.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.take_rows(&[1, 0], &[1, 2, 3, 4], 2)?, [3, 4, 1, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn take_rows<'a, T: Element>(
        &self,
        indices: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        rows: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
    ) -> Result<Buffer<T, Self::Memory>> {
        fresh(|out| self.take_rows_into(indices, rows, width, out))
    }

    /// [`take_rows`](Self::take_rows), reusing the memory of `out`.
    fn take_rows_into<'a, T: Element>(
        &self,
        indices: impl Input<'a, Item: Integer, Memory = Self::Memory>,
        rows: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let rows = Rows::of_width("rows", rows.array(), width)?;
            self.run_take(TakeCall::new(indices.array(), rows)?, out)
        })
    }

    /// Expands a permutation of segments into a permutation of their `output_size` members.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let members = Reference.expand_permutation(&[1, 0], &[0, 2, 5], &[0, 3, 5], 5)?;
    /// assert_eq!(members, [2, 3, 4, 0, 1]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "expand_into_jagged_permute")]
    fn expand_permutation<'a, P: Integer>(
        &self,
        permute: impl Input<'a, Item = P, Memory = Self::Memory>,
        input_offsets: impl Input<'a, Item = P, Memory = Self::Memory>,
        output_offsets: impl Input<'a, Item = P, Memory = Self::Memory>,
        output_size: usize,
    ) -> Result<Buffer<P, Self::Memory>> {
        fresh(|out| {
            self.expand_permutation_into(permute, input_offsets, output_offsets, output_size, out)
        })
    }

    /// [`expand_permutation`](Self::expand_permutation), reusing the memory of `out`.
    fn expand_permutation_into<'a, P: Integer>(
        &self,
        permute: impl Input<'a, Item = P, Memory = Self::Memory>,
        input_offsets: impl Input<'a, Item = P, Memory = Self::Memory>,
        output_offsets: impl Input<'a, Item = P, Memory = Self::Memory>,
        output_size: usize,
        out: &mut Buffer<P, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let (input, output) = (input_offsets.array(), output_offsets.array());
            self.run_expand(ExpandCall::new(permute.array(), input, output, output_size)?, out)
        })
    }

    /// The permutation that undoes `permute`, which may neither repeat nor omit.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// assert_eq!(Reference.invert_permutation(&[2, 0, 1])?, [1, 2, 0]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "invert_permute")]
    fn invert_permutation<'a, P: Integer>(
        &self,
        permute: impl Input<'a, Item = P, Memory = Self::Memory>,
    ) -> Result<Buffer<P, Self::Memory>> {
        fresh(|out| self.invert_permutation_into(permute, out))
    }

    /// [`invert_permutation`](Self::invert_permutation), reusing the memory of `out`.
    fn invert_permutation_into<'a, P: Integer>(
        &self,
        permute: impl Input<'a, Item = P, Memory = Self::Memory>,
        out: &mut Buffer<P, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| self.run_invert(InvertCall::new(permute.array())?, out))
    }
}

fn gather<B: Backend, L: Integer, V: Element, W: Element>(
    backend: &B,
    batch: Batch<'_, L, V, W, B::Memory>,
    features: usize,
    out: &mut BatchBuf<L, V, W, B::Memory>,
    kernel: impl FnOnce(Jagged<'_, B::Memory>, GatherOuts<B::Out<'_>>) -> Result<()>,
) -> Result<()> {
    let mut layout = Layout::of(&batch);
    layout.features = features;
    out.refill(layout, |out| {
        let outs = GatherOuts {
            lengths: B::out(&mut out.lengths),
            values: B::out(&mut out.values),
            weights: Some(B::out(&mut out.weights)),
        };
        batch.erased(backend, |source| kernel(source, outs))
    })
}
