//! The kernels' building blocks as Rust sees them: `common.cuh`, `numbers.cuh` and `rows.cuh`.

use std::marker::PhantomData;

use serrate_core::DType;

use crate::driver::Module;

/// The threads of a block.
pub(crate) const THREADS: usize = 256;
/// The warps of a block.
pub(crate) const WARPS: usize = THREADS / 32;
/// The elements that a block handles at a time.
pub(crate) const TILE: usize = 2048;

/// The blocks of a kernel that takes a tile each.
pub(crate) fn tiles(elements: usize) -> usize {
    elements.div_ceil(TILE)
}

/// The blocks of a kernel that loops with `FOR_GRID`: a thread for each element, up to a point.
pub(crate) fn grid(elements: usize) -> usize {
    elements.div_ceil(THREADS).min(4096)
}

/// A kernel whose argument has the layout of `A`.
pub(crate) struct Kernel<A> {
    pub module: Module,
    pub name: &'static str,
    pub args: PhantomData<fn(A)>,
}

/// Declares the kernels of `kernels/<module>.cu`: `kernels!("scan": CUMSUM = cumsum(Args));`.
macro_rules! kernels {
    ($module:literal: $($visibility:vis $constant:ident = $name:ident($args:ty)),+ $(,)?) => {
        static PTX: &str =
            concat!(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $module, ".ptx")), "\0");
        $($visibility static $constant: $crate::abi::Kernel<$args> = $crate::abi::Kernel {
            module: $crate::driver::Module { name: $module, ptx: PTX },
            name: stringify!($name),
            args: std::marker::PhantomData,
        };)+
    };
}
pub(crate) use kernels;

/// An array of `i32` or `i64`. The default is no array.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Ints {
    pub data: u64,
    pub width: usize,
}

impl Ints {
    pub fn i64(data: u64) -> Self {
        Self { data, width: 8 }
    }
}

/// An array of one of [`DType::NUMBERS`].
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Numbers {
    data: u64,
    number_type: u64,
}

impl Numbers {
    pub fn new(data: u64, dtype: DType) -> Self {
        Self { data, number_type: number_type(dtype) }
    }
}

/// `NumberType` in `numbers.cuh`.
pub(crate) fn number_type(dtype: DType) -> u64 {
    match dtype {
        DType::I32 => 0,
        DType::I64 => 1,
        DType::F16 => 2,
        DType::BF16 => 3,
        DType::F32 => 4,
        DType::F64 => 5,
        other => unreachable!("making the call refuses {other}"),
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Divisor {
    value: u64,
    magic: u64,
    pre_shift: u32,
    post_shift: u32,
}

impl Divisor {
    /// Division by a size. A size of 0 leaves nothing to divide, and counts as 1.
    pub fn by(size: usize) -> Self {
        serrate_core::Divisor::new(size as u64).unwrap_or(serrate_core::Divisor::ONE).into()
    }
}

impl From<serrate_core::Divisor> for Divisor {
    fn from(divisor: serrate_core::Divisor) -> Self {
        Self {
            value: divisor.get(),
            magic: divisor.magic(),
            pre_shift: divisor.pre_shift(),
            post_shift: divisor.post_shift(),
        }
    }
}

/// The widest access, up to 16 bytes, that divides every number or-ed into `bits`.
pub(crate) fn widest_unit(bits: u64) -> usize {
    1 << (bits | 16).trailing_zeros()
}

/// A copy of rows. The default copies nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Move {
    from: u64,
    pub to: u64,
    pub unit: usize,
    width: Divisor,
    size: usize,
    pub blocks: usize,
}

impl Move {
    /// A copy that writes `rows` rows of `row_bytes` each.
    pub fn new(from: u64, to: u64, rows: usize, row_bytes: usize) -> Self {
        Self::by_units(widest_unit(from | to | row_bytes as u64), from, to, rows, row_bytes)
    }

    /// The same in accesses of `unit` bytes, which divides both addresses and the row's size.
    pub fn by_units(unit: usize, from: u64, to: u64, rows: usize, row_bytes: usize) -> Self {
        let (width, size) = (row_bytes / unit, rows * (row_bytes / unit));
        Self { from, to, unit, width: Divisor::by(width), size, blocks: tiles(size) }
    }
}
