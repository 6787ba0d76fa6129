//! Borrowed arrays whose element type is a run-time value.
//!
//! Backends see only these, so a kernel is compiled once rather than in every crate that calls it.

use crate::{Constraint, DType, Element, Error, Host, Integer, Memory, Result, check};

/// A borrowed, contiguous, aligned array. [`Input::array`](crate::Input::array) makes one.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a, M: Memory = Host> {
    bytes: M::Bytes<'a>,
    dtype: DType,
    len: usize,
}

impl<'a, M: Memory> Array<'a, M> {
    #[inline]
    pub(crate) fn aligned(bytes: M::Bytes<'a>, dtype: DType) -> Self {
        let len = M::extent(bytes).1.checked_div(dtype.size()).unwrap_or(0);
        Self { bytes, dtype, len }
    }

    /// Reads `bytes` as whole, aligned elements of `dtype`.
    pub fn from_bytes(argument: &'static str, bytes: M::Bytes<'a>, dtype: DType) -> Result<Self> {
        let (address, size) = M::extent(bytes);
        let aligned = address.is_multiple_of(dtype.align() as u64);
        if size != 0 && !(aligned && size.is_multiple_of(dtype.size())) {
            let value = format!("{size} bytes at {address:#x}");
            let requirement = format!("be whole, aligned {dtype} elements");
            return Err(Error::new(Constraint::Divisible, argument, value, requirement));
        }
        Ok(Self::aligned(bytes, dtype))
    }

    /// Borrows `buffer`.
    pub fn of<T: Element>(buffer: &'a M::Buffer<T>) -> Self {
        Self::aligned(M::bytes(buffer), DType::of::<T>())
    }

    /// The same array for a shorter time, to combine it with arrays of other lifetimes.
    pub fn shorten<'short>(self) -> Array<'short, M>
    where
        'a: 'short,
    {
        let Self { bytes, dtype, len } = self;
        let bytes = M::shorten(bytes);
        Array { bytes, dtype, len }
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> M::Bytes<'a> {
        self.bytes
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<'a> Array<'a> {
    /// The elements as `T`.
    ///
    /// # Panics
    ///
    /// Unless `T` has the size and alignment of [`dtype`](Self::dtype).
    #[inline]
    pub fn as_slice<T: Element>(&self) -> &'a [T] {
        assert_eq!(size_of::<T>(), self.dtype.size(), "wrong element size");
        if self.is_empty() {
            return &[];
        }
        bytemuck::cast_slice(self.bytes)
    }

    /// The elements as integers.
    ///
    /// # Panics
    ///
    /// Unless the type is one of [`DType::INTEGERS`]; see [`check::integers`].
    #[inline]
    pub fn ints(&self) -> Ints<'a> {
        match self.dtype {
            DType::I32 => Ints::I32(self.as_slice()),
            DType::I64 => Ints::I64(self.as_slice()),
            other => panic!("{other} is not an index type"),
        }
    }
}

/// Host integers of either width.
#[derive(Clone, Copy, Debug)]
pub enum Ints<'a> {
    /// 32 bits each.
    I32(&'a [i32]),
    /// 64 bits each.
    I64(&'a [i64]),
}

/// Evaluates an expression on the typed slice inside an [`Ints`], once for each width.
#[macro_export]
macro_rules! with_ints {
    ($ints:expr, $slice:pat => $body:expr) => {
        match $ints {
            $crate::Ints::I32($slice) => $body,
            $crate::Ints::I64($slice) => $body,
        }
    };
}

impl<'a> Ints<'a> {
    /// The number of integers.
    #[inline]
    pub fn len(self) -> usize {
        with_ints!(self, slice => slice.len())
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The integer at `index`, which must be in bounds.
    #[inline]
    pub fn get(self, index: usize) -> i64 {
        with_ints!(self, slice => Into::<i64>::into(slice[index]))
    }

    /// The integer at `index`, read as an unsigned number of its own width.
    #[inline]
    pub fn bits(self, index: usize) -> u64 {
        with_ints!(self, slice => slice[index].bits())
    }

    /// The integers in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = i64> + Clone + 'a {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The integers in `range`, which must be in bounds.
    #[inline]
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::I32(slice) => Self::I32(&slice[range]),
            Self::I64(slice) => Self::I64(&slice[range]),
        }
    }
}

/// An array read as rows of equal width.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, M: Memory = Host> {
    array: Array<'a, M>,
    count: usize,
    width: usize,
}

impl<'a, M: Memory> Rows<'a, M> {
    /// `count` rows of `width` elements; either may be zero.
    pub fn new(
        argument: &'static str,
        array: Array<'a, M>,
        count: usize,
        width: usize,
    ) -> Result<Self> {
        if count.checked_mul(width) != Some(array.len()) {
            let requirement = format!("have {count} rows of {width}");
            return Err(Error::new(Constraint::Count, argument, array.len(), requirement));
        }
        Ok(Self { array, count, width })
    }

    /// As many rows of `width` elements as `array` holds.
    pub fn of_width(argument: &'static str, array: Array<'a, M>, width: usize) -> Result<Self> {
        check::count_multiple(argument, array.len(), width, "the row width")?;
        Self::new(argument, array, array.len().checked_div(width).unwrap_or(0), width)
    }

    /// The same rows for a shorter time; see [`Array::shorten`].
    pub fn shorten<'short>(self) -> Rows<'short, M>
    where
        'a: 'short,
    {
        let Self { array, count, width } = self;
        let array = array.shorten();
        Rows { array, count, width }
    }

    /// All the elements, row by row.
    pub fn array(&self) -> Array<'a, M> {
        self.array
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Elements per row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Bytes per row.
    pub fn row_bytes(&self) -> usize {
        self.width.saturating_mul(self.array.dtype().size())
    }
}

impl<'a> Rows<'a> {
    /// The bytes of the rows in `range`, which must be in bounds.
    pub fn bytes_of(&self, range: std::ops::Range<usize>) -> &'a [u8] {
        &self.array.bytes()[range.start * self.row_bytes()..range.end * self.row_bytes()]
    }
}

impl<'a, M: Memory> From<Array<'a, M>> for Rows<'a, M> {
    /// One row per element.
    fn from(array: Array<'a, M>) -> Self {
        let (count, width) = (array.len(), 1);
        Self { array, count, width }
    }
}

/// Bags of rows, with optional weights: a [`Batch`](crate::Batch) with its types erased.
#[derive(Clone, Copy, Debug)]
pub struct Jagged<'a, M: Memory = Host> {
    /// The number of rows in each bag.
    pub lengths: Array<'a, M>,
    /// The rows of every bag, back to back.
    pub values: Rows<'a, M>,
    /// A row of weights for each row of values.
    pub weights: Option<Rows<'a, M>>,
}

impl<'a, M: Memory> Jagged<'a, M> {
    /// The same bags for a shorter time; see [`Array::shorten`].
    pub fn shorten<'short>(self) -> Jagged<'short, M>
    where
        'a: 'short,
    {
        Jagged {
            lengths: self.lengths.shorten(),
            values: self.values.shorten(),
            weights: self.weights.map(Rows::shorten),
        }
    }
}
