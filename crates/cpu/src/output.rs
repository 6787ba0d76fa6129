//! Uninitialised memory: outputs that the caller provides, and scratch space.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::slice;

use serrate_core::{Constraint, Element, Error, Result, check};

use crate::{Cpu, pages};

/// Where [`Cpu`](crate::Cpu) writes one output. `Vec<T>` is one; a binding can allocate its own.
pub trait Sink {
    /// Drops the old contents, and returns exactly `bytes` bytes, aligned for the output's type.
    fn reserve(&mut self, bytes: usize) -> Result<&mut [MaybeUninit<u8>]>;

    /// Makes those bytes the contents. It is not called if the operator fails.
    ///
    /// # Safety
    ///
    /// The last call was to `reserve` with the same `bytes`, and all of them have been written.
    unsafe fn commit(&mut self, bytes: usize);
}

impl<T: Element> Sink for Vec<T> {
    fn reserve(&mut self, bytes: usize) -> Result<&mut [MaybeUninit<u8>]> {
        check::count_multiple("output", bytes, size_of::<T>(), "the element size")?;
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        self.clear();
        if self.capacity() < len {
            // Growing in place would copy the old contents. Some slack lets batches vary in size.
            let slack = if self.capacity() == 0 { 0 } else { len / 8 };
            *self = Vec::new();
            (self.try_reserve_exact(len + slack))
                .map_err(|_| Error::allocation("output", bytes))?;
        }
        // SAFETY: the vector is empty and has room for `len` elements, which are `bytes` bytes.
        Ok(unsafe { slice::from_raw_parts_mut(self.as_mut_ptr().cast(), bytes) })
    }

    unsafe fn commit(&mut self, bytes: usize) {
        // SAFETY: `reserve` made the room, the caller filled it, and any bits are a valid `T`.
        unsafe { self.set_len(bytes.checked_div(size_of::<T>()).unwrap_or(0)) }
    }
}

/// Space reserved in a [`Sink`], as a slice of uninitialised `T`.
pub(crate) struct Output<'a, T> {
    sink: &'a mut dyn Sink,
    start: *mut MaybeUninit<T>,
    len: usize,
}

impl<'a, T: Element> Output<'a, T> {
    /// Reserves `len` elements.
    pub fn new(sink: &'a mut dyn Sink, len: usize) -> Result<Self> {
        let bytes = check::size("output", &[len, size_of::<T>()])?;
        let space = sink.reserve(bytes)?;
        check::count("output", space.len(), bytes, "the bytes asked for")?;
        pages::prepare(space);
        let start = match bytes {
            0 => std::ptr::dangling_mut(),
            _ => space.as_mut_ptr().cast::<MaybeUninit<T>>(),
        };
        if !start.is_aligned() {
            let requirement = format!("have an address that is a multiple of {}", align_of::<T>());
            return Err(Error::new(Constraint::Divisible, "output", start.addr(), requirement));
        }
        Ok(Self { sink, start, len })
    }

    /// Like [`new`](Self::new), for an output that every task writes all over. Threads that fault
    /// on one huge page at once would each clear a copy, so fresh memory is mapped beforehand.
    pub fn for_scatter(cpu: &Cpu, sink: &'a mut dyn Sink, len: usize) -> Result<Self> {
        let mut out = Self::new(sink, len)?;
        pages::populate(cpu, &mut out);
        Ok(out)
    }

    /// Writes a whole output from `values`.
    pub fn store(sink: &'a mut dyn Sink, values: &[T]) -> Result<()> {
        let mut out = Self::new(sink, values.len())?;
        write_slice(&mut out, values);
        // SAFETY: every element has just been written.
        unsafe { out.finish() };
        Ok(())
    }

    /// Hands the elements to the sink.
    ///
    /// # Safety
    ///
    /// Every element has been written.
    pub unsafe fn finish(self) {
        // SAFETY: `new` reserved these bytes, and has held the sink since; the caller wrote them.
        unsafe { self.sink.commit(self.len * size_of::<T>()) }
    }
}

impl<T> Deref for Output<'_, T> {
    type Target = [MaybeUninit<T>];

    fn deref(&self) -> &Self::Target {
        // SAFETY: `new` checked the size and alignment, and the sink stays borrowed and untouched.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> DerefMut for Output<'_, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// A slice that several tasks write at once, each at places of its own.
#[derive(Clone, Copy)]
pub(crate) struct Disjoint<'a, T> {
    start: *mut MaybeUninit<T>,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: every access is through an unsafe method whose caller rules out overlap.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}
// SAFETY: as for `Sync`.
unsafe impl<T: Send> Send for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(slice: &'a mut [MaybeUninit<T>]) -> Self {
        let (start, len, borrow) = (slice.as_mut_ptr(), slice.len(), PhantomData);
        Self { start, len, borrow }
    }

    /// Writes one element.
    ///
    /// # Safety
    ///
    /// `index` is in bounds, and no other task is using it.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, value: T) {
        debug_assert!(index < self.len);
        // SAFETY: the caller's promise.
        unsafe { self.start.add(index).write(MaybeUninit::new(value)) }
    }

    /// Starts loading an element, which need not exist.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        crate::rows::prefetch_at(self.start.wrapping_add(index));
    }

    /// Starts loading what a run of writes at `index` will soon reach.
    #[inline(always)]
    pub fn prefetch_after(&self, index: usize) {
        self.prefetch(index + 192 / size_of::<T>());
    }

    /// The address of an element. Panics if it is out of bounds.
    #[inline(always)]
    pub fn place(&self, index: usize) -> *mut MaybeUninit<T> {
        assert!(index < self.len);
        self.start.wrapping_add(index)
    }

    /// A range of the slice. Panics if it is out of bounds.
    ///
    /// # Safety
    ///
    /// Nothing else uses `range` while the result lives.
    #[inline(always)]
    pub unsafe fn slice(&self, range: Range<usize>) -> &'a mut [MaybeUninit<T>] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

impl<'a> Disjoint<'a, u8> {
    /// The same memory as rows of `N` bytes.
    #[inline(always)]
    pub fn rows<const N: usize>(self) -> Disjoint<'a, [u8; N]> {
        Disjoint { start: self.start.cast(), len: self.len / N, borrow: PhantomData }
    }
}

/// Copies `values` into `out`, which has the same length.
#[inline(always)]
pub(crate) fn write_slice<T: Copy>(out: &mut [MaybeUninit<T>], values: &[T]) {
    // SAFETY: `MaybeUninit<T>` has the layout of `T`, and the view is read-only.
    out.copy_from_slice(unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) });
}

/// Fills `out` with `value`, and returns it initialised.
#[inline(always)]
pub(crate) fn fill<T: Copy>(out: &mut [MaybeUninit<T>], value: T) -> &mut [T] {
    out.fill(MaybeUninit::new(value));
    // SAFETY: every element has just been written.
    unsafe { slice::from_raw_parts_mut(out.as_mut_ptr().cast(), out.len()) }
}

/// Reads `values` as initialised.
///
/// # Safety
///
/// Every element has been written.
#[inline(always)]
pub(crate) unsafe fn assume_init<T>(values: &[MaybeUninit<T>]) -> &[T] {
    // SAFETY: the caller's promise; `MaybeUninit<T>` has the layout of `T`.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
}

/// Writes `convert` of each of `values` to the start of `out`, and returns that part initialised.
#[inline(always)]
pub(crate) fn write_each<V, T>(
    out: &mut [MaybeUninit<T>],
    values: impl ExactSizeIterator<Item = V>,
    convert: impl Fn(V) -> T,
) -> &mut [T] {
    let mut written = 0;
    for (out, value) in out[..values.len()].iter_mut().zip(values) {
        out.write(convert(value));
        written += 1;
    }
    // SAFETY: the first `written` elements have just been written.
    unsafe { slice::from_raw_parts_mut(out.as_mut_ptr().cast(), written) }
}

/// `len` uninitialised elements of scratch space, or an error if they cannot be allocated.
pub(crate) fn scratch<T>(len: usize) -> Result<Vec<MaybeUninit<T>>> {
    let bytes = check::size("scratch space", &[len, size_of::<T>()])?;
    let mut space = Vec::new();
    space.try_reserve_exact(len).map_err(|_| Error::allocation("scratch space", bytes))?;
    // SAFETY: there is room for `len` elements, and `MaybeUninit` needs no initialising.
    unsafe { space.set_len(len) };
    pages::prepare(&mut space);
    Ok(space)
}
