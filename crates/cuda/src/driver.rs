//! A GPU as the driver presents it: its context, its memory pool and its loaded kernels.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};
use serrate_core::{Constraint, Error, Result};

const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);
/// The pool keeps this much freed memory for later calls, and gives the rest back.
const POOL_RESERVE: u64 = 1 << 30;

/// An error of the device, as opposed to one in a call's arguments.
pub(crate) fn device_error(found: impl Into<String>, requirement: &str) -> Error {
    Error::new(Constraint::Device, "CUDA", found.into(), requirement)
}

/// Turns a driver's status into an error that says what it should have done.
pub(crate) trait Status {
    type Value;
    fn must(self, action: &str) -> Result<Self::Value>;
}

impl<T> Status for Result<T, DriverError> {
    type Value = T;

    fn must(self, action: &str) -> Result<T> {
        self.map_err(|error| {
            let text = error.error_string().map_or("unknown error".into(), CStr::to_string_lossy);
            device_error(format!("{text} ({:?})", error.0), action)
        })
    }
}

impl Status for CUresult {
    type Value = ();

    fn must(self, action: &str) -> Result<()> {
        self.result().must(action)
    }
}

/// Nothing that a mutex guards in this crate is left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A compiled source file of `kernels/`. The text ends in NUL.
pub(crate) struct Module {
    pub name: &'static str,
    pub ptx: &'static str,
}

/// One GPU. It is opened once and stays open, as with the CUDA runtime.
#[derive(Debug)]
pub(crate) struct Gpu {
    pub name: String,
    pub ordinal: i32,
    // Driver handles may be used from any thread, so they are kept as addresses.
    context: usize,
    pool: OnceLock<Result<usize>>,
    modules: Mutex<HashMap<&'static str, usize>>,
    functions: Mutex<HashMap<&'static str, usize>>,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal as usize == ordinal) {
            return Ok(gpu);
        }
        start_driver()?;
        let count = result::device::get_count().must("count the devices")?;
        let ordinal = i64::try_from(ordinal).unwrap_or(i64::MAX);
        let ordinal = serrate_core::check::index("device", ordinal, count as usize)? as i32;
        let gpu = Box::leak(Box::new(Self::connect(ordinal)?));
        open.push(gpu);
        Ok(gpu)
    }

    fn connect(ordinal: i32) -> Result<Self> {
        let device = result::device::get(ordinal).must("find the device")?;
        let name = result::device::get_name(device).must("name the device")?;
        // SAFETY: `device` came from the driver.
        let read = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        let major = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        let minor = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
        let (major, minor) = (major.must("describe the GPU")?, minor.must("describe the GPU")?);
        if (major, minor) < OLDEST_CAPABILITY {
            let found = format!("{name} has compute capability {major}.{minor}");
            return Err(device_error(found, "have 7.5 or later"));
        }
        // SAFETY: as above. The context is never released.
        let context = unsafe { result::primary_ctx::retain(device) }.must("open the device")?;
        Ok(Self {
            name,
            ordinal,
            context: context as usize,
            pool: OnceLock::new(),
            modules: Mutex::default(),
            functions: Mutex::default(),
        })
    }

    /// Makes this GPU the thread's current one, until the guard is dropped.
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: the context lives as long as the process.
        unsafe { sys::cuCtxPushCurrent_v2(self.context as sys::CUcontext) }
            .must("select the device")?;
        Ok(Entered(std::marker::PhantomData))
    }

    /// A pool of our own, so that its setting does not change the process's default one.
    pub fn pool(&self, _: &Entered) -> Result<sys::CUmemoryPool> {
        let create = || {
            // SAFETY: zero is a valid value of every field, in every version of the struct.
            let mut settings: sys::CUmemPoolProps = unsafe { std::mem::zeroed() };
            settings.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let location =
                [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, self.ordinal];
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            let (mut pool, mut reserve) = (null_mut(), POOL_RESERVE);
            // SAFETY: a location is two ints, whose Rust names differ between cudarc's CUDA
            // versions. The pointers are to locals of the types that the driver expects.
            unsafe {
                (&raw mut settings.location).cast::<[i32; 2]>().write(location);
                sys::cuMemPoolCreate(&mut pool, &settings).must("create a memory pool")?;
                sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut reserve).cast())
                    .must("configure a memory pool")?;
            }
            Ok(pool as usize)
        };
        let pool = self.pool.get_or_init(|| despite_captures(create));
        pool.clone().map(|pool| pool as sys::CUmemoryPool)
    }

    /// The kernel `name`. The driver compiles its module when it is first asked for.
    pub fn function(
        &self,
        _: &Entered,
        module: &Module,
        name: &'static str,
    ) -> Result<sys::CUfunction> {
        let mut functions = lock(&self.functions);
        if let Some(&function) = functions.get(name) {
            return Ok(function as sys::CUfunction);
        }
        let function = despite_captures(|| {
            let mut modules = lock(&self.modules);
            let handle = match modules.get(module.name) {
                Some(&handle) => handle as sys::CUmodule,
                // SAFETY: the PTX ends in NUL.
                None => unsafe { result::module::load_data(module.ptx.as_ptr().cast()) }
                    .must("compile the kernels")?,
            };
            modules.insert(module.name, handle as usize);
            let name = CString::new(name).unwrap_or_default();
            // SAFETY: modules are never unloaded.
            unsafe { result::module::get_function(handle, name) }.must("find a kernel")
        })?;
        functions.insert(name, function as usize);
        Ok(function)
    }
}

/// Proof that a GPU's context is current on this thread.
pub(crate) struct Entered(std::marker::PhantomData<*const ()>);

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this pops what `Gpu::enter` pushed on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

/// Runs one-time setup that the driver would otherwise refuse while a graph is being captured.
pub(crate) fn despite_captures<T>(setup: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: this swaps the thread's mode with a local.
    let mut swap = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    swap().must("change the capture mode")?;
    let outcome = setup();
    swap().must("restore the capture mode")?;
    outcome
}

fn start_driver() -> Result<()> {
    // SAFETY: this loads the system's CUDA driver. cudarc would panic later if it were missing.
    if !unsafe { sys::is_culib_present() } {
        let requirement = "be installed, and on the library path, to use a GPU";
        return Err(device_error("no NVIDIA driver (libcuda) was found", requirement));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuDriverGetVersion(&mut version) }.must("tell its version")?;
    if version < OLDEST_DRIVER {
        let found = format!("the driver supports {}.{}", version / 1000, version % 1000 / 10);
        return Err(device_error(found, "support 12.0 or later"));
    }
    result::init().must("find a usable GPU")
}
