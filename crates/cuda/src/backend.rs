//! The backend: a stream of one GPU.

use std::any::Any;
use std::ffi::c_void;
use std::fmt::Debug;
use std::sync::Arc;

use cudarc::driver::result;
use serrate_core::{Array, Backend, Element, Error, Memory, Result};

use crate::bucketize::Plans;
use crate::driver::{Gpu, Status};
use crate::stream::Stream;
use crate::{Device, DeviceBuffer, Sink};

/// Runs operators on one stream of one GPU. Clones share the stream.
#[derive(Clone, Debug)]
pub struct Cuda {
    stream: Arc<Stream>,
    plans: Arc<Plans>,
    allocator: Option<Arc<dyn Allocator>>,
}

/// A source of the temporary memory that calls need, such as a framework's caching allocator.
///
/// # Safety
///
/// `allocate` must return the address, a multiple of 16, of `size` bytes that only work on the
/// stream may use, from now until the work queued before their owner is dropped has run.
pub unsafe trait Allocator: Debug + Send + Sync {
    /// The address of `size` bytes, and a value that frees them when it is dropped.
    fn allocate(&self, size: usize) -> Result<(u64, Box<dyn Any>)>;
}

impl Cuda {
    /// Opens GPU number `device`, with a stream of its own.
    ///
    /// It is an error if there is no driver or no such GPU, or if either is too old.
    pub fn new(device: usize) -> Result<Self> {
        let stream = Arc::new(Stream::create(Gpu::open(device)?)?);
        Ok(Self { stream, plans: Arc::default(), allocator: None })
    }

    /// A backend for the same GPU that queues its work on the caller's `stream`, a `CUstream` or
    /// `cudaStream_t`. The two share their deferred errors: either may report one of the other's.
    ///
    /// # Safety
    ///
    /// `stream` must be null or a stream of this GPU's primary context, which is the one that the
    /// CUDA runtime uses. It must outlive the result, its clones and the buffers they fill.
    #[must_use]
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Self {
        let faults = Arc::clone(&self.stream.faults);
        // SAFETY: the caller vouches for the stream.
        let stream = Arc::new(unsafe { Stream::borrow(self.stream.gpu, faults, stream.cast()) });
        Self { stream, plans: Arc::default(), allocator: None }
    }

    /// Takes temporary memory from `allocator`, and not from serrate's own pool.
    #[must_use]
    pub fn with_allocator(mut self, allocator: impl Allocator + 'static) -> Self {
        self.allocator = Some(Arc::new(allocator));
        self
    }

    /// The GPU's number.
    pub fn device(&self) -> usize {
        self.stream.gpu.ordinal as usize
    }

    /// The GPU's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.stream.gpu.name
    }

    /// The `CUstream`, for ordering other CUDA work with this backend's, or capturing a graph.
    pub fn raw_stream(&self) -> *mut c_void {
        self.stream.handle().cast()
    }

    /// Waits for the calls queued so far, and returns the first error that they found.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: no bytes are read.
        unsafe { self.read(0, &mut []) }
    }

    /// Returns the first error that the calls which have run so far found. Without one, it does
    /// not wait. Every operator starts with this.
    pub fn poll(&self) -> Result<()> {
        self.stream.faults.take(&self.stream)
    }

    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.stream
    }

    pub(crate) fn plans(&self) -> &Plans {
        &self.plans
    }

    pub(crate) fn temporary(&self, size: usize) -> Result<(u64, Box<dyn Any>)> {
        if let Some(allocator) = &self.allocator {
            return allocator.allocate(size);
        }
        let allocation = self.stream.allocate("temporary memory", size)?;
        Ok((allocation.address, Box::new(allocation)))
    }

    /// Copies from `address` once the queued calls have run, unless one of them found an error.
    ///
    /// # Safety
    ///
    /// `address` starts as many bytes of device memory as `bytes` has.
    pub(crate) unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the address.
        unsafe { self.stream.read(address, bytes) }?;
        self.poll()
    }
}

impl Backend for Cuda {
    type Memory = Device;
    type Out<'a> = &'a mut dyn Sink;

    fn out<T: Element>(buffer: &mut DeviceBuffer<T>) -> Self::Out<'_> {
        buffer
    }

    fn upload<T: Element>(&self, data: &[T]) -> Result<DeviceBuffer<T>> {
        self.stream.upload(bytemuck::cast_slice(data)).map(DeviceBuffer::filled)
    }

    fn download<T: Element>(&self, buffer: &DeviceBuffer<T>) -> Result<Vec<T>> {
        let address = Device::bytes(buffer).address_for(self)?;
        let mut data: Vec<T> = bytemuck::try_zeroed_vec(buffer.len())
            .map_err(|()| Error::allocation("download", buffer.len() * size_of::<T>()))?;
        // SAFETY: the buffer has that many elements.
        unsafe { self.read(address, bytemuck::cast_slice_mut(&mut data)) }?;
        Ok(data)
    }

    fn copy(&self, array: Array<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let size = Device::extent(array.bytes()).1;
        let (from, to) = (array.bytes().address_for(self)?, out.reserve(self, size)?);
        if size == 0 {
            return Ok(());
        }
        let _entered = self.stream.gpu.enter()?;
        // SAFETY: both addresses start `size` bytes that this stream may use.
        unsafe { result::memcpy_dtod_async(to, from, size, self.stream.handle()) }
            .must("copy within the device")
    }
}
