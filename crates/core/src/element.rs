//! Element types, at compile time and at run time.

use std::any::TypeId;
use std::fmt::{self, Debug, Display};
use std::hash::Hash;

use half::{bf16, f16};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Anything an array can hold: any plain-data type, your own [`bytemuck::Pod`] structs included.
pub trait Element: bytemuck::Pod + Debug + Send + Sync {}

impl<T: bytemuck::Pod + Debug + Send + Sync> Element for T {}

/// The type of lengths, offsets, ids and indices: `i32` or `i64`.
pub trait Integer:
    Element
    + Default
    + Display
    + Hash
    + Ord
    + Into<i64>
    + TryFrom<i64>
    + Serialize
    + DeserializeOwned
    + sealed::Sealed
{
    /// The low bits of `value`.
    fn wrap(value: i64) -> Self;

    /// The value's bits, read as an unsigned number of the same width.
    fn bits(self) -> u64;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! integer {
    ($signed:ty) => {
        impl sealed::Sealed for $signed {}

        impl Integer for $signed {
            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.cast_unsigned() as u64
            }
        }
    };
}
integer!(i32);
integer!(i64);

macro_rules! dtypes {
    ($($variant:ident: $element:ident),*) => {
        /// An element type, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($element), "`")] $variant,)*
            /// Any other type of this many bytes. Operators can move it, but not read it.
            Opaque(usize),
        }

        impl DType {
            /// The run-time name of `T`.
            #[inline]
            pub fn of<T: Element>() -> Self {
                $(if TypeId::of::<T>() == TypeId::of::<$element>() {
                    return Self::$variant;
                })*
                Self::Opaque(size_of::<T>())
            }

            /// Bytes per element.
            #[inline]
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$element>(),)*
                    Self::Opaque(size) => size,
                }
            }
        }

        impl Display for DType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str(stringify!($element)),)*
                    Self::Opaque(size) => write!(f, "[u8; {size}]"),
                }
            }
        }
    };
}
dtypes!(
    U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
    F16: f16, BF16: bf16, F32: f32, F64: f64
);

impl DType {
    /// The types of lengths, offsets, ids and indices.
    pub const INTEGERS: [Self; 2] = [Self::I32, Self::I64];

    /// The types that operators can add.
    pub const NUMBERS: [Self; 6] =
        [Self::I32, Self::I64, Self::F16, Self::BF16, Self::F32, Self::F64];

    /// The alignment that an [`Array`](crate::Array) of this type has.
    pub fn align(self) -> usize {
        match self {
            Self::Opaque(_) => 1,
            known => known.size(),
        }
    }
}
