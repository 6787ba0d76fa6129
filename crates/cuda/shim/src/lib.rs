//! A stand-in for the CUDA driver, for tests on machines with no GPU.
//!
//! The build script compiles serrate's kernel sources for the host, together with a SIMT
//! scheduler and the few driver entry points the backend calls, into a library named
//! `libcuda.so`. After [`load`], cudarc finds that library, so `serrate-cuda` holds no test hooks
//! and everything above the driver's C interface is the code that ships.
//!
//! | Environment variable | Read | Effect |
//! |---|---|---|
//! | `SIMT_SANITIZE=address,undefined` | when building | compiles with these sanitizers |
//! | `SIMT_SEED=n` | when running | picks another family of schedules |
//! | `SIMT_SKIP_BARRIER=file:line` | when running | makes one `__syncthreads()` do nothing |
#![cfg(target_os = "linux")]

use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;

/// Loads the stand-in, in place of any real driver. Call it before the first use of CUDA.
///
/// # Panics
///
/// If the library that the build script wrote cannot be loaded.
pub fn load() {
    library();
}

/// What the calling thread has asked of the driver so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters {
    /// Kernel launches.
    pub launches: u64,
    /// Waits for a stream or for the device.
    pub synchronizations: u64,
    /// Copies from the host.
    pub uploads: u64,
    /// Allocations made, less allocations freed.
    pub live_allocations: i64,
}

/// Reads the calling thread's counters.
pub fn counters() -> Counters {
    // SAFETY: cpp/driver.cpp defines `simt_counters` with this signature and this layout.
    let read: extern "C" fn() -> Counters =
        unsafe { std::mem::transmute(symbol(c"simt_counters")) };
    read()
}

fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the handle is of a library that is never closed, and the name is a C string.
    let address = unsafe { libc::dlsym(library(), name.as_ptr()) };
    assert!(!address.is_null(), "the shim lacks {name:?}");
    address
}

fn library() -> *mut c_void {
    static HANDLE: OnceLock<usize> = OnceLock::new();
    *HANDLE.get_or_init(|| {
        let path = CString::new(env!("SHIM_LIBRARY")).expect("a path holds no NUL");
        // SAFETY: the library's initialisers only fill its own table of kernels.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        if handle.is_null() {
            // SAFETY: after a failed `dlopen`, `dlerror` returns a C string.
            panic!("{:?}", unsafe { CStr::from_ptr(libc::dlerror()) });
        }
        handle as usize
    }) as *mut c_void
}
