//! How bad data that a kernel finds becomes the error that the CPU would give.
//!
//! `kernels/faults.cuh` is the other end.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{result, sys};
use serrate_core::{Result, check};

use crate::driver::{Gpu, Status, despite_captures, device_error, lock};
use crate::stream::Stream;

/// The violation that the reference would have reported.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    /// Which of its call's checks failed.
    pub check: u64,
    pub position: usize,
    pub value: i128,
    /// What the value was held against.
    pub limit: i128,
    /// What the call noted for its explainer.
    pub notes: [u64; 2],
}

/// Words a fault by repeating the failed check on the recorded values. A call's arrays may be
/// gone by then.
pub(crate) type Explainer = fn(&Fault) -> Result<()>;

impl Fault {
    /// Explains a negative length.
    pub fn negative(&self, argument: &'static str) -> Result<()> {
        self.at(check::non_negative(argument, self.value as i64))
    }

    /// Explains `check_index`.
    pub fn index(&self, argument: &'static str) -> Result<()> {
        self.at(check::index(argument, self.value as i64, self.limit as usize))
    }

    /// Explains `check_offsets`, which puts an excess one position past the last offset.
    pub fn offsets(&self, argument: &'static str) -> Result<()> {
        if self.value > self.limit {
            let last = Self { position: self.position - 1, limit: self.limit + 1, ..*self };
            last.index(argument)
        } else if self.position == 0 {
            self.negative(argument)
        } else {
            self.at(check::not_below(argument, self.value as i64, self.limit as i64))
        }
    }

    /// Gives a check's error the fault's position.
    pub fn at<T>(&self, outcome: Result<T>) -> Result<()> {
        outcome.map(drop).map_err(|error| error.at(self.position))
    }
}

/// `Call` in `faults.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Call {
    state: u64,
    record: u64,
    pub failed: u64,
    serial: u64,
    explainer: u64,
    notes: [u64; 2],
}

/// `FaultRecord` in `faults.cuh`.
#[repr(C)]
struct Record {
    raised: AtomicU64,
    words: [AtomicU64; 9],
}

const STATE_SIZE: usize = 3 * size_of::<u64>();

/// Where kernels report, and the host looks.
#[derive(Debug)]
pub(crate) struct Faults {
    gpu: &'static Gpu,
    state: u64,
    /// The record's address on the host, and on the device.
    record: (usize, u64),
    calls: AtomicU64,
    explainers: Mutex<Vec<Explainer>>,
}

impl Faults {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let _entered = gpu.enter()?;
        let (calls, explainers) = (AtomicU64::new(0), Mutex::default());
        let mut faults = Self { gpu, state: 0, record: (0, 0), calls, explainers };
        // SAFETY: each allocation is written within its size, and freed when `faults` is dropped.
        despite_captures(|| unsafe {
            let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP | sys::CU_MEMHOSTALLOC_PORTABLE;
            let host = result::malloc_host(size_of::<Record>(), flags).must("pin memory")?;
            host.cast::<Record>().write_bytes(0, 1);
            faults.record.0 = host as usize;
            sys::cuMemHostGetDevicePointer_v2(&mut faults.record.1, host, 0).must("map memory")?;
            faults.state = result::malloc_sync(STATE_SIZE).must("allocate memory")?;
            faults.clear_state()
        })?;
        Ok(faults)
    }

    /// Zeroes the state on a stream of its own, which waits for no other.
    fn clear_state(&self) -> Result<()> {
        let kind = result::stream::StreamKind::NonBlocking;
        let stream = result::stream::create(kind).must("create a stream")?;
        // SAFETY: the state has this size, and the stream is used only here.
        unsafe {
            let cleared = result::memset_d8_async(self.state, 0, STATE_SIZE, stream)
                .and_then(|()| result::stream::synchronize(stream));
            result::stream::destroy(stream).and(cleared).must("clear memory")
        }
    }

    /// What the kernels of a new call need in order to report.
    pub fn call(&self, explainer: Explainer, notes: [u64; 2]) -> Call {
        let mut known = lock(&self.explainers);
        let found = known.iter().position(|&other| std::ptr::fn_addr_eq(other, explainer));
        let index = found.unwrap_or_else(|| {
            known.push(explainer);
            known.len() - 1
        });
        Call {
            state: self.state,
            record: self.record.1,
            failed: 0,
            serial: self.calls.fetch_add(1, Ordering::Relaxed) + 1,
            explainer: index as u64,
            notes,
        }
    }

    /// Returns, and forgets, the error that a kernel has reported. Only an error makes it wait.
    pub fn take(self: &Arc<Self>, stream: &Stream) -> Result<()> {
        // SAFETY: the record is initialised, lives as long as `self`, and is all atomics.
        let record = unsafe { &*(self.record.0 as *const Record) };
        if record.raised.load(Ordering::Acquire) == 0 || stream.is_capturing()? {
            return Ok(());
        }
        // The failed call may still find an earlier violation, perhaps on a sibling's stream.
        let (_entered, explainers) = (self.gpu.enter()?, lock(&self.explainers));
        match Arc::strong_count(self) {
            1 => stream.wait()?,
            _ => result::ctx::synchronize().must("finish the queued work")?,
        }
        let words = record.words.each_ref().map(|word| word.load(Ordering::Acquire));
        if record.raised.swap(0, Ordering::AcqRel) == 0 {
            return Ok(());
        }
        self.clear_state()?;

        let wide = |at: usize| i128::from(words[at + 1] as i64) << 64 | i128::from(words[at]);
        let [explainer, first_note, second_note, check, position, ..] = words;
        let notes = [first_note, second_note];
        let fault =
            Fault { check, position: position as usize, value: wide(5), limit: wide(7), notes };
        explainers.get(explainer as usize).map_or(Ok(()), |explain| explain(&fault))?;
        let found = format!("a kernel reported {fault:?}, which is no violation");
        Err(device_error(found, "have inputs that do not change while it runs"))
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        let _entered = self.gpu.enter();
        // SAFETY: every stream that could report here has been waited for and dropped.
        let _ = despite_captures(|| unsafe {
            if self.state != 0 {
                result::free_sync(self.state).must("free memory")?;
            }
            if self.record.0 != 0 {
                result::free_host(self.record.0 as *mut _).must("free memory")?;
            }
            Ok(())
        });
    }
}
