//! The types that a column's values convert to, and the rules for each conversion.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::DataType;
use serrate_core::{Element, Integer};

use self::sealed::{Convert, Misfit, Store};

/// What a column's values can be read as: `i32` or `i64` for ids, `f32` or `f64` for weights.
pub trait Value: Element + Convert {}

impl<T: Element + Convert> Value for T {}

/// The type of ids: `i32` or `i64`.
pub trait Id: Value + Integer {}

impl<T: Value + Integer> Id for T {}

/// The type of weights: `f32`, `f64`, or `()` for none.
pub trait Weight: Element + Store {}

impl<T: Element + Store> Weight for T {}

pub(crate) mod sealed {
    use super::{Array, ArrowNativeType, ArrowPrimitiveType, DataType, ScalarBuffer, Value};

    /// The first value that does not fit, and where it is.
    pub struct Misfit {
        pub position: usize,
        pub value: String,
    }

    pub trait Convert: ArrowNativeType {
        type Arrow: ArrowPrimitiveType<Native = Self>;

        const NAME: &'static str;
        /// The columns that `accepts` lets through, for messages.
        const NEEDED: &'static str;
        const ONE: Self;

        fn accepts(item: &DataType) -> bool;

        /// Converts an array of an accepted type, sharing its memory if the bits stay the same.
        fn convert(array: &dyn Array) -> Result<ScalarBuffer<Self>, Misfit>;
    }

    pub trait Store: Sized {
        /// What holds the weights inside Arrow, which has no `()`.
        type Stored: Value;

        fn from_stored(weights: Vec<Self::Stored>) -> Vec<Self>;
    }
}

/// Applies `cast` to every value, provided that each `fits`.
fn cast<S: ArrowPrimitiveType<Native: ToString>, T: ArrowNativeType>(
    array: &dyn Array,
    fits: impl Fn(S::Native) -> bool,
    cast: impl Fn(S::Native) -> T,
) -> Result<ScalarBuffer<T>, Misfit> {
    let values = array.as_primitive::<S>().values();
    // A fold has no early exit, so it vectorises.
    if !values.iter().fold(true, |all, &value| all & fits(value)) {
        let position = values.iter().take_while(|&&value| fits(value)).count();
        return Err(Misfit { position, value: values[position].to_string() });
    }
    Ok(values.iter().map(|&value| cast(value)).collect::<Vec<_>>().into())
}

/// Casts an array of any integer type. No other type is left once `accepts` has passed it.
macro_rules! cast_integers {
    ($array:ident, $fits:expr, $cast:expr) => {
        match $array.data_type() {
            DataType::Int8 => cast::<Int8Type, _>($array, $fits, $cast),
            DataType::Int16 => cast::<Int16Type, _>($array, $fits, $cast),
            DataType::Int32 => cast::<Int32Type, _>($array, $fits, $cast),
            DataType::Int64 => cast::<Int64Type, _>($array, $fits, $cast),
            DataType::UInt8 => cast::<UInt8Type, _>($array, $fits, $cast),
            DataType::UInt16 => cast::<UInt16Type, _>($array, $fits, $cast),
            DataType::UInt32 => cast::<UInt32Type, _>($array, $fits, $cast),
            _ => cast::<UInt64Type, _>($array, $fits, $cast),
        }
    };
}

macro_rules! id {
    ($id:ident, $arrow:ty) => {
        impl Convert for $id {
            type Arrow = $arrow;

            const NAME: &'static str = stringify!($id);
            const NEEDED: &'static str = "an integer or a list of integers";
            const ONE: Self = 1;

            fn accepts(item: &DataType) -> bool {
                item.is_integer()
            }

            fn convert(array: &dyn Array) -> Result<ScalarBuffer<Self>, Misfit> {
                if let Some(same) = array.as_primitive_opt::<$arrow>() {
                    return Ok(same.values().clone());
                }
                match array.as_primitive_opt::<UInt64Type>() {
                    Some(hashes) if Self::BITS == 64 => Ok(hashes.values().inner().clone().into()),
                    _ => cast_integers!(array, |v| Self::try_from(v).is_ok(), |v| v as Self),
                }
            }
        }
    };
}
id!(i32, Int32Type);
id!(i64, Int64Type);

macro_rules! weight {
    ($weight:ident, $arrow:ty) => {
        impl Convert for $weight {
            type Arrow = $arrow;

            const NAME: &'static str = stringify!($weight);
            const NEEDED: &'static str = "a number or a list of numbers";
            const ONE: Self = 1.0;

            fn accepts(item: &DataType) -> bool {
                item.is_integer() || item.is_floating()
            }

            fn convert(array: &dyn Array) -> Result<ScalarBuffer<Self>, Misfit> {
                if let Some(same) = array.as_primitive_opt::<$arrow>() {
                    return Ok(same.values().clone());
                }
                let fits = |value: f64| (value as Self).is_finite() == value.is_finite();
                match array.data_type() {
                    DataType::Float16 => cast::<Float16Type, _>(array, |_| true, Self::from),
                    DataType::Float32 => cast::<Float32Type, _>(array, |_| true, Self::from),
                    DataType::Float64 => cast::<Float64Type, _>(array, fits, |v| v as Self),
                    _ => cast_integers!(array, |_| true, |v| v as Self),
                }
            }
        }

        impl Store for $weight {
            type Stored = Self;

            fn from_stored(weights: Vec<Self>) -> Vec<Self> {
                weights
            }
        }
    };
}
weight!(f32, Float32Type);
weight!(f64, Float64Type);

impl Store for () {
    type Stored = f32;

    fn from_stored(_: Vec<f32>) -> Vec<()> {
        Vec::new()
    }
}
