//! The gradient of the selects.

use serrate_core::accumulate::{AccumulateCall, AccumulateOps};
use serrate_core::{Result, check};

use crate::abi::{Divisor, Ints, Move, grid, kernels, number_type};
use crate::faults::{Call, Fault};
use crate::partition::{Sorted, bits_for};
use crate::permute::{NAMED_INDICES, OUTPUT_LENGTHS, Selection, Starts, explain_gather};
use crate::{Cuda, Device};

kernels!("accumulate":
    GROUP_PICKS = group_picks(Accumulate),
    ACCUMULATE_ROWS = accumulate_rows(Accumulate),
);

#[repr(C)]
struct Accumulate {
    call: Call,
    sorted: Sorted,
    picks: usize,
    firsts: u64,
    choices: Divisor,
    bags: usize,
    starts: Starts,
    copy: Move,
    number_type: u64,
}

fn explain(fault: &Fault) -> Result<()> {
    if fault.check < OUTPUT_LENGTHS {
        return explain_gather(fault);
    }
    check::equal("gradient rows", fault.limit, fault.value, "the sum of the picked lengths")
}

impl AccumulateOps for Cuda {
    fn run_accumulate(&self, call: AccumulateCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (gradient, [groups, choices], picks) =
            (call.gradient(), call.grid(), call.indices().len());
        let (dtype, rows, row_bytes) =
            (gradient.array().dtype(), call.rows(), gradient.row_bytes());
        self.job(explain, [rows as u64, NAMED_INDICES], |job| {
            let (indices, source_lengths) = (job.ints(call.indices())?, job.ints(call.lengths())?);
            let picked = check::size("output", &[groups, picks])?;
            // With no bags, the batch size can be anything.
            let kept = choices.min(call.lengths().len());
            // The divisor of no choices is 1, so there are at least two firsts.
            let [lengths, firsts] = job.scratch([(picked, source_lengths.width), (kept + 2, 8)])?;
            let selection = Selection {
                indices,
                picks,
                grid: [groups, choices, 1],
                source_lengths,
                source_offsets: Ints::default(),
                source_rows: rows,
                lengths: Ints { data: lengths, ..source_lengths },
                total: Some(gradient.count()),
            };
            // SAFETY: making the call checked the lengths against the grid.
            let starts = unsafe { selection.scan(job) }?;
            let (from, to) = (job.input(gradient.array())?, job.output(out, rows, row_bytes)?);
            if rows == 0 || row_bytes == 0 {
                return Ok(());
            }
            let args = Accumulate {
                call: job.call,
                // SAFETY: there are that many indices.
                sorted: unsafe { job.sort(indices, picks, bits_for(choices)) }?,
                picks,
                firsts,
                choices: Divisor::by(kept),
                bags: call.lengths().len(),
                starts,
                copy: Move::by_units(dtype.size(), from, to, rows, row_bytes),
                number_type: number_type(dtype),
            };
            // SAFETY: the first kernel only searches. The second runs only if the indices are in
            // range, and both the gradient and the output have the rows that the lengths cover.
            unsafe {
                job.launch(&GROUP_PICKS, grid(kept + 2), &args)?;
                job.launch(&ACCUMULATE_ROWS, args.copy.blocks, &args)
            }
        })
    }
}
