//! The column-block copy. Tasks take rows, and write each of them in every output in turn.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::regroup::{RegroupCall, RegroupOps};
use serrate_core::{DType, Result};

use crate::Cpu;
use crate::accumulate::sum_terms;
use crate::output::Output;
use crate::pad::Fill;
use crate::parallel::ranges;
use crate::rows::copy_with_slack;

/// An input's bytes from some column of its first row on.
#[derive(Clone, Copy)]
struct Column<'a> {
    bytes: &'a [u8],
    stride: usize,
}

impl<'a> Column<'a> {
    #[inline(always)]
    fn row(self, row: usize) -> &'a [u8] {
        &self.bytes[row * self.stride..]
    }
}

/// A span of the plan: its size, and its terms.
type Step<'a> = (usize, &'a [Column<'a>]);

/// One task's rows of one output, and the steps that make each.
struct Part<'a> {
    steps: &'a [Step<'a>],
    out: &'a mut [MaybeUninit<u8>],
}

impl RegroupOps for Cpu {
    fn run_regroup(&self, call: &RegroupCall<'_>, outs: Vec<Self::Out<'_>>) -> Result<()> {
        call.check_outputs(outs.len())?;
        let (plan, rows, size) = (call.plan(), call.rows(), call.dtype().size());
        let widths = plan.output_widths();
        let reserve = |(out, width): (_, &usize)| Output::<u8>::new(out, rows * size * width);
        let mut outs: Vec<_> = outs.into_iter().zip(widths).map(reserve).collect::<Result<_>>()?;
        let bytes: usize = outs.iter().map(|out| out.len()).sum();
        if bytes > 0 {
            let columns = plan.sources().iter().map(|source| {
                let input = call.inputs()[source.input];
                let bytes = &input.array().bytes()[source.start * size..];
                Column { bytes, stride: input.row_bytes() }
            });
            let columns: Vec<_> = columns.collect();
            let steps = plan.spans().iter().map(|s| (s.width * size, &columns[s.sources.clone()]));
            let steps: Vec<_> = steps.collect();

            let share = self.chunk_len(rows, 2 * (bytes / rows) + 16 * steps.len());
            let mut tasks: Vec<_> = ranges(rows, share).map(|rows| (rows, Vec::new())).collect();
            let mut later = &steps[..];
            let filled = outs.iter_mut().zip(widths).filter(|(out, _)| !out.is_empty());
            for ((out, width), spans) in
                filled.zip(plan.spans().chunk_by(|a, b| a.output == b.output))
            {
                let steps;
                (steps, later) = later.split_at(spans.len());
                for ((_, parts), out) in tasks.iter_mut().zip(out.chunks_mut(share * width * size))
                {
                    parts.push(Part { steps, out });
                }
            }
            let typical = bytes / rows / steps.len();
            self.for_each(tasks, |(rows, mut parts)| {
                dispatch!(self.level, _ => match typical {
                    0..=48 => write_rows::<32>(call.dtype(), rows, &mut parts),
                    49..=128 => write_rows::<64>(call.dtype(), rows, &mut parts),
                    _ => write_rows::<128>(call.dtype(), rows, &mut parts),
                });
            });
        }
        // SAFETY: a plan's spans cover each output's columns exactly, and the tasks cover the rows.
        outs.into_iter().for_each(|out| unsafe { out.finish() });
        Ok(())
    }
}

#[inline(always)]
fn write_rows<const STEP: usize>(dtype: DType, rows: Range<usize>, parts: &mut [Part<'_>]) {
    for row in rows {
        for part in parts.iter_mut() {
            let mut out = std::mem::take(&mut part.out);
            for &(len, terms) in part.steps {
                match terms {
                    [only] => copy_with_slack::<STEP>(out, only.row(row), len),
                    [] => Fill::ZERO.write(out, len),
                    _ => sum_terms(dtype, terms.iter().map(|term| term.row(row)), &mut out[..len]),
                }
                out = &mut out[len..];
            }
            part.out = out;
        }
    }
}
