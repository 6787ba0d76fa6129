//! Jagged rows to dense slots, and back.

use serrate_core::Result;
use serrate_core::pad::{MAX_LEVELS, Nest, PadCall, PadOps, UnpadCall};

use crate::abi::{Divisor, Kernel, Move, kernels, tiles};
use crate::bounds::{self, ANY_END, Bounds};
use crate::faults::{Call, Fault};
use crate::job::Job;
use crate::{Cuda, Device};

kernels!("pad": PAD_ROWS = pad_rows(Pad), UNPAD_ROWS = unpad_rows(Pad));

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Level {
    bounds: Bounds,
    max_length: usize,
    members: usize,
    slots: Divisor,
}

#[derive(Default)]
#[repr(C)]
struct Pad {
    call: Call,
    levels: [Level; MAX_LEVELS],
    depth: usize,
    slots_per_bag: Divisor,
    slots: usize,
    copy: Move,
    padding: [u8; 16],
    padding_only: u64,
    end: u64,
}

impl Pad {
    /// The arguments for a nest whose last level must end within `rows`, with nothing to copy yet.
    fn new(job: &mut Job<'_>, nest: &Nest<'_, Device>, rows: usize) -> Result<Self> {
        let (levels, depth) = (nest.levels(), nest.levels().len());
        let mut args = Self { call: job.call, depth, slots: nest.slots(), ..Self::default() };
        let (mut members, mut slots) = (rows, 1usize);
        for (l, (&level, &max_length)) in levels.iter().zip(nest.max_lengths()).enumerate().rev() {
            let min_end = if l + 1 == depth { 0 } else { members };
            let bounds = job.bounds(level, min_end..=members, l as u64 * bounds::CHECKS)?;
            args.levels[l] = Level { bounds, max_length, members, slots: Divisor::by(slots) };
            (members, slots) = (bounds.bags, slots.saturating_mul(max_length));
        }
        args.slots_per_bag = Divisor::by(slots);
        Ok(args)
    }

    /// Queues the copy, and the checks.
    ///
    /// # Safety
    ///
    /// The copy is between this nest's slots and as many rows as it was made with.
    unsafe fn launch(&self, job: &Job<'_>, kernel: &Kernel<Self>) -> Result<()> {
        let checks = self.levels.iter().map(|level| tiles(level.bounds.bags + 1));
        // SAFETY: the caller vouches for the copy. The kernels compare each offset that they read
        // with the size of what it indexes.
        unsafe { job.launch(kernel, checks.fold(self.copy.blocks, usize::max), self) }
    }
}

fn notes(nest: &Nest<'_, Device>) -> [u64; 2] {
    [bounds::note(nest.levels()[0]), nest.levels().len() as u64]
}

fn explain(fault: &Fault) -> Result<()> {
    let (level, depth) = (fault.check / bounds::CHECKS, fault.notes[1]);
    bounds::explain(fault, (level + 1 < depth).then_some("the next level's bag count"))
        .map_err(|error| if depth > 1 { error.at(level as usize) } else { error })
}

impl PadOps for Cuda {
    fn run_pad(&self, call: PadCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (nest, values, padding) = (call.nest(), call.values(), call.padding());
        self.job(explain, notes(nest), |job| {
            let mut args = Pad::new(job, nest, values.count())?;
            // Bad offsets are reported even if the output cannot be allocated.
            let copy = job.output_rows(out, nest.slots(), values);
            args.copy = copy.clone().unwrap_or_default();
            args.padding.iter_mut().zip(padding.iter().cycle()).for_each(|(to, from)| *to = *from);
            // SAFETY: the copy is from the values to the slots, or is empty.
            unsafe { args.launch(job, &PAD_ROWS) }?;

            // The kernel pads every unit alike. An element that does not repeat within a unit
            // takes a second pass, from a whole row of padding.
            let Move { to, unit, blocks, .. } = copy?;
            let repeats = |i: usize| padding[i] == padding[(i + unit) % padding.len()];
            if blocks == 0 || (0..padding.len()).all(repeats) {
                return Ok(());
            }
            let mut row = padding.repeat(values.width());
            row.resize(row.len().next_multiple_of(8), 0);
            let from = job.table(&bytemuck::pod_collect_to_vec(&row))?;
            (args.copy, args.padding_only) =
                (Move::new(from, to, nest.slots(), values.row_bytes()), 1);
            // SAFETY: this pass reads only the source's first row.
            unsafe { args.launch(job, &PAD_ROWS) }
        })
    }

    fn run_unpad(&self, call: UnpadCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        self.job(explain, notes(call.nest()), |job| {
            let mut args = Pad::new(job, call.nest(), call.total().unwrap_or(ANY_END))?;
            let rows = match call.total() {
                Some(total) => total,
                None => {
                    [args.end] = job.scratch([(1, 8)])?;
                    // SAFETY: the copy is still empty, and the kernel writes the end.
                    unsafe {
                        args.launch(job, &UNPAD_ROWS)?;
                        job.read_size(args.end)?
                    }
                }
            };
            let copy = job.output_rows(out, rows, call.dense());
            args.copy = copy.clone().unwrap_or_default();
            // SAFETY: the copy is from the slots to `rows` rows, or is empty.
            unsafe { args.launch(job, &UNPAD_ROWS) }?;
            copy.map(drop)
        })
    }
}
