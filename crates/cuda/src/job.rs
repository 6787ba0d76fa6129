//! One call of an operator: its arrays, its temporary memory and its launches.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::{result, sys};
use serrate_core::{Array, DType, Error, Result, Rows, check};

use crate::abi::{Ints, Kernel, Move, THREADS};
use crate::driver::{Entered, Status};
use crate::faults::{Call, Explainer};
use crate::{Cuda, Device, Sink};

/// One clearing of this many bytes serves all the small requests of a call.
const ZEROED_BATCH: usize = 64 << 10;
const ALIGNMENT: usize = 256;

pub(crate) struct Job<'a> {
    pub cuda: &'a Cuda,
    /// What its kernels report faults with.
    pub call: Call,
    temporaries: Vec<Box<dyn Any>>,
    spare_zeroes: std::ops::Range<u64>,
    entered: Entered,
}

impl Cuda {
    /// Runs `queue` as one call, unless an earlier call has an error to report.
    ///
    /// `explainer` words the faults that its kernels find, and is given `notes` with them.
    pub(crate) fn job(
        &self,
        explainer: Explainer,
        notes: [u64; 2],
        queue: impl FnOnce(&mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        self.poll()?;
        let stream = self.stream();
        let mut job = Job {
            cuda: self,
            call: stream.faults.call(explainer, notes),
            temporaries: Vec::new(),
            spare_zeroes: 0..0,
            entered: stream.gpu.enter()?,
        };
        queue(&mut job).or_else(|error| {
            // Bad data comes first: it may be why an output could not be allocated.
            if !stream.is_capturing()? {
                self.synchronize()?;
            }
            Err(error)
        })
    }
}

impl Job<'_> {
    /// Lets the kernels queued from now on use `has_failed` to skip their work after a fault.
    pub fn stop_at_faults(&mut self) -> Result<()> {
        self.call.failed = self.zeroed(1, 8)?;
        Ok(())
    }

    /// The address of an input.
    pub fn input(&self, array: Array<'_, Device>) -> Result<u64> {
        array.bytes().address_for(self.cuda)
    }

    /// An input of `i32` or `i64`.
    pub fn ints(&self, array: Array<'_, Device>) -> Result<Ints> {
        Ok(Ints { data: self.input(array)?, width: array.dtype().size() })
    }

    /// An input of `i32` or `i64` that may be absent.
    pub fn optional_ints(&self, array: Option<Array<'_, Device>>) -> Result<Ints> {
        array.map_or(Ok(Ints::default()), |array| self.ints(array))
    }

    /// The address of an output of `count` elements of `size` bytes.
    pub fn output(&self, sink: &mut dyn Sink, count: usize, size: usize) -> Result<u64> {
        sink.reserve(self.cuda, check::size("output", &[count, size])?)
    }

    /// An output of `count` integers.
    pub fn output_ints(&self, sink: &mut dyn Sink, count: usize, dtype: DType) -> Result<Ints> {
        Ok(Ints { data: self.output(sink, count, dtype.size())?, width: dtype.size() })
    }

    /// An output of `count` rows, copied from `rows`.
    pub fn output_rows(
        &self,
        sink: &mut dyn Sink,
        count: usize,
        rows: Rows<'_, Device>,
    ) -> Result<Move> {
        let (from, size) = (self.input(rows.array())?, rows.row_bytes());
        Ok(Move::new(from, self.output(sink, count, size)?, count, size))
    }

    /// Uninitialised arrays of `(count, element size)` each, from one allocation, for this call.
    pub fn scratch<const N: usize>(&mut self, arrays: [(usize, usize); N]) -> Result<[u64; N]> {
        let mut total = 0usize;
        let starts = arrays.map(|(count, size)| {
            let start = total;
            let padded = count.saturating_mul(size).checked_next_multiple_of(ALIGNMENT);
            total = total.saturating_add(padded.unwrap_or(usize::MAX));
            start as u64
        });
        if check::size("temporary memory", &[total])? == 0 {
            return Ok([0; N]);
        }
        let (address, owner) = self.cuda.temporary(total)?;
        self.temporaries.push(owner);
        Ok(starts.map(|start| address + start))
    }

    /// Holds `owner` until this call's work is queued.
    pub fn keep(&mut self, owner: impl Any) {
        self.temporaries.push(Box::new(owner));
    }

    /// A zeroed array of `count` elements of `size` bytes, for this call.
    pub fn zeroed(&mut self, count: usize, size: usize) -> Result<u64> {
        let size = check::size("temporary memory", &[count, size])?.next_multiple_of(16);
        if self.spare_zeroes.end - self.spare_zeroes.start < size as u64 {
            let batch = size + ZEROED_BATCH;
            let [start] = self.scratch([(batch, 1)])?;
            // SAFETY: that many bytes were just allocated.
            unsafe { self.clear(start, batch) }?;
            self.spare_zeroes = start..start + batch as u64;
        }
        let address = self.spare_zeroes.start;
        self.spare_zeroes.start += size as u64;
        Ok(address)
    }

    /// Queues the zeroing of `size` bytes.
    ///
    /// # Safety
    ///
    /// They are in an output or in the scratch memory of this call.
    pub unsafe fn clear(&self, address: u64, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the bytes.
        unsafe { result::memset_d8_async(address, 0, size, self.cuda.stream().handle()) }
            .must("clear memory")
    }

    /// Waits for the kernels queued so far, and reads a size that they computed, or their error.
    ///
    /// # Safety
    ///
    /// `address` is of an `i64` in this call's memory.
    pub unsafe fn read_size(&self, address: u64) -> Result<usize> {
        let mut bytes = [0; 8];
        // SAFETY: the caller vouches for the address.
        unsafe { self.cuda.read(address, &mut bytes) }?;
        check::non_negative("size", i64::from_ne_bytes(bytes))
    }

    /// Queues `kernel` on `blocks` blocks of [`THREADS`] threads. No blocks is no launch.
    ///
    /// # Safety
    ///
    /// The addresses in `args` are of this call's arrays, and these are as large as its counts
    /// tell the kernel. The kernel itself must stay within them, whatever they hold.
    pub unsafe fn launch<A>(&self, kernel: &Kernel<A>, blocks: usize, args: &A) -> Result<()> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        if blocks == 0 {
            return Ok(());
        }
        let too_many = |_| Error::allocation("a launch", blocks.saturating_mul(THREADS));
        let (blocks, threads) = (i32::try_from(blocks).map_err(too_many)? as u32, THREADS as u32);
        let stream = self.cuda.stream();
        let function = stream.gpu.function(&self.entered, &kernel.module, kernel.name)?;
        // Passed with its size, an argument whose layout has drifted is refused, not misread.
        let mut size = size_of::<A>();
        let mut extra: [*mut c_void; 5] = [
            BUFFER_POINTER as _,
            std::ptr::from_ref(args).cast_mut().cast(),
            BUFFER_SIZE as _,
            (&raw mut size).cast(),
            null_mut(),
        ];
        let (queue, extra) = (stream.handle(), extra.as_mut_ptr());
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        unsafe {
            sys::cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, queue, null_mut(), extra)
        }
        .must("launch a kernel")
    }
}
