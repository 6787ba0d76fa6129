//! Max pooling of quantized arrays, and of plain integer codes.

mod call;
mod code;
mod quantized;
mod reference;
mod strided;
mod window;

pub use call::{Geometry, Layout, MaxPoolCall};
pub use code::{Code, CodeType};
pub use quantized::{Quantization, Quantized, QuantizedArray, QuantizedView};
pub use window::{Axis, MAX_WINDOW, Taps, Window};

use ndarray::{Array, ArrayRef, Data, Dimension};

use crate::backend::fresh;
use crate::{Backend, Buffer, Host, Input, Result};

/// Max pooling, on `u8`, `i8` and `i32`.
///
/// Host backends take `ndarray` views with any strides. Every backend takes a flat, dense array,
/// in [`max_pool_flat`](Self::max_pool_flat).
pub trait PoolOps: Backend {
    /// The kernel behind every other method.
    fn run_max_pool(&self, call: MaxPoolCall<'_, Self::Memory>, out: Self::Out<'_>) -> Result<()>;

    /// Pools sequences of shape `[channels, length]` or `[batch, channels, length]`.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, pool::*, Reference};
    /// let input = Quantized::new(array![[1u8, 5, 2, 4, 3]], Quantization::new(0.5, 1)?);
    /// let output = Reference.quantized_max_pool1d(&input, &Window::new([2]).ceil_mode())?;
    /// assert_eq!(output.dequantize(), array![[2.0, 1.5, 1.0]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn quantized_max_pool1d<T: Code, D: Dimension>(
        &self,
        input: &Quantized<impl Data<Elem = T>, D>,
        window: &Window<1>,
    ) -> Result<QuantizedArray<T, D>>
    where
        Self: Backend<Memory = Host>,
    {
        Ok(Quantized::new(self.max_pool(input.codes(), window)?, input.quantization()))
    }

    /// Pools images of shape `[channels, height, width]` or `[batch, channels, height, width]`.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, pool::*, Reference};
    /// let input = Quantized::new(array![[[-7i8, 2], [4, 0]]], Quantization::new(0.25, 0)?);
    /// let output = Reference.quantized_max_pool2d(&input, &Window::new([2, 2]))?;
    /// assert_eq!(output.dequantize(), array![[[1.0]]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn quantized_max_pool2d<T: Code, D: Dimension>(
        &self,
        input: &Quantized<impl Data<Elem = T>, D>,
        window: &Window<2>,
    ) -> Result<QuantizedArray<T, D>>
    where
        Self: Backend<Memory = Host>,
    {
        Ok(Quantized::new(self.max_pool(input.codes(), window)?, input.quantization()))
    }

    /// Pools plain codes along their last `N` axes.
    ///
    /// The output is channels-last in memory if the input is. A view that is dense in neither
    /// layout is copied first.
    ///
    /// ```
    /// # use serrate_core::{ndarray::array, pool::*, Reference};
    /// let codes = array![[1u8, 5, 2, 4], [9, 0, 0, 7]];
    /// assert_eq!(Reference.max_pool(&codes, &Window::new([2]))?, array![[5, 4], [9, 7]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("max_pool1d", "max_pool2d"))]
    fn max_pool<T: Code, D: Dimension, const N: usize>(
        &self,
        input: &ArrayRef<T, D>,
        window: &Window<N>,
    ) -> Result<Array<T, D>>
    where
        Self: Backend<Memory = Host>,
    {
        strided::pool(input, window, Vec::new(), |codes, geometry, out| {
            self.max_pool_flat_into(codes, geometry, out)
        })
    }

    /// [`max_pool`](Self::max_pool), reusing the memory of `out`, whatever its shape was. An error
    /// leaves it empty.
    fn max_pool_into<T: Code, D: Dimension, const N: usize>(
        &self,
        input: &ArrayRef<T, D>,
        window: &Window<N>,
        out: &mut Array<T, D>,
    ) -> Result<()>
    where
        Self: Backend<Memory = Host>,
    {
        let empty = Array::from_elem(D::zeros(input.ndim()), T::MIN);
        let (memory, _) = std::mem::replace(out, empty).into_raw_vec_and_offset();
        *out = strided::pool(input, window, memory, |codes, geometry, out| {
            self.max_pool_flat_into(codes, geometry, out)
        })?;
        Ok(())
    }

    /// Pools a dense array of codes, given in memory order.
    ///
    /// ```
    /// # use serrate_core::{pool::*, Reference};
    /// // Two RGB pixels: 3 channels, 1 row and 2 columns.
    /// let geometry = Geometry::new(&[3, 1, 2], Layout::ChannelsLast, &Window::new([1, 2]))?;
    /// assert_eq!(Reference.max_pool_flat(&[9u8, 0, 4, 1, 8, 4], &geometry)?, [9, 8, 4]);
    /// assert_eq!(geometry.output_shape(), [3, 1, 1]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn max_pool_flat<'a, T: Code>(
        &self,
        input: impl Input<'a, Item = T, Memory = Self::Memory>,
        geometry: &Geometry,
    ) -> Result<Buffer<T, Self::Memory>> {
        fresh(|out| self.max_pool_flat_into(input, geometry, out))
    }

    /// [`max_pool_flat`](Self::max_pool_flat), reusing the memory of `out`.
    fn max_pool_flat_into<'a, T: Code>(
        &self,
        input: impl Input<'a, Item = T, Memory = Self::Memory>,
        geometry: &Geometry,
        out: &mut Buffer<T, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            self.run_max_pool(MaxPoolCall::new(input.array(), geometry)?, out)
        })
    }
}
