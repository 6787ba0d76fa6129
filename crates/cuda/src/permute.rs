//! The permutes and selects.

use serrate_core::permute::{ExpandCall, GatherCall, GatherOuts, InvertCall, PermuteOps, TakeCall};
use serrate_core::{DType, Result, check};

use crate::abi::{Divisor, Ints, Move, grid, kernels, tiles};
use crate::faults::{Call, Fault};
use crate::job::Job;
use crate::lengths::LengthScan;
use crate::{Cuda, Device};

kernels!("permute":
    GATHER_LENGTHS = gather_lengths(GatherLengths),
    GATHER_VALUES = gather_values(GatherValues),
    TAKE_ROWS = take_rows(TakeRows),
    EXPAND = expand_permutation(Expand),
    INVERT = invert_permutation(Invert),
);

#[derive(Clone, Copy)]
#[repr(C)]
struct Picks {
    indices: Ints,
    count: Divisor,
    choices: usize,
}

#[repr(C)]
struct GatherLengths {
    call: Call,
    picks: Picks,
    pick_count: usize,
    pick_check: u64,
    scans: [LengthScan; 2],
}

#[repr(C)]
struct GatherValues {
    call: Call,
    picks: Picks,
    segments: usize,
    starts: Starts,
    moves: [Move; 2],
}

#[repr(C)]
struct TakeRows {
    call: Call,
    indices: Ints,
    count: usize,
    rows: usize,
    check: u64,
    copy: Move,
}

#[repr(C)]
struct Expand {
    call: Call,
    permute: Ints,
    input_offsets: Ints,
    output_offsets: Ints,
    segments: usize,
    out: Ints,
    size: usize,
}

#[repr(C)]
struct Invert {
    call: Call,
    permute: Ints,
    count: usize,
    earliest: u64,
    out: Ints,
}

// A gather's checks.
const SOURCE_LENGTHS: u64 = 0;
const SOURCE_SUM: u64 = 1;
const SOURCE_OFFSETS: u64 = 2;
const PICKS: u64 = 3;
pub(crate) const OUTPUT_LENGTHS: u64 = 4;

// A gather notes its number of values, and these flags.
pub(crate) const NAMED_INDICES: u64 = 1;
const TOTAL_IS_STATED: u64 = 2;

pub(crate) fn explain_gather(fault: &Fault) -> Result<()> {
    let (&Fault { value, limit, .. }, [values, flags]) = (fault, fault.notes);
    match fault.check {
        SOURCE_LENGTHS => fault.negative("lengths"),
        SOURCE_SUM => check::sum_within("lengths", value, values as usize, "the number of values")
            .and(check::sum_within("lengths", value, limit as usize, "the number of weights")),
        SOURCE_OFFSETS => {
            GatherCall::<Device>::check_offset(fault.position, value as i64, limit as usize)
        }
        PICKS => fault.index(if flags & NAMED_INDICES == 0 { "permute" } else { "indices" }),
        _ if flags & TOTAL_IS_STATED == 0 => check::fits("total", value, DType::I64).map(drop),
        _ => check::equal("total", limit, value, "the sum of the picked lengths"),
    }
}

fn explain_expand(fault: &Fault) -> Result<()> {
    let &Fault { position, value, limit, .. } = fault;
    match fault.check {
        0 => fault.offsets("input_offsets"),
        1 => fault.index("permute"),
        2 => ExpandCall::<Device>::check_output_offset(position, value as i64, limit),
        _ => check::equal("output_size", value, limit, "the last output offset"),
    }
}

fn explain_invert(fault: &Fault) -> Result<()> {
    match fault.check {
        0 => fault.index("permute"),
        _ => Err(InvertCall::<Device>::repeated(fault.position, fault.value as i64)),
    }
}

/// Where the segments of a gather start in its source and in its output, as `i64`.
///
/// A run of bags is contiguous on both sides, and counts as one segment.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Starts {
    pub source: u64,
    pub output: u64,
}

/// What the first launch of a gather reads, and where it writes the picked `lengths`.
pub(crate) struct Selection {
    pub indices: Ints,
    pub picks: usize,
    /// `[groups, choices, run]`.
    pub grid: [usize; 3],
    pub source_lengths: Ints,
    pub source_offsets: Ints,
    pub source_rows: usize,
    pub lengths: Ints,
    pub total: Option<usize>,
}

impl Selection {
    fn picks(&self) -> Picks {
        Picks { indices: self.indices, count: Divisor::by(self.picks), choices: self.grid[1] }
    }

    /// Queues the checks of a gather, and the scans of its source and of its output.
    ///
    /// # Safety
    ///
    /// The arrays are this call's, and have the sizes that `grid` and `picks` imply.
    pub unsafe fn scan(&self, job: &mut Job<'_>) -> Result<Starts> {
        let [groups, choices, run] = self.grid;
        let (source_bags, bags) = (run * choices * groups, run * self.picks * groups);
        let stride = Divisor::by(run);
        job.stop_at_faults()?;
        let [source, output] = job.scratch([source_bags, bags].map(|n| (n / run.max(1) + 1, 8)))?;
        let source_scan = LengthScan {
            stride,
            claimed: self.source_offsets,
            max_total: self.source_rows,
            ..job.length_scan(self.source_lengths, source_bags, source, SOURCE_LENGTHS)?
        };
        let scan =
            LengthScan { stride, ..job.length_scan(self.lengths, bags, output, OUTPUT_LENGTHS)? };
        let args = GatherLengths {
            call: job.call,
            picks: self.picks(),
            pick_count: self.picks,
            pick_check: PICKS,
            scans: [source_scan, self.total.map_or(scan, |total| scan.summing_to(total))],
        };
        let blocks = (source_scan.blocks + scan.blocks).max(tiles(self.picks));
        // SAFETY: each scan has a start for every run of its bags, and the picks are checked as read.
        unsafe { job.launch(&GATHER_LENGTHS, blocks, &args) }?;
        Ok(Starts { source, output })
    }
}

fn gather(
    job: &mut Job<'_>,
    call: GatherCall<'_, Device>,
    out: GatherOuts<&mut dyn crate::Sink>,
) -> Result<()> {
    let (source, picks, bags) = (call.source(), call.picks(), call.output_bags());
    let weights = source.weights.map_or(usize::MAX, |weights| weights.count());
    let selection = Selection {
        indices: job.ints(picks.indices)?,
        picks: picks.indices.len(),
        grid: call.grid(),
        source_lengths: job.ints(source.lengths)?,
        source_offsets: job.optional_ints(call.offsets())?,
        source_rows: source.values.count().min(weights),
        lengths: job.output_ints(out.lengths, bags, source.lengths.dtype())?,
        total: picks.total,
    };
    // SAFETY: making the call checked the inputs' sizes against the grid.
    let starts = unsafe { selection.scan(job) }?;

    let segments = bags / call.grid()[2].max(1);
    let total = match picks.total {
        Some(total) => total,
        // SAFETY: this is the last of the output's starts.
        None => unsafe { job.read_size(starts.output + 8 * segments as u64) }?,
    };
    let mut moves = [job.output_rows(out.values, total, source.values)?, Move::default()];
    if let Some((weights, out)) = source.weights.zip(out.weights) {
        moves[1] = job.output_rows(out, total, weights)?;
    }
    let args = GatherValues { call: job.call, picks: selection.picks(), segments, starts, moves };
    // SAFETY: the kernel runs only if the picks are in range, the source has every row that the
    // lengths cover, and the output has `total` rows.
    unsafe { job.launch(&GATHER_VALUES, moves[0].blocks + moves[1].blocks, &args) }
}

impl Job<'_> {
    /// Queues the copy of the `count` rows that `indices` picks from among `rows`.
    ///
    /// # Safety
    ///
    /// `indices` has `count` entries, and `copy` is from `rows` rows to `count` rows.
    pub unsafe fn take(
        &self,
        indices: Ints,
        count: usize,
        rows: usize,
        copy: Move,
        check: u64,
    ) -> Result<()> {
        let args = TakeRows { call: self.call, indices, count, rows, check, copy };
        // SAFETY: the caller vouches for the sizes, and the kernel skips an index out of range.
        unsafe { self.launch(&TAKE_ROWS, copy.blocks.max(tiles(count)), &args) }
    }
}

impl PermuteOps for Cuda {
    fn run_gather(
        &self,
        call: GatherCall<'_, Device>,
        out: GatherOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let name = if call.picks_name() == "indices" { NAMED_INDICES } else { 0 };
        let flags = name | call.picks().total.map_or(0, |_| TOTAL_IS_STATED);
        let notes = [call.source().values.count() as u64, flags];
        self.job(explain_gather, notes, |job| gather(job, call, out))
    }

    fn run_take(&self, call: TakeCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (indices, rows) = (call.indices(), call.rows());
        let explain = |fault: &Fault| fault.index("indices");
        self.job(explain, [0; 2], |job| {
            let copy = job.output_rows(out, indices.len(), rows)?;
            // SAFETY: the copy was made for these counts.
            unsafe { job.take(job.ints(indices)?, indices.len(), rows.count(), copy, 0) }
        })
    }

    fn run_expand(&self, call: ExpandCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (permute, size) = (call.permute(), call.output_size());
        self.job(explain_expand, [0; 2], |job| {
            // If the size is too large to allocate, it is probably wrong: still run the checks.
            let out = job.output_ints(out, size, permute.dtype());
            let args = Expand {
                call: job.call,
                permute: job.ints(permute)?,
                input_offsets: job.ints(call.input_offsets())?,
                output_offsets: job.ints(call.output_offsets())?,
                segments: permute.len(),
                out: out.clone().unwrap_or_default(),
                size,
            };
            let blocks = tiles(if out.is_ok() { size } else { 0 }).max(grid(permute.len() + 1));
            // SAFETY: both offsets have one more entry than `permute`, whose entries the kernel
            // holds to that range. The output has `size` entries, or is null and left alone.
            unsafe { job.launch(&EXPAND, blocks, &args) }?;
            out.map(drop)
        })
    }

    fn run_invert(&self, call: InvertCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (permute, count) = (call.permute(), call.permute().len());
        self.job(explain_invert, [0; 2], |job| {
            let args = Invert {
                call: job.call,
                permute: job.ints(permute)?,
                count,
                earliest: job.zeroed(count, 8)?,
                out: job.output_ints(out, count, permute.dtype())?,
            };
            // SAFETY: all three arrays have `count` entries, and the kernel checks each index.
            unsafe { job.launch(&INVERT, grid(count), &args) }
        })
    }
}
