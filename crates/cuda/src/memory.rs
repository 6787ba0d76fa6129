//! Arrays in device memory: owned, borrowed, and about to be written.

use std::marker::PhantomData;

use serrate_core::{Element, Error, Input, Memory, Result};

use crate::Cuda;
use crate::stream::Allocation;

/// The memory of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device;

impl Memory for Device {
    type Bytes<'a> = DeviceBytes<'a>;
    type Buffer<T: Element> = DeviceBuffer<T>;

    fn extent(bytes: DeviceBytes<'_>) -> (u64, usize) {
        (bytes.address, bytes.len)
    }

    fn shorten<'short, 'long: 'short>(bytes: Self::Bytes<'long>) -> Self::Bytes<'short> {
        bytes
    }

    fn bytes<T: Element>(buffer: &DeviceBuffer<T>) -> DeviceBytes<'_> {
        let stream = buffer.allocation.as_ref().map(|allocation| allocation.stream.id);
        DeviceBytes { address: buffer.address(), len: buffer.size, stream, borrow: PhantomData }
    }

    fn clear<T: Element>(buffer: &mut DeviceBuffer<T>) {
        buffer.size = 0;
    }
}

/// Borrowed bytes of device memory.
#[derive(Clone, Copy, Debug)]
pub struct DeviceBytes<'a> {
    address: u64,
    len: usize,
    /// The stream that orders the memory's life, unless the memory is foreign.
    stream: Option<u64>,
    borrow: PhantomData<&'a [u8]>,
}

impl DeviceBytes<'_> {
    /// Borrows `len` bytes that something else allocated.
    ///
    /// # Safety
    ///
    /// The bytes must be memory of the GPU whose operators are given them. They must be ready in
    /// the order of that [`Cuda`]'s stream, and neither change nor be freed before the calls that
    /// read them have run.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self { address, len, stream: None, borrow: PhantomData }
    }

    /// The address, for work on `cuda`'s stream. Another stream could free it under that work.
    pub(crate) fn address_for(self, cuda: &Cuda) -> Result<u64> {
        if self.len > 0 && self.stream.is_some_and(|stream| stream != cuda.stream().id) {
            let requirement = "be used with the `Cuda` that made it, or a clone of that";
            return Err(crate::driver::device_error("a buffer is of another stream", requirement));
        }
        Ok(self.address)
    }
}

/// A typed borrow of foreign device memory, which any operator takes as an input.
#[derive(Clone, Copy, Debug)]
pub struct DeviceSlice<'a, T>(DeviceBytes<'a>, PhantomData<T>);

impl<T: Element> DeviceSlice<'_, T> {
    /// Borrows `len` elements that something else allocated.
    ///
    /// # Safety
    ///
    /// As for [`DeviceBytes::from_raw`], and `address` must be aligned for `T`.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        // SAFETY: the caller vouches for the memory.
        Self(unsafe { DeviceBytes::from_raw(address, len * size_of::<T>()) }, PhantomData)
    }
}

impl<'a, T: Element> Input<'a> for DeviceSlice<'a, T> {
    type Item = T;
    type Memory = Device;

    fn bytes(self) -> DeviceBytes<'a> {
        self.0
    }
}

/// An owned array on a GPU. It keeps its capacity when an operator overwrites it.
///
/// It belongs to the stream of the [`Cuda`] that filled it, and is freed in that stream's order.
#[derive(Debug)]
pub struct DeviceBuffer<T> {
    allocation: Option<Allocation>,
    /// In bytes.
    size: usize,
    element: PhantomData<T>,
}

impl<T> DeviceBuffer<T> {
    pub(crate) fn filled(allocation: Allocation) -> Self {
        Self { size: allocation.size, allocation: Some(allocation), element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.size.checked_div(size_of::<T>()).unwrap_or(0)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// The device pointer to the first element, for other CUDA code.
    pub fn address(&self) -> u64 {
        self.allocation.as_ref().map_or(0, |allocation| allocation.address)
    }
}

impl<T> Default for DeviceBuffer<T> {
    fn default() -> Self {
        Self { allocation: None, size: 0, element: PhantomData }
    }
}

impl<'a, T: Element> Input<'a> for &'a DeviceBuffer<T> {
    type Item = T;
    type Memory = Device;

    fn bytes(self) -> DeviceBytes<'a> {
        Device::bytes(self)
    }
}

/// Where a kernel writes one output: a [`DeviceBuffer`], a [`RawSink`], or a framework's tensor.
///
/// # Safety
///
/// `reserve` must return the address, a multiple of 16, of `size` writable bytes on `cuda`'s GPU.
/// Nothing else may use or free them until the work queued on its stream by that call has run.
pub unsafe trait Sink {
    /// Makes the output `size` bytes long. Its old contents are not needed.
    fn reserve(&mut self, cuda: &Cuda, size: usize) -> Result<u64>;
}

// SAFETY: the allocation is of `cuda`'s stream, large enough, aligned, and borrowed mutably.
unsafe impl<T> Sink for DeviceBuffer<T> {
    fn reserve(&mut self, cuda: &Cuda, size: usize) -> Result<u64> {
        let stream = cuda.stream();
        let fits = |old: &Allocation| old.size >= size && old.stream.id == stream.id;
        if size > 0 && !self.allocation.as_ref().is_some_and(fits) {
            stream.refuse_in_capture("an output grows", "be filled once before the capture")?;
            *self = Self::default();
            self.allocation = Some(stream.allocate("output", size)?);
        }
        self.size = size;
        Ok(self.address())
    }
}

/// Foreign device memory of a fixed capacity, as the place of an output.
#[derive(Debug)]
pub struct RawSink {
    address: u64,
    capacity: usize,
    size: usize,
}

impl RawSink {
    /// Offers `capacity` bytes. An output that needs more is an allocation error.
    ///
    /// # Safety
    ///
    /// The memory must be as [`Sink`] requires, for every call that is given this sink.
    pub unsafe fn new(address: u64, capacity: usize) -> Self {
        Self { address, capacity, size: 0 }
    }

    /// The size in bytes of the last output.
    pub fn size(&self) -> usize {
        self.size
    }
}

// SAFETY: the caller of `new` vouches for `capacity` bytes, and no more are handed out.
unsafe impl Sink for RawSink {
    fn reserve(&mut self, _: &Cuda, size: usize) -> Result<u64> {
        if size > self.capacity {
            return Err(Error::allocation("output", size));
        }
        self.size = size;
        Ok(self.address)
    }
}
