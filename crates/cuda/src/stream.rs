//! A stream, and the memory whose life is ordered on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys::{self, CUresult, CUstream};
use serrate_core::{Error, Result};

use crate::driver::{Gpu, Status, despite_captures};
use crate::faults::Faults;

#[derive(Debug)]
pub(crate) struct Stream {
    pub gpu: &'static Gpu,
    pub faults: Arc<Faults>,
    /// Unique in the process.
    pub id: u64,
    handle: usize,
    owned: bool,
}

impl Stream {
    pub fn create(gpu: &'static Gpu) -> Result<Self> {
        let (faults, _entered) = (Arc::new(Faults::new(gpu)?), gpu.enter()?);
        let create = || result::stream::create(StreamKind::NonBlocking).must("create a stream");
        let handle = despite_captures(create)?;
        // SAFETY: the stream is new, and only this value destroys it.
        let mut stream = unsafe { Self::borrow(gpu, faults, handle) };
        stream.owned = true;
        Ok(stream)
    }

    /// # Safety
    ///
    /// `handle` is a stream of `gpu`'s primary context, and outlives the result.
    pub unsafe fn borrow(gpu: &'static Gpu, faults: Arc<Faults>, handle: CUstream) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { gpu, faults, id, handle: handle as usize, owned: false }
    }

    pub fn handle(&self) -> CUstream {
        self.handle as CUstream
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the stream is alive.
        let status = unsafe { result::stream::is_capturing(self.handle()) };
        Ok(status.must("query the stream")?
            != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Refuses what a graph cannot record, before the driver would abandon the capture over it.
    pub fn refuse_in_capture(&self, what: &str, requirement: &str) -> Result<()> {
        if self.is_capturing()? {
            let found = format!("{what} while a graph is being captured");
            return Err(crate::driver::device_error(found, requirement));
        }
        Ok(())
    }

    /// Waits for the work queued so far.
    pub fn wait(&self) -> Result<()> {
        let _entered = self.gpu.enter()?;
        // SAFETY: the stream is alive.
        unsafe { result::stream::synchronize(self.handle()) }.must("finish the queued work")
    }

    /// Queues a copy of `bytes` to a new allocation. They may be dropped at once.
    pub fn upload(self: &Arc<Self>, bytes: &[u8]) -> Result<Allocation> {
        self.refuse_in_capture("data or a plan is uploaded", "be used once before the capture")?;
        let (allocation, _entered) = (self.allocate("upload", bytes.len())?, self.gpu.enter()?);
        if !bytes.is_empty() {
            // SAFETY: the allocation holds the bytes. The driver stages pageable memory before
            // it returns; the wait below covers memory that the caller has pinned.
            unsafe { result::memcpy_htod_async(allocation.address, bytes, self.handle()) }
                .must("copy to the device")?;
            if is_pinned(bytes) {
                self.wait()?;
            }
        }
        Ok(allocation)
    }

    /// Waits for the work queued so far, and copies from `address`.
    ///
    /// # Safety
    ///
    /// `address` starts as many bytes of device memory as `bytes` has.
    pub unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let requirement = "not be; state the size of an output that depends on the data";
        self.refuse_in_capture("the device is waited for", requirement)?;
        let _entered = self.gpu.enter()?;
        if !bytes.is_empty() {
            // SAFETY: the caller vouches for `address`, and `bytes` is borrowed past the wait.
            unsafe { result::memcpy_dtoh_async(bytes, address, self.handle()) }
                .must("copy from the device")?;
        }
        self.wait()
    }

    /// Uninitialised memory, aligned to 256 bytes. `what` names it in an error.
    pub fn allocate(self: &Arc<Self>, what: &'static str, size: usize) -> Result<Allocation> {
        let mut address = 0;
        if size > isize::MAX as usize {
            return Err(Error::allocation(what, size));
        }
        if size > 0 {
            let entered = self.gpu.enter()?;
            let pool = self.gpu.pool(&entered)?;
            // SAFETY: the pool and the stream are alive, and the pointer is to a local.
            match unsafe { sys::cuMemAllocFromPoolAsync(&mut address, size, pool, self.handle()) } {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(Error::allocation(what, size)),
                status => status.must("allocate memory")?,
            }
        }
        Ok(Allocation { address, size, stream: Arc::clone(self) })
    }
}

fn is_pinned(bytes: &[u8]) -> bool {
    // SAFETY: this only looks the address up, and fails for ordinary memory.
    let status = unsafe { sys::cuMemHostGetFlags(&mut 0, bytes.as_ptr().cast_mut().cast()) };
    status == CUresult::CUDA_SUCCESS
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Queued kernels may still report to `faults`.
        let (_, _entered) = (despite_captures(|| self.wait()), self.gpu.enter());
        if self.owned {
            // SAFETY: this value created the stream, and nothing else refers to it.
            let _ = unsafe { result::stream::destroy(self.handle()) };
        }
    }
}

/// Device memory that is freed after the work queued on its stream.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub address: u64,
    pub size: usize,
    pub stream: Arc<Stream>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.size > 0 {
            let _entered = self.stream.gpu.enter();
            // SAFETY: the memory is ours, and only work on this stream uses it.
            let _ = unsafe { result::free_async(self.address, self.stream.handle()) };
        }
    }
}
