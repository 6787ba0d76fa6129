//! Arrays of integer codes that stand for real values.

use ndarray::{Array, ArrayBase, ArrayRef, Data, Dimension, OwnedRepr, ViewRepr};

use super::Code;
use crate::{Constraint, Error, Result};

/// An affine map between codes and real values: `value = (code - zero_point) * scale`.
///
/// It rounds as PyTorch does on x86.
///
/// ```
/// # use serrate_core::pool::Quantization;
/// let halves = Quantization::new(0.5, 3u8)?;
/// assert_eq!([0.25, 0.75, 1000.0].map(|value| halves.quantize(value)), [3, 5, 255]);
/// assert_eq!(halves.dequantize(5), 1.0);
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization<T> {
    scale: f64,
    zero_point: T,
}

impl<T: Code> Quantization<T> {
    /// `scale` must be positive, and a normal number once rounded to `f32`, in which it is used.
    pub fn new(scale: f64, zero_point: T) -> Result<Self> {
        if !(scale > 0.0 && (scale as f32).is_normal()) {
            let requirement = "be positive and within the normal range of f32";
            return Err(Error::new(
                Constraint::InRange,
                "scale",
                format!("{scale:?}"),
                requirement,
            ));
        }
        Ok(Self { scale, zero_point })
    }

    /// The distance between the values of neighbouring codes.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The code of zero.
    pub fn zero_point(&self) -> T {
        self.zero_point
    }

    /// The code of `value`. Ties go to an even number of steps from zero, and values out of range
    /// to the nearest end. NaN has no code, and gets the zero point.
    #[inline]
    pub fn quantize(&self, value: f32) -> T {
        if value.is_nan() {
            return self.zero_point;
        }
        // ANCHOR: quantize
        let steps = (value * (1.0 / self.scale as f32)).round_ties_even();
        T::saturate(steps + self.zero_point.into() as f32)
        // ANCHOR_END: quantize
    }

    /// The value of `code`.
    #[inline]
    pub fn dequantize(&self, code: T) -> f32 {
        (code.into() - self.zero_point.into()) as f32 * self.scale as f32
    }
}

/// An `ndarray` of codes with one [`Quantization`]: PyTorch's per-tensor affine tensor.
///
/// ```
/// # use serrate_core::{ndarray::array, pool::{Quantization, QuantizedArray}};
/// let halves = Quantization::new(0.5, 3u8)?;
/// let quantized = QuantizedArray::quantize(&array![[-1.0, 0.2], [0.9, 7.0]], halves)?;
/// assert_eq!(quantized.codes(), array![[1, 3], [5, 17]]);
/// assert_eq!(quantized.dequantize(), array![[-1.0, 0.0], [1.0, 7.0]]);
/// # Ok::<(), serrate_core::Error>(())
/// ```
pub struct Quantized<S: Data, D> {
    codes: ArrayBase<S, D>,
    quantization: Quantization<S::Elem>,
}

/// A [`Quantized`] array that owns its codes.
pub type QuantizedArray<T, D> = Quantized<OwnedRepr<T>, D>;

/// A [`Quantized`] array that borrows its codes.
pub type QuantizedView<'a, T, D> = Quantized<ViewRepr<&'a T>, D>;

impl<T: Code, D: Dimension> QuantizedArray<T, D> {
    /// Quantizes `values`, keeping their layout if they are dense. NaN is an error.
    pub fn quantize(values: &ArrayRef<f32, D>, quantization: Quantization<T>) -> Result<Self> {
        if values.fold(false, |found, value| found | value.is_nan()) {
            let mut flat = values.iter().take_while(|value| !value.is_nan()).count();
            let mut error = Error::new(Constraint::InRange, "values", "NaN", "be a number");
            for &size in values.shape().iter().rev() {
                (error, flat) = (error.at(flat % size), flat / size);
            }
            return Err(error);
        }
        Ok(Self::new(values.map(|&value| quantization.quantize(value)), quantization))
    }
}

impl<T: Code, S: Data<Elem = T>, D: Dimension> Quantized<S, D> {
    /// Gives meaning to `codes`, which may be an array or any view of one.
    pub fn new(codes: ArrayBase<S, D>, quantization: Quantization<T>) -> Self {
        Self { codes, quantization }
    }

    /// The codes.
    pub fn codes(&self) -> &ArrayBase<S, D> {
        &self.codes
    }

    /// The codes, without their meaning.
    pub fn into_codes(self) -> ArrayBase<S, D> {
        self.codes
    }

    /// The scale and zero point.
    pub fn quantization(&self) -> Quantization<T> {
        self.quantization
    }

    /// The same array, borrowed.
    pub fn view(&self) -> QuantizedView<'_, T, D> {
        Quantized::new(self.codes.view(), self.quantization)
    }

    /// The real values.
    pub fn dequantize(&self) -> Array<f32, D> {
        self.codes.map(|&code| self.quantization.dequantize(code))
    }
}

impl<T: Code, S: Data<Elem = T> + ndarray::RawDataClone, D: Dimension> Clone for Quantized<S, D> {
    fn clone(&self) -> Self {
        Self::new(self.codes.clone(), self.quantization)
    }
}

impl<T: Code, S: Data<Elem = T>, D: Dimension> PartialEq for Quantized<S, D> {
    fn eq(&self, other: &Self) -> bool {
        self.quantization == other.quantization && self.codes == other.codes
    }
}

impl<T: Code, S: Data<Elem = T>, D: Dimension> std::fmt::Debug for Quantized<S, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Quantized")
            .field("codes", &self.codes)
            .field("quantization", &self.quantization)
            .finish()
    }
}
