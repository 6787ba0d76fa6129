//! A host array with a run-time type and shape.

use std::fmt;

use half::{bf16, f16};
use serrate_core::{Array, DType, Element, Input};

/// An input or output of a case. Two are equal if their types, shapes and bits are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    /// The element type.
    pub dtype: DType,
    /// The dimensions, outermost first.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub bytes: Vec<u8>,
}

/// The types that a case can name.
pub(crate) const DTYPES: [DType; 9] = {
    use DType::*;
    [U8, I8, I16, I32, I64, F16, BF16, F32, F64]
};

impl Tensor {
    /// A flat tensor of `values`.
    pub fn of<T: Element>(values: &[T]) -> Self {
        Self::from_array(values.array())
    }

    /// A flat copy of `array`.
    pub fn from_array(array: Array<'_>) -> Self {
        Self { dtype: array.dtype(), shape: vec![array.len()], bytes: array.bytes().to_vec() }
    }

    /// A flat tensor of any type, whose elements are the low bits of `values`.
    pub fn ints(dtype: DType, values: impl IntoIterator<Item = i64>) -> Self {
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend_from_slice(&value.to_le_bytes()[..dtype.size()]);
        }
        let shape = vec![bytes.len() / dtype.size()];
        Self { dtype, shape, bytes }
    }

    /// A flat tensor of any type, from `values`: rounded to a float, or cut to an integer.
    pub fn floats(dtype: DType, values: impl IntoIterator<Item = f64>) -> Self {
        let bits = |value: f64| match dtype {
            DType::F16 => f16::from_f64(value).to_bits().into(),
            DType::BF16 => bf16::from_f64(value).to_bits().into(),
            DType::F32 => (value as f32).to_bits().into(),
            DType::F64 => value.to_bits() as i64,
            _ => value as i64,
        };
        Self::ints(dtype, values.into_iter().map(bits))
    }

    /// The same elements in another shape.
    #[must_use]
    pub fn reshape(mut self, shape: impl Into<Vec<usize>>) -> Self {
        self.shape = shape.into();
        let size = self.shape.iter().product::<usize>() * self.dtype.size();
        assert_eq!(size, self.bytes.len(), "shape {:?} does not fit", self.shape);
        self
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The elements as `T`, which has their size.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.bytes)
    }

    /// The elements of an integer tensor.
    pub fn to_ints(&self) -> Vec<i64> {
        fn widen<T: Element + Into<i64>>(tensor: &Tensor) -> Vec<i64> {
            tensor.to_vec::<T>().into_iter().map(T::into).collect()
        }
        match self.dtype {
            DType::U8 => widen::<u8>(self),
            DType::I8 => widen::<i8>(self),
            DType::I16 => widen::<i16>(self),
            DType::I32 => widen::<i32>(self),
            DType::I64 => self.to_vec(),
            other => panic!("{other} is not an integer type"),
        }
    }

    /// Each element as text.
    pub(crate) fn texts(&self) -> Vec<String> {
        fn debug<T: Element>(values: Vec<T>) -> Vec<String> {
            values.iter().map(|value| format!("{value:?}")).collect()
        }
        serrate_core::with_float!(self.dtype, T => debug(self.to_vec::<T>()), _ => debug(self.to_ints()))
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn nest(texts: &[String], shape: &[usize]) -> String {
            let Some((&count, inner)) = shape.split_first() else {
                return texts[0].clone();
            };
            let size: usize = inner.iter().product();
            let parts: Vec<_> = (0..count).map(|i| nest(&texts[i * size..], inner)).collect();
            format!("[{}]", parts.join(", "))
        }
        write!(f, "{} {}", self.dtype, nest(&self.texts(), &self.shape))?;
        if self.is_empty() && self.shape.len() > 1 {
            write!(f, " of shape {:?}", self.shape)?;
        }
        Ok(())
    }
}
