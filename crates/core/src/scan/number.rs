//! How floats are added, so that every backend rounds alike.

use std::ops::Add;

use half::{bf16, f16};

use crate::Element;

/// A segment's floats are summed in chunks of this many, and the chunks' sums left to right.
pub const SUM_CHUNK: usize = 4096;

/// Within a chunk, value `i` is added to partial sum `i % SUM_LANES`; these are folded by halves.
pub const SUM_LANES: usize = 32;

/// A floating-point element type.
pub trait Float: Element + Default + Add<Output = Self> {
    /// The type that sums are kept in: `f32` for the 16-bit types, else the type itself.
    type Wide: Float;

    /// Converts exactly.
    fn widen(self) -> Self::Wide;

    /// Rounds to the nearest value, ties to even.
    fn narrow(wide: Self::Wide) -> Self;
}

macro_rules! float {
    ($float:ty, $wide:ty, $narrow:expr) => {
        impl Float for $float {
            type Wide = $wide;

            #[inline(always)]
            fn widen(self) -> $wide {
                self.into()
            }

            #[inline(always)]
            fn narrow(wide: $wide) -> Self {
                $narrow(wide)
            }
        }
    };
}
float!(f16, f32, f16::from_f32);
float!(bf16, f32, bf16::from_f32);
float!(f32, f32, std::convert::identity);
float!(f64, f64, std::convert::identity);

/// Evaluates `$float` with `$T` as the [`Float`] that a `DType` names, or else `$other`.
#[macro_export]
macro_rules! with_float {
    ($dtype:expr, $T:ident => $float:expr, _ => $other:expr $(,)?) => {
        $crate::with_float!(@ $dtype, $T, $float, $other,
            F16: $crate::half::f16, BF16: $crate::half::bf16, F32: f32, F64: f64)
    };
    (@ $dtype:expr, $T:ident, $float:expr, $other:expr, $($variant:ident: $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $float
            })*
            _ => $other,
        }
    };
}
