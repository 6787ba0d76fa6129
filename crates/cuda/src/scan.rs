//! Cumulative sums and segment sums.

use serrate_core::scan::{CumsumCall, SUM_CHUNK, ScanOps, SegmentSumCall};
use serrate_core::{Constraint, DType, Error, Result, check};

use crate::abi::{Divisor, Ints, Numbers, WARPS, grid, kernels, tiles};
use crate::faults::{Call, Fault};
use crate::lengths::{Chain, ScanLengths};
use crate::{Cuda, Device};

kernels!("scan":
    pub(crate) SCAN_LENGTHS = scan_lengths(ScanLengths),
    CUMSUM_TILES = cumsum_tiles(Cumsum),
    CUMSUM_ROWS = cumsum_rows(Cumsum),
    SEGMENT_SUM_CHUNKS = segment_sum_chunks(SegmentSum),
    SEGMENT_SUM = segment_sum(SegmentSum),
);

/// Rows of integers up to this wide take a thread each, and wider ones take blocks.
const NARROW_ROW: usize = 32;

#[repr(C)]
struct Cumsum {
    call: Call,
    values: Numbers,
    out: Numbers,
    rows: usize,
    width: usize,
    first_sum: usize,
    end_sum: usize,
    tiles_per_row: Divisor,
    chain: Chain,
}

#[repr(C)]
struct SegmentSum {
    call: Call,
    offsets: Ints,
    segments: usize,
    batch_size: usize,
    offset_limit: usize,
    values: Numbers,
    size: usize,
    out: Numbers,
    chunk_sums: u64,
}

/// The integer type whose size is the fault's first note.
pub(crate) fn noted_type(fault: &Fault) -> DType {
    if fault.notes[0] == 4 { DType::I32 } else { DType::I64 }
}

fn explain_cumsum(fault: &Fault) -> Result<()> {
    let requirement = format!("keep the running sum within {}", noted_type(fault));
    Err(Error::new(Constraint::Overflow, "values", fault.value, requirement).at(fault.position))
}

fn explain_segment_sum(fault: &Fault) -> Result<()> {
    match fault.check {
        0 => fault.offsets("offsets"),
        _ => fault.at(check::fits("sums", fault.value, noted_type(fault))),
    }
}

impl ScanOps for Cuda {
    fn run_cumsum(&self, call: CumsumCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (values, dtype) = (call.values(), call.values().array().dtype());
        let (rows, width) = (values.count(), values.width());
        self.job(explain_cumsum, [dtype.size() as u64, 0], |job| {
            let sums = call.kind().sums(width);
            let mut args = Cumsum {
                call: job.call,
                values: Numbers::new(job.input(values.array())?, dtype),
                out: Numbers::new(job.output(out, call.output_len(), dtype.size())?, dtype),
                rows,
                width,
                first_sum: sums.start,
                end_sum: sums.end,
                tiles_per_row: Divisor::by(tiles(sums.end)),
                chain: Chain::default(),
            };
            let (kernel, blocks) = if call.output_len() == 0 {
                return Ok(());
            } else if width <= NARROW_ROW || !DType::INTEGERS.contains(&dtype) {
                (&CUMSUM_ROWS, grid(rows))
            } else {
                let blocks = rows * tiles(sums.end);
                if blocks > rows {
                    args.chain = job.chain(blocks)?;
                }
                (&CUMSUM_TILES, blocks)
            };
            // SAFETY: the values and the output have `rows` rows, and the chain has every tile.
            unsafe { job.launch(kernel, blocks, &args) }
        })
    }

    fn run_segment_sum(&self, call: SegmentSumCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (values, dtype, segments) = (call.values(), call.values().dtype(), call.segments());
        self.job(explain_segment_sum, [dtype.size() as u64, 0], |job| {
            let has_long_segments = segments > 0 && values.len() > SUM_CHUNK;
            let chunks = if has_long_segments { values.len().div_ceil(SUM_CHUNK) } else { 0 };
            let args = SegmentSum {
                call: job.call,
                offsets: job.ints(call.offsets())?,
                segments,
                batch_size: call.batch_size(),
                offset_limit: call.offset_limit(),
                values: Numbers::new(job.input(values)?, dtype),
                size: values.len(),
                out: Numbers::new(job.output(out, segments, dtype.size())?, dtype),
                chunk_sums: job.scratch([(chunks, 16)])?[0],
            };
            // SAFETY: the kernels hold offsets to the limit, within which every chunk has a sum.
            unsafe {
                job.launch(&SEGMENT_SUM_CHUNKS, chunks.div_ceil(WARPS), &args)?;
                job.launch(&SEGMENT_SUM, segments.div_ceil(WARPS).max(1), &args)
            }
        })
    }
}
