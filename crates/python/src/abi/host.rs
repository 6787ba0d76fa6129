//! The CPU backend, on torch's memory and torch's threads.

use std::any::Any;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::slice;
use std::sync::{LazyLock, Mutex, OnceLock};

use serrate_cpu::{Cpu, Parallel, Sink};

use super::shim::{fetch, shim};
use super::{Output, Place, Tensor};
use crate::{Device, Error, Result};

/// The best SIMD level, or the one that `SERRATE_SIMD` names.
static CPU: LazyLock<Result<Cpu, String>> = LazyLock::new(|| {
    let levels = Cpu::every_level();
    let cpu = match std::env::var("SERRATE_SIMD") {
        Err(_) => Cpu::detect(),
        Ok(name) => {
            levels.iter().find(|cpu| cpu.simd_level() == name).cloned().ok_or_else(|| {
                let names: Vec<_> = levels.iter().map(Cpu::simd_level).collect();
                format!("SERRATE_SIMD is {name}, but must be one of {}", names.join(", "))
            })?
        }
    };
    Ok(cpu.with_parallel(TorchThreads))
});

impl Device for Cpu {
    const DISPATCH_KEY: &str = "CPU";

    fn enter<R>(_: i32, kernel: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        kernel(CPU.as_ref().map_err(|message| Error::new(message.as_str()))?)
    }

    #[inline]
    fn bytes<'a>(&self, tensor: &'a Tensor) -> Result<&'a [u8]> {
        let (start, len) = tensor.dense(Place::Host)?;
        // SAFETY: the tensor keeps `len` bytes of host memory alive there, and nothing here writes
        // to an argument.
        Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } })
    }

    fn sink<'a>(output: &'a mut Output<'_>) -> &'a mut dyn Sink {
        output
    }
}

impl Sink for Output<'_> {
    fn reserve(&mut self, bytes: usize) -> serrate_core::Result<&mut [MaybeUninit<u8>]> {
        let start = self.allocate(Place::Host, bytes)?;
        if bytes == 0 {
            return Ok(&mut []);
        }
        // SAFETY: those are `bytes` bytes of a new host tensor that only `self` refers to.
        Ok(unsafe { slice::from_raw_parts_mut(start.cast(), bytes) })
    }

    unsafe fn commit(&mut self, _: usize) {}
}

/// torch's intra-op pool. A pool of our own would compete with its workers, which spin when idle,
/// and would hang after a fork.
struct TorchThreads;

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    panic: OnceLock<Mutex<Box<dyn Any + Send>>>,
}

unsafe extern "C" fn run_worker(_: i64, _: i64, job: *mut c_void) {
    // SAFETY: `run` passes a `Job` that outlives this call, and `Job` is `Sync`.
    let job = unsafe { &*job.cast::<Job<'_>>() };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(job.work)) {
        job.panic.get_or_init(|| Mutex::new(panic));
    }
}

impl Parallel for TorchThreads {
    fn threads(&self) -> usize {
        // SAFETY: `count` points to a `u32`.
        fetch(|count| unsafe { (shim().num_threads)(count) }).map_or(1, |count| count as usize)
    }

    fn run(&self, workers: usize, work: &(dyn Fn() + Sync)) {
        let job = Job { work, panic: OnceLock::new() };
        let context = (&raw const job).cast_mut().cast();
        // SAFETY: torch returns only when every worker has, so `job` outlives them. If it starts
        // none, the caller does the work itself.
        unsafe { (shim().parallel_for)(0, workers as i64, 1, run_worker, context) };
        if let Some(Ok(panic)) = job.panic.into_inner().map(Mutex::into_inner) {
            resume_unwind(panic);
        }
    }
}
