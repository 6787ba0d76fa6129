//! The table of kernels, and the entry points through which the dispatcher reaches them.

use std::cell::Cell;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::shim::{BoxedKernel, Slot, shim};
use super::stack::{Kernel, Results, Value, dispatch};
use crate::device::Device;
use crate::schema::Schema;
use crate::{Error, Result, Tensor};

type Body = Box<dyn Fn(&mut [Slot]) -> Result<()> + Send + Sync>;

/// One operator on one kind of device.
pub struct Entry {
    pub(super) schema: CString,
    pub(super) dispatch_key: CString,
    pub(super) name: CString,
    pub(super) calls: AtomicU64,
    /// The operator that runs this one under autograd. `_operator.py` defines it.
    recorder: CString,
    result_types: Vec<String>,
    /// Safe to call only on a stack that matches `schema`, as is `wants_gradient`.
    body: Body,
    wants_gradient: unsafe fn(&[Slot]) -> bool,
}

/// Every kernel of the library.
#[derive(Default)]
pub struct Table {
    pub(super) entries: Vec<Entry>,
}

impl Table {
    /// Whether it has no kernels.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Serves the operator that `schema` describes with `kernel`, on the devices of `B`.
    ///
    /// # Panics
    ///
    /// If the kernel's signature is not the schema's. A unit test builds the whole table.
    pub fn add<B: Device, Arguments, K: Kernel<B, Arguments>>(
        &mut self,
        schema: &'static str,
        kernel: K,
    ) {
        let parsed = Schema::parse(schema).unwrap_or_else(|| panic!("not a schema: {schema}"));
        let Schema { name, argument_names, argument_types, result_types } = parsed;
        assert_eq!(argument_types, K::schema_types(), "the arguments of {name}");
        assert_eq!(result_types, K::Results::schema_types(), "the results of {name}");
        assert!(self.entries.len() < ENTRY_POINTS.as_flattened().len(), "add entry points");

        let body = move |stack: &mut [Slot]| {
            // SAFETY: only `serve` calls the body, on the stack of an operator with this schema,
            // whose types were compared with the kernel's above.
            let arguments = unsafe { K::take(stack, &argument_names) }?;
            let index = K::accelerator(&arguments).unwrap_or(0);
            B::enter(index, |backend| kernel.call(backend, arguments))?.give(stack)
        };
        self.entries.push(Entry {
            schema: c_string(schema),
            dispatch_key: c_string(B::DISPATCH_KEY),
            name: c_string(name),
            calls: AtomicU64::new(0),
            recorder: c_string(&format!("_serrate::{name}")),
            result_types,
            body: Box::new(body),
            wants_gradient: K::wants_gradient,
        });
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).expect("no NUL is left")
}

/// The library's table, built on first use.
pub(super) fn table() -> &'static Table {
    static TABLE: OnceLock<Table> = OnceLock::new();
    TABLE.get_or_init(crate::kernels)
}

thread_local! {
    /// The last error raised on this thread. The C ABI drops the text of an exception that crosses
    /// it, so a call that went round through autograd collects it here.
    static LAST_RAISED: Cell<Option<CString>> = const { Cell::new(None) };
}

impl Entry {
    /// Runs the kernel. With `guards_autograd` the operator has no autograd kernel in front of it,
    /// which saves microseconds, so the rare call that needs one is sent back to get it.
    ///
    /// # Safety
    ///
    /// `stack` is that of an operator with this entry's schema.
    unsafe fn run(&self, stack: &mut [Slot], guards_autograd: bool) -> Result<(), CString> {
        let described = |error| c_string(&format!("{}: {error}", self.name.to_string_lossy()));
        // SAFETY: the stack matches the schema.
        unsafe {
            if guards_autograd && (self.wants_gradient)(stack) && (shim().grad_mode)() {
                LAST_RAISED.take();
                return (self.record(stack))
                    .map_err(|error| LAST_RAISED.take().unwrap_or_else(|| described(error)));
            }
        }
        self.calls.fetch_add(1, Ordering::Relaxed);
        catch_unwind(AssertUnwindSafe(|| (self.body)(stack)))
            .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
            .map_err(described)
    }

    /// Runs the call under autograd. `torch_call_dispatcher` converts several results by each other's
    /// types, so the recorder has only one: a list of each result's tensors.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn record(&self, stack: &mut [Slot]) -> Result<()> {
        // SAFETY: the recorder takes this entry's arguments, and returns `Tensor[][]`.
        let results = unsafe {
            dispatch(&self.recorder, stack)?;
            Vec::<Vec<Tensor>>::take(stack[0], "result")?
        };
        let malformed = || Error::new("a bug in serrate: autograd changed the results");
        let mut results = results.into_iter();
        for (slot, result_type) in stack.iter_mut().zip(&self.result_types) {
            let mut tensors = results.next().ok_or_else(malformed)?;
            *slot = match result_type.as_str() {
                "Tensor" => Value::give(tensors.pop().ok_or_else(malformed)?),
                "Tensor?" => Value::give(tensors.pop()),
                "Tensor[]" => Value::give(tensors),
                _ => Err(malformed()),
            }?;
        }
        Ok(())
    }
}

/// Runs entry `index`, and throws a C++ exception, Python's `RuntimeError`, if it fails.
///
/// # Safety
///
/// `stack` is that of an operator with the entry's schema, and has `slots` slots.
#[inline(never)]
unsafe fn serve(index: usize, guards_autograd: bool, stack: *mut Slot, slots: u64) {
    // SAFETY: the caller vouches for the stack. The exception unwinds only through frames that
    // allow it, and through no `catch_unwind`.
    unsafe {
        let stack = std::slice::from_raw_parts_mut(stack, slots as usize);
        if let Err(message) = table().entries[index].run(stack, guards_autograd) {
            LAST_RAISED.set(Some(message.clone()));
            (shim().check)(false, c"serrate".as_ptr(), c"serrate".as_ptr(), 0, message.as_ptr());
        }
    }
}

/// The dispatcher passes a kernel nothing that says which operator it serves, so each entry of the
/// table needs functions of its own.
unsafe extern "C-unwind" fn entry_point<const INDEX: usize, const GUARDS_AUTOGRAD: bool>(
    stack: *mut Slot,
    arguments: u64,
    results: u64,
) {
    // SAFETY: `serrate_register` puts this function only behind an operator with the schema of
    // entry `INDEX`, and the dispatcher's stack has room for the arguments and for the results.
    unsafe { serve(INDEX, GUARDS_AUTOGRAD, stack, arguments.max(results)) }
}

macro_rules! entry_points {
    ($($row:literal)*) => { [$(entry_points!(@row $row: 0 1 2 3 4 5 6 7 8 9)),*] };
    (@row $row:literal: $($column:literal)*) => {
        [$([
            entry_point::<{ $row * 10 + $column }, false>,
            entry_point::<{ $row * 10 + $column }, true>,
        ]),*]
    };
}

/// For each entry, its plain entry point and the one that guards autograd.
pub(super) static ENTRY_POINTS: [[[BoxedKernel; 2]; 10]; 10] = entry_points!(0 1 2 3 4 5 6 7 8 9);
