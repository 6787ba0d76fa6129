//! The functions of LibTorch's stable C ABI that we call, looked up in the running process.
//!
//! Their declarations are in `torch/csrc/stable/c/shim.h` and
//! `torch/csrc/inductor/aoti_torch/c/shim.h`. All the required ones exist in torch 2.10.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

/// An owning pointer to a tensor, list or registration inside LibTorch.
pub type Handle = *mut c_void;

/// One argument or result on the dispatcher's stack. Only the schema says what it holds.
pub type Slot = u64;

/// Zero on success.
pub type Status = i32;

/// A kernel as the dispatcher calls it: the stack, the argument count and the result count.
pub type BoxedKernel = unsafe extern "C-unwind" fn(*mut Slot, u64, u64);

/// The revision of the ABI whose stack layout we speak: that of torch 2.10.
pub const ABI_VERSION: u64 = 2 << 56 | 10 << 48;

type Text = *const c_char;

macro_rules! shim {
    (
        required { $($name:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)* }
        optional { $($late:ident = $late_symbol:literal ($($late_argument:ty),*) $(-> $late_result:ty)?;)* }
    ) => {
        /// Pointers to LibTorch's functions.
        pub struct Shim {
            $(pub(super) $name: unsafe extern "C-unwind" fn($($argument),*) $(-> $result)?,)*
            $(pub(super) $late: Option<unsafe extern "C-unwind" fn($($late_argument),*) $(-> $late_result)?>,)*
            library: Library,
        }

        impl Shim {
            fn find(library: Library) -> Result<Self> {
                // SAFETY: each signature is that of the symbol's declaration, and the pointers
                // are stored beside the library that keeps them valid.
                unsafe {
                    Ok(Self {
                        $($name: *library.get($symbol).map_err(|_| missing($symbol))?,)*
                        $($late: library.get($late_symbol).ok().map(|symbol| *symbol),)*
                        library,
                    })
                }
            }
        }
    };
}

shim! {
    required {
        init_impl = "aoti_torch_library_init_impl" (Text, Text, Text, u32, *mut Handle) -> Status;
        library_impl = "torch_library_impl" (Handle, Text, BoxedKernel, u64) -> Status;
        delete_library = "aoti_torch_delete_library_object" (Handle) -> Status;
        call_dispatcher = "torch_call_dispatcher" (Text, Text, *mut Slot, u64) -> Status;
        check = "aoti_torch_check" (bool, Text, Text, u32, Text);
        grad_mode = "aoti_torch_grad_mode_is_enabled" () -> bool;

        num_threads = "torch_get_num_threads" (*mut u32) -> Status;
        parallel_for = "torch_parallel_for"
            (i64, i64, i64, unsafe extern "C" fn(i64, i64, *mut c_void), *mut c_void) -> Status;

        new_list = "torch_new_list_reserve_size" (usize, *mut Handle) -> Status;
        list_size = "torch_list_size" (Handle, *mut usize) -> Status;
        list_item = "torch_list_get_item" (Handle, usize, *mut Slot) -> Status;
        list_push = "torch_list_push_back" (Handle, Slot) -> Status;
        delete_list = "torch_delete_list" (Handle) -> Status;

        new_string = "torch_new_string_handle" (Text, usize, *mut Handle) -> Status;
        string_length = "torch_string_length" (Handle, *mut usize) -> Status;
        string_data = "torch_string_c_str" (Handle, *mut Text) -> Status;
        delete_string = "torch_delete_string" (Handle) -> Status;

        is_defined = "aoti_torch_is_defined" (Handle, *mut bool) -> Status;
        dim = "aoti_torch_get_dim" (Handle, *mut i64) -> Status;
        sizes = "aoti_torch_get_sizes" (Handle, *mut *const i64) -> Status;
        strides = "aoti_torch_get_strides" (Handle, *mut *const i64) -> Status;
        dtype = "aoti_torch_get_dtype" (Handle, *mut i32) -> Status;
        element_size = "aoti_torch_dtype_element_size" (i32) -> usize;
        device_type = "aoti_torch_get_device_type" (Handle, *mut i32) -> Status;
        device_index = "aoti_torch_get_device_index" (Handle, *mut i32) -> Status;
        storage_offset = "aoti_torch_get_storage_offset" (Handle, *mut i64) -> Status;
        storage_size = "aoti_torch_get_storage_size" (Handle, *mut i64) -> Status;
        const_data = "torch_get_const_data_ptr" (Handle, *mut *const c_void) -> Status;
        mutable_data = "torch_get_mutable_data_ptr" (Handle, *mut *mut c_void) -> Status;
        share_tensor = "aoti_torch_new_tensor_handle" (Handle, *mut Handle) -> Status;
        delete_tensor = "aoti_torch_delete_tensor_object" (Handle) -> Status;
        empty_strided = "aoti_torch_empty_strided"
            (i64, *const i64, *const i64, i32, i32, i32, *mut Handle) -> Status;
        copy = "aoti_torch_copy_" (Handle, Handle, i32) -> Status;
        cpu = "aoti_torch_device_type_cpu" () -> i32;
    }
    optional {
        // From 2.13. Before, an optional's cell came from C++'s `new` and `delete`.
        new_cell = "torch_new_stable_ivalue" (*mut *mut Slot) -> Status;
        delete_cell = "torch_delete_stable_ivalue" (*mut Slot) -> Status;
        cxx_new = "_Znwm" (usize) -> *mut Slot;
        cxx_delete = "_ZdlPv" (*mut Slot);
        last_exception = "torch_exception_get_what_without_backtrace" () -> Text;
        // `c10::TensorImpl::requires_grad`, the one function from outside the stable ABI.
        // Without it results are the same, and floating-point calls take the slower path.
        requires_grad = "_ZNK3c1010TensorImpl13requires_gradEv" (*const c_void) -> bool;
    }
}

static SHIM: OnceLock<Shim> = OnceLock::new();

fn missing(symbol: &str) -> Error {
    Error::new(format!("this build of torch does not export {symbol}"))
}

/// Finds LibTorch, which `import torch` has loaded.
pub fn load() -> Result<()> {
    // SAFETY: the library is already loaded under this name, so no initialiser runs.
    let library = unsafe { Library::new(libloading::library_filename("torch_cpu")) }
        .map_err(|error| Error::new(format!("LibTorch is not loaded: {error}")))?;
    let shim = Shim::find(library)?;
    let has_cells = shim.new_cell.is_some() && shim.delete_cell.is_some();
    if !(has_cells || shim.cxx_new.is_some() && shim.cxx_delete.is_some()) {
        return Err(missing("torch_new_stable_ivalue"));
    }
    SHIM.get_or_init(|| shim);
    Ok(())
}

/// LibTorch's functions.
#[inline]
pub fn shim() -> &'static Shim {
    SHIM.get().expect("no kernel is registered before LibTorch is found")
}

impl Shim {
    /// The library itself, in which to look up further symbols.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Turns a status into a result, with torch's own explanation where it keeps one.
    #[inline]
    pub fn ok(&self, status: Status, action: impl FnOnce() -> String) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failure(action())) }
    }

    #[cold]
    fn failure(&self, action: String) -> Error {
        let Some(last_exception) = self.last_exception else {
            return Error::new(format!("could not {action}"));
        };
        // SAFETY: it returns a C string that lives until this thread's next exception.
        let cause = unsafe { CStr::from_ptr(last_exception()) }.to_string_lossy();
        Error::new(format!("could not {action}: {cause}"))
    }
}

/// Calls a function that reports through its last parameter, and returns what it wrote.
#[inline(always)]
pub fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Result<T> {
    let mut value = T::default();
    match call(&raw mut value) {
        0 => Ok(value),
        _ => Err(query_failed()),
    }
}

#[cold]
fn query_failed() -> Error {
    shim().failure("query torch".to_owned())
}
