//! The integer types that stand for quantized values.

use crate::{DType, Element, Result, check};

/// The type of a quantized value: `u8`, `i8` or `i32`.
pub trait Code: Element + Ord + Into<i64> + sealed::Sealed {
    /// The least code, which is the maximum of no codes.
    const MIN: Self;

    /// The code nearest to a whole `value`; 0 for NaN.
    fn saturate(value: f32) -> Self;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! code {
    ($($code:ty),*) => {$(
        impl sealed::Sealed for $code {}

        impl Code for $code {
            const MIN: Self = Self::MIN;

            #[inline]
            fn saturate(value: f32) -> Self {
                value as Self
            }
        }
    )*};
}
code!(u8, i8, i32);

/// A [`Code`] type, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeType {
    /// `u8`, PyTorch's `quint8`.
    U8,
    /// `i8`, PyTorch's `qint8`.
    I8,
    /// `i32`, PyTorch's `qint32`.
    I32,
}

impl CodeType {
    /// Checks that `argument`, of type `dtype`, holds codes.
    pub fn new(argument: &'static str, dtype: DType) -> Result<Self> {
        check::dtype(argument, dtype, &[DType::U8, DType::I8, DType::I32])?;
        Ok(match dtype {
            DType::U8 => Self::U8,
            DType::I8 => Self::I8,
            _ => Self::I32,
        })
    }

    /// Bytes per code.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I32 => 4,
        }
    }
}
