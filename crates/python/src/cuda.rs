//! The CUDA backend, on torch's memory and current stream.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, PoisonError};

use libloading::Library;
use serrate_core::bucketize::BucketizeOuts;
use serrate_core::{Array, Backend, Jagged};
use serrate_cuda::{
    Allocator, Cuda, Device as Gpu, DeviceBuffer, DeviceBytes, DeviceRouting, Sink,
};

use crate::abi::shim;
use crate::bucketize::{Plan, Routes, with_upstream_name};
use crate::{Device, Error, Output, Place, Result, Table, Tensor};

/// `c10::DeviceType::CUDA`.
const CUDA: i32 = 1;

pub fn register(table: &mut Table) {
    crate::accumulate::register::<Cuda>(table);
    crate::bucketize::register::<Cuda>(table);
    crate::pad::register::<Cuda>(table);
    crate::permute::register::<Cuda>(table);
    crate::pool::register::<Cuda>(table);
    crate::range::register::<Cuda>(table);
    crate::regroup::register::<Cuda>(table);
    crate::scan::register::<Cuda>(table);
    crate::select::register::<Cuda>(table);
    crate::unique::register::<Cuda>(table);
}

/// The CUDA part of LibTorch's stable C ABI. Each function returns zero on success.
#[derive(Debug)]
struct TorchCuda {
    select_device: unsafe extern "C-unwind" fn(i32, *mut *mut c_void) -> i32,
    restore_device: Release,
    current_stream: unsafe extern "C-unwind" fn(i32, *mut *mut c_void) -> i32,
    allocate: unsafe extern "C-unwind" fn(u64, *mut *mut c_void) -> i32,
    free: Release,
    _library: Library,
}

type Release = unsafe extern "C-unwind" fn(*mut c_void) -> i32;

static TORCH: LazyLock<Result<TorchCuda, libloading::Error>> = LazyLock::new(|| {
    // SAFETY: a CUDA tensor exists, so the library is already loaded under this name. Each
    // signature is that of the symbol's declaration, and the library is kept beside them.
    unsafe {
        let library = Library::new(libloading::library_filename("torch_cuda"))?;
        Ok(TorchCuda {
            select_device: *library.get("aoti_torch_create_cuda_guard")?,
            restore_device: *library.get("aoti_torch_delete_cuda_guard")?,
            current_stream: *library.get("aoti_torch_get_current_cuda_stream")?,
            allocate: *library.get("aoti_torch_cuda_caching_allocator_raw_alloc")?,
            free: *library.get("aoti_torch_cuda_caching_allocator_raw_delete")?,
            _library: library,
        })
    }
});

/// Something of torch's, and the function that gives it back.
struct Held(*mut c_void, Release);

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: the handle came from the function that pairs with this one, and is used no more.
        unsafe { (self.1)(self.0) };
    }
}

// SAFETY: torch's caching allocator hands out aligned blocks for the current device and stream,
// which are the backend's during `enter`, and reuses a freed block only later on that stream.
unsafe impl Allocator for &'static TorchCuda {
    fn allocate(&self, size: usize) -> serrate_core::Result<(u64, Box<dyn Any>)> {
        let mut start = null_mut();
        // SAFETY: the pointer is to a local.
        if unsafe { (self.allocate)(size as u64, &mut start) } != 0 {
            return Err(serrate_core::Error::allocation("temporary memory", size));
        }
        Ok((start as u64, Box::new(Held(start, self.free))))
    }
}

/// The backend for a stream of a device. All those of one device share their deferred errors,
/// since a graph is replayed on other streams than the one that captured it.
fn backend(torch: &'static TorchCuda, device: i32, stream: *mut c_void) -> Result<Cuda> {
    static BACKENDS: Mutex<BTreeMap<(i32, usize), Cuda>> = Mutex::new(BTreeMap::new());
    let mut backends = BACKENDS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = backends.get(&(device, stream.addr())) {
        return Ok(known.clone());
    }
    let sibling = match backends.range((device, 0)..=(device, usize::MAX)).next() {
        Some((_, sibling)) => sibling.clone(),
        None => Cuda::new(device as usize)?,
    };
    // SAFETY: the stream is of this device's primary context. The backend is never dropped, and
    // is used only while torch has this stream as its current one.
    let cuda = unsafe { sibling.on_stream(stream) }.with_allocator(torch);
    backends.insert((device, stream.addr()), cuda.clone());
    Ok(cuda)
}

fn place(cuda: &Cuda) -> Place {
    Place::Accelerator(CUDA, cuda.device() as i32)
}

impl Device for Cuda {
    const DISPATCH_KEY: &str = "CUDA";

    fn enter<R>(index: i32, kernel: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let torch = (TORCH.as_ref())
            .map_err(|error| Error::new(format!("torch's CUDA library is unusable: {error}")))?;
        let (mut guard, mut stream) = (null_mut(), null_mut());
        // SAFETY: the pointer is to a local.
        let status = unsafe { (torch.select_device)(index, &mut guard) };
        shim().ok(status, || format!("select GPU {index}"))?;
        let _selected = Held(guard, torch.restore_device);
        // SAFETY: as above.
        let status = unsafe { (torch.current_stream)(index, &mut stream) };
        shim().ok(status, || "find the current stream".to_owned())?;

        let cuda = backend(torch, index, stream)?;
        cuda.poll().map_err(|error| {
            let error = with_upstream_name(error);
            Error::new(format!("an earlier serrate call on GPU {index} failed: {error}"))
        })?;
        kernel(&cuda)
    }

    fn bytes<'a>(&self, tensor: &'a Tensor) -> Result<DeviceBytes<'a>> {
        let (start, len) = tensor.dense(place(self))?;
        // SAFETY: the tensor has `len` bytes there. As for any torch operator, they are ready on
        // the current stream, and not reused before the work queued there has run.
        Ok(unsafe { DeviceBytes::from_raw(start as u64, len) })
    }

    fn sink<'a>(output: &'a mut Output<'_>) -> &'a mut dyn Sink {
        output
    }
}

// SAFETY: the output is a new tensor on `cuda`'s device and stream, which torch aligns to 512.
unsafe impl Sink for Output<'_> {
    fn reserve(&mut self, cuda: &Cuda, size: usize) -> serrate_core::Result<u64> {
        self.allocate(place(cuda), size).map(|start| start as u64)
    }
}

/// One of a plan's tensors, which may have been left on the host.
struct Setting<'a> {
    tensor: &'a Tensor,
    uploaded: Option<DeviceBuffer<u8>>,
}

impl<'a> Setting<'a> {
    fn new(cuda: &Cuda, tensor: &'a Tensor) -> Result<Self> {
        let upload = || Ok(cuda.upload(serrate_cpu::Cpu::enter(0, |cpu| cpu.bytes(tensor))?)?);
        let uploaded: Option<Result<_>> = (tensor.place() == Place::Host).then(upload);
        Ok(Self { tensor, uploaded: uploaded.transpose()? })
    }

    fn array(&self, cuda: &Cuda) -> Result<Array<'_, Gpu>> {
        let bytes = match &self.uploaded {
            Some(buffer) => Array::<Gpu>::of::<u8>(buffer).bytes(),
            None => cuda.bytes(self.tensor)?,
        };
        Ok(Array::from_bytes(self.tensor.name(), bytes, self.tensor.dtype())?)
    }
}

impl Routes for Cuda {
    fn route_by(
        &self,
        plan: &Plan<'_>,
        source: Jagged<'_, Gpu>,
        batch_sizes: Option<Array<'_, Gpu>>,
        outs: BucketizeOuts<&mut dyn Sink>,
    ) -> Result<()> {
        if let Some(flags) = plan.keep_ids_per_feature.filter(|flags| flags.dtype().size() != 1) {
            return Err(flags.wrong_type("be bool"));
        }
        let setting = |tensor| Setting::new(self, tensor);
        let block_sizes = setting(plan.block_sizes)?;
        let total_blocks = plan.total_blocks.map(setting).transpose()?;
        let keep_ids = plan.keep_ids_per_feature.map(setting).transpose()?;
        let lists = plan.boundaries.iter().map(setting).collect::<Result<Vec<_>>>()?;
        let routing = DeviceRouting {
            buckets: plan.buckets,
            block_sizes: block_sizes.array(self)?,
            total_blocks: total_blocks.as_ref().map(|blocks| blocks.array(self)).transpose()?,
            boundaries: &lists.iter().map(|list| list.array(self)).collect::<Result<Vec<_>>>()?,
            keep_ids: plan.keep_ids,
            keep_ids_per_feature: keep_ids.as_ref().map(|flags| flags.array(self)).transpose()?,
        };
        self.run_bucketize_by(routing, source, batch_sizes, outs).map_err(with_upstream_name)
    }
}
