//! Each value's position within its bag.

use serrate_core::Result;
use serrate_core::range::{Bounds, RangeCall, RangeOps};

use crate::abi::{Ints, kernels, tiles};
use crate::bounds::{self, ANY_END};
use crate::faults::{Call, Fault};
use crate::job::Job;
use crate::{Cuda, Device, Sink};

kernels!("range": FILL_RANGES = fill_ranges(Ranges));

#[repr(C)]
struct Ranges {
    call: Call,
    starts: Ints,
    bags: usize,
    unchecked: u64,
    out: Ints,
    size: usize,
}

fn explain_offsets(fault: &Fault) -> Result<()> {
    match fault.check {
        0 => RangeCall::<Device>::check_first_offset(fault.value as i64),
        _ => fault.offsets("offsets"),
    }
}

/// The second note says whether the total was stated.
fn explain_lengths(fault: &Fault) -> Result<()> {
    bounds::explain(fault, (fault.notes[1] == 1).then_some("the size of the output"))
}

fn fill(job: &mut Job<'_>, call: RangeCall<'_, Device>, out: &mut dyn Sink) -> Result<()> {
    let (input, bags) = (call.input(), call.input().len());
    let (starts, size, unchecked) = match call {
        RangeCall::Offsets { size, .. } => (job.ints(input)?, size, bags > 0),
        RangeCall::Lengths { total, .. } => {
            let ends = total.map_or(0..=ANY_END, |total| total..=total);
            let starts = job.bounds(Bounds::Lengths(input), ends, 0)?.offsets;
            // SAFETY: this is the last of the scan's offsets.
            let read = || unsafe { job.read_size(starts.data + 8 * bags as u64) };
            (starts, total.map_or_else(read, Ok)?, false)
        }
    };
    // Bad offsets are reported even if the output cannot be allocated.
    let out = job.output_ints(out, size, input.dtype());
    let (unchecked, written) = (u64::from(unchecked), out.clone().unwrap_or_default());
    let args = Ranges { call: job.call, starts, bags, unchecked, out: written, size };
    let blocks = tiles(if out.is_ok() { size.max(bags) } else { bags });
    // SAFETY: there is a start for each bag. The output has `size` entries, or is null and unused.
    unsafe { job.launch(&FILL_RANGES, blocks, &args) }?;
    out.map(drop)
}

impl RangeOps for Cuda {
    fn run_range(&self, call: RangeCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        match call {
            RangeCall::Offsets { .. } => {
                self.job(explain_offsets, [0; 2], |job| fill(job, call, out))
            }
            RangeCall::Lengths { total, .. } => {
                self.job(explain_lengths, [1, total.is_some().into()], |job| fill(job, call, out))
            }
        }
    }
}
