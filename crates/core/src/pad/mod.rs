//! From jagged to dense, and back.

mod call;
mod nest;
mod reference;

pub use call::{PadCall, UnpadCall, padding_bytes};
use std::borrow::Cow;

use ndarray::{Array2, Array3, ArrayD, ArrayView, ArrayView3, Dimension, IntoDimension};
pub use nest::{MAX_LEVELS, Nest};

use crate::backend::fresh;
use crate::range::Bounds;
use crate::{
    Backend, Batch, Buffer, Constraint, Element, Error, Host, Input, Integer, Result, Rows, check,
};

/// Padding and unpadding. With zero padding, each is the gradient of the other.
///
/// On the host, dense data is `ndarray` arrays and views, in any layout. The `_into` forms work
/// in any memory, on flat row-major buffers.
pub trait PadOps: Backend {
    /// The kernel behind the padding operators.
    fn run_pad(&self, call: PadCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// The kernel behind the unpadding operators.
    fn run_unpad(&self, call: UnpadCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// Pads or cuts bags of single values, such as ids, to `[bags, max_length]`.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// let dense = Reference.pad_1d(Batch::flat(&[3, 0, 1], &[7, 8, 9, 4]), 2, -1)?;
    /// assert_eq!(dense, array![[7, 8], [-1, -1], [4, -1]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "jagged_1d_to_dense")]
    fn pad_1d<L: Integer, V: Element, W: Element>(
        &self,
        batch: Batch<'_, L, V, W>,
        max_length: usize,
        padding: V,
    ) -> Result<Array2<V>>
    where
        Self: Backend<Memory = Host>,
    {
        check::equal("width", batch.width() as i128, 1, "for single values; pad_2d takes rows")?;
        let dense = fresh(|out| self.pad_into(batch, max_length, padding, out))?;
        shaped([batch.bag_count(), max_length], dense)
    }

    /// Pads or cuts bags of rows, such as embeddings, to `[bags, max_length, width]`.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// let rows = Batch::flat(&[1, 0], &[0.5, 1.5]).with_width(2)?;
    /// assert_eq!(Reference.pad_2d(rows, 1, 0.0)?, array![[[0.5, 1.5]], [[0.0, 0.0]]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("jagged_2d_to_dense", "pack_segments"))]
    fn pad_2d<L: Integer, V: Element, W: Element>(
        &self,
        batch: Batch<'_, L, V, W>,
        max_length: usize,
        padding: V,
    ) -> Result<Array3<V>>
    where
        Self: Backend<Memory = Host>,
    {
        let dense = fresh(|out| self.pad_into(batch, max_length, padding, out))?;
        shaped([batch.bag_count(), max_length, batch.width()], dense)
    }

    /// [`pad_2d`](Self::pad_2d) in any memory, reusing that of `out`.
    fn pad_into<L: Integer, V: Element, W: Element>(
        &self,
        batch: Batch<'_, L, V, W, Self::Memory>,
        max_length: usize,
        padding: V,
        out: &mut Buffer<V, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            batch.erased(self, |bags| {
                let bags = bags.shorten();
                let nest = Nest::flat(Bounds::Lengths(bags.lengths), max_length)?;
                self.run_pad(PadCall::new(nest, bags.values, bytemuck::bytes_of(&padding))?, out)
            })
        })
    }

    /// Pads nested bags. The first axis of `values` counts rows, and gives way to the nest's shape.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// // Two users with two sessions and one, of [1, 2], [3] and [4].
    /// let nest = Nest::from_offsets([&[0, 2, 3][..], &[0, 2, 3, 4]], &[2, 2])?;
    /// let dense = Reference.pad_nested(nest, array![1, 2, 3, 4].view(), 0)?;
    /// assert_eq!(dense, array![[[1, 2], [3, 0]], [[4, 0], [0, 0]]].into_dyn());
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "jagged_to_padded_dense")]
    fn pad_nested<T: Element, D: Dimension>(
        &self,
        nest: Nest<'_>,
        values: ArrayView<'_, T, D>,
        padding: T,
    ) -> Result<ArrayD<T>>
    where
        Self: Backend<Memory = Host>,
    {
        let Some((&count, row_shape)) = values.shape().split_first() else {
            return Err(Error::new(Constraint::Shape, "values", "[]", "have an axis of rows"));
        };
        let flat = row_major("values", &values)?;
        let rows = Rows::new("values", flat[..].array(), count, row_shape.iter().product())?;
        let call = PadCall::new(nest.shorten(), rows, bytemuck::bytes_of(&padding))?;
        let dense = fresh(|out| self.run_pad(call, Self::out(out)))?;
        shaped(nest.shape().chain(row_shape.iter().copied()).collect::<Vec<_>>(), dense)
    }

    /// [`pad_nested`](Self::pad_nested) in any memory, for rows of `width`, reusing that of `out`.
    fn pad_nested_into<'a, T: Element>(
        &self,
        nest: Nest<'_, Self::Memory>,
        values: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
        padding: T,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let rows = Rows::of_width("values", values.array().shorten(), width)?;
            self.run_pad(PadCall::new(nest.shorten(), rows, bytemuck::bytes_of(&padding))?, out)
        })
    }

    /// Takes `lengths[i]` rows from bag `i` of `[bags, max_length, width]`; missing rows are zero.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// let dense = array![[[1, 2], [3, 4]], [[5, 6], [7, 8]]];
    /// assert_eq!(Reference.unpad(&[1, 2], dense.view())?, array![[1, 2], [5, 6], [7, 8]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn unpad<L: Integer, T: Element>(
        &self,
        lengths: &[L],
        dense: ArrayView3<'_, T>,
    ) -> Result<Array2<T>>
    where
        Self: Backend<Memory = Host>,
    {
        let values = self.unpad_nested(Nest::from_lengths(lengths, dense.dim().1)?, dense, None)?;
        Ok(values.into_dimensionality().expect("one level of rank-3 data leaves rank 2"))
    }

    /// Undoes [`pad_nested`](Self::pad_nested). The first axes of `dense` are the nest's shape.
    ///
    /// The output has `total` rows, or by default ends with the last bag. Rows that have no place
    /// in `dense` are zero.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, prelude::*};
    /// let nest = Nest::from_offsets([&[0, 3, 4]], &[2])?;
    /// let values = Reference.unpad_nested(nest, array![[10, 20], [30, 40]].view(), None)?;
    /// assert_eq!(values, array![10, 20, 0, 30].into_dyn());
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("dense_to_jagged", "pack_segments_backward", "jagged_to_padded_dense_backward"))]
    fn unpad_nested<T: Element, D: Dimension>(
        &self,
        nest: Nest<'_>,
        dense: ArrayView<'_, T, D>,
        total: Option<usize>,
    ) -> Result<ArrayD<T>>
    where
        Self: Backend<Memory = Host>,
    {
        let outer: Vec<_> = nest.shape().collect();
        let row_shape = dense.shape().strip_prefix(&outer[..]).ok_or_else(|| {
            let (shape, requirement) =
                (format!("{:?}", dense.shape()), format!("start with {outer:?}"));
            Error::new(Constraint::Shape, "dense", shape, requirement)
        })?;
        let (flat, width) = (row_major("dense", &dense)?, row_shape.iter().product());
        let values = fresh(|out| self.unpad_into(nest, &flat[..], width, total, out))?;
        let rows = match values.len().checked_div(width).or(total) {
            Some(rows) => rows,
            None => nest.check(None)?,
        };
        shaped([&[rows], row_shape].concat(), values)
    }

    /// [`unpad_nested`](Self::unpad_nested) in any memory, for rows of `width`, reusing `out`'s.
    fn unpad_into<'a, T: Element>(
        &self,
        nest: Nest<'_, Self::Memory>,
        dense: impl Input<'a, Item = T, Memory = Self::Memory>,
        width: usize,
        total: Option<usize>,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let dense = dense.array().shorten();
            self.run_unpad(UnpadCall::new(nest.shorten(), dense, width, total)?, out)
        })
    }
}

/// The elements of `view` in row-major order, copied only if they are stored in another.
pub(crate) fn row_major<'a, T: Element, D: Dimension>(
    name: &'static str,
    view: &ArrayView<'a, T, D>,
) -> Result<Cow<'a, [T]>> {
    if let Some(elements) = view.to_slice() {
        return Ok(elements.into());
    }
    // A broadcast view can be far larger than the memory behind it.
    let (bytes, mut copy) = (check::size(name, &[view.len(), size_of::<T>()])?, Vec::new());
    copy.try_reserve_exact(view.len()).map_err(|_| Error::allocation(name, bytes))?;
    view.iter().for_each(|&element| copy.push(element));
    Ok(copy.into())
}

/// An output as an array. This fails only for an empty one whose other dimensions overflow.
pub(crate) fn shaped<T, S: IntoDimension>(
    shape: S,
    elements: Vec<T>,
) -> Result<ndarray::Array<T, S::Dim>> {
    let shape = shape.into_dimension();
    ndarray::Array::from_shape_vec(shape.clone(), elements).map_err(|_| {
        let shape = format!("{:?}", shape.as_array_view().to_vec());
        Error::new(Constraint::Shape, "output", shape, "have dimensions whose product is a size")
    })
}
