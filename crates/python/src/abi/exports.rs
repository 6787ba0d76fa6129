//! The C functions that `_library.py` calls through `ctypes`.
//!
//! Those that can fail return null or a message, which lasts until the thread's next failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::panic::catch_unwind;
use std::ptr::null;
use std::sync::atomic::Ordering;

use super::shim::{ABI_VERSION, fetch, load, shim};
use super::table::{ENTRY_POINTS, c_string, table};
use crate::{Error, Result};

fn report(outcome: Result<()>) -> *const c_char {
    thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());
    let Err(error) = outcome else { return null() };
    MESSAGE.with_borrow_mut(|message| {
        *message = c_string(&error.to_string());
        message.as_ptr()
    })
}

/// Finds LibTorch and builds the table. It must succeed before anything else is called.
#[unsafe(no_mangle)]
pub extern "C" fn serrate_load() -> *const c_char {
    let built = catch_unwind(|| _ = table()).map_err(|panic| Error::from_panic(&*panic));
    report(built.and_then(|()| load()))
}

/// The schema of kernel `index`, or null past the last kernel.
#[unsafe(no_mangle)]
pub extern "C" fn serrate_schema(index: usize) -> *const c_char {
    table().entries.get(index).map_or(null(), |entry| entry.schema.as_ptr())
}

/// The dispatch key of the device on which kernel `index` runs, or null past the last kernel.
#[unsafe(no_mangle)]
pub extern "C" fn serrate_dispatch_key(index: usize) -> *const c_char {
    table().entries.get(index).map_or(null(), |entry| entry.dispatch_key.as_ptr())
}

/// How many calls kernel `index` has served.
#[unsafe(no_mangle)]
pub extern "C" fn serrate_calls(index: usize) -> u64 {
    table().entries.get(index).map_or(0, |entry| entry.calls.load(Ordering::Relaxed))
}

/// Puts kernel `index` behind the operator of the same name in `space`, and stores the handle that
/// undoes it in `registration`.
///
/// # Safety
///
/// That operator has the kernel's schema. `space` and `dispatch_key` are C strings, the second
/// naming the kernel's device or its quantized counterpart, and `registration` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn serrate_register(
    index: usize,
    space: *const c_char,
    dispatch_key: *const c_char,
    guards_autograd: bool,
    registration: *mut *mut c_void,
) -> *const c_char {
    let register = || {
        let entry = table().entries.get(index).ok_or_else(|| Error::new("no such kernel"))?;
        let kernel = ENTRY_POINTS.as_flattened()[index][usize::from(guards_autograd)];
        let (shim, name, file) = (shim(), entry.name.as_ptr(), c"serrate".as_ptr());
        // SAFETY: the caller vouches for the strings, the schema and `registration`.
        unsafe {
            let library = fetch(|out| (shim.init_impl)(space, dispatch_key, file, 0, out))?;
            let status = (shim.library_impl)(library, name, kernel, ABI_VERSION);
            shim.ok(status, || format!("register {}", entry.name.to_string_lossy()))
                .inspect(|()| registration.write(library))
                .inspect_err(|_| _ = (shim.delete_library)(library))
        }
    };
    report(register())
}

/// Undoes a registration, which brings back the kernel that it replaced.
///
/// # Safety
///
/// `registration` came from `serrate_register`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn serrate_unregister(registration: *mut c_void) {
    // SAFETY: the caller owns the handle.
    unsafe { (shim().delete_library)(registration) };
}
