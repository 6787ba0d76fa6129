//! The pad and unpad kernels.
//!
//! Tasks take equal shares of the output, even within one bag. Each walks down the levels to runs
//! of whole innermost bags, which tight loops move.

mod dense;
mod fill;
mod jagged;

pub(crate) use fill::Fill;
use serrate_core::pad::{MAX_LEVELS, Nest, PadCall, PadOps, UnpadCall};
use serrate_core::{Ints, Result, check};

use crate::Cpu;
use crate::bags::explain;
use crate::output::Output;
use crate::range::Offsets;

impl PadOps for Cpu {
    fn run_pad(&self, call: PadCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (values, row_bytes) = (call.values(), call.values().row_bytes());
        let levels = Levels::new(self, call.nest(), Some(values.count()), row_bytes)?;
        let mut out = Output::<u8>::new(out, call.output_bytes())?;
        if !out.is_empty() {
            let (values, fill) = (values.array().bytes(), &Fill::new(call.padding()));
            let padder = dense::Padder { level: self.level, levels: &levels, values, fill };
            let share = levels.share(self, call.nest().slots());
            self.for_each(out.chunks_mut(share * row_bytes).enumerate(), |(task, out)| {
                padder.write(0, 0..levels.bags(0), task * share * row_bytes, out.len(), out);
            });
        }
        // SAFETY: the chunks cover the output, and `Padder::write` fills its own.
        unsafe { out.finish() };
        Ok(())
    }

    fn run_unpad(&self, call: UnpadCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (dense, row_bytes) = (call.dense().array().bytes(), call.dense().row_bytes());
        let levels = Levels::new(self, call.nest(), call.total(), row_bytes)?;
        let rows = call.total().unwrap_or(levels.end);
        let mut out = Output::<u8>::new(out, check::size("output", &[rows, row_bytes])?)?;
        if !out.is_empty() {
            let share = levels.share(self, rows);
            self.for_each(out.chunks_mut(share * row_bytes).enumerate(), |(task, out)| {
                jagged::unpad(self.level, &levels, dense, task * share, out);
            });
        }
        // SAFETY: the chunks cover the output, and `unpad` fills its own.
        unsafe { out.finish() };
        Ok(())
    }
}

/// A [`Nest`] whose bounds have been checked.
struct Levels<'a> {
    offsets: [Offsets<'a>; MAX_LEVELS],
    max_lengths: &'a [usize],
    /// The dense size of one bag of each level, and then of one row.
    bytes: [usize; MAX_LEVELS + 1],
    /// Where the last level ends.
    end: usize,
}

impl<'a> Levels<'a> {
    fn new(cpu: &Cpu, nest: &'a Nest<'_>, rows: Option<usize>, row_bytes: usize) -> Result<Self> {
        let mut levels = Self {
            offsets: std::array::from_fn(|_| Offsets::Given(Ints::I32(&[0]))),
            max_lengths: nest.max_lengths(),
            bytes: [row_bytes; MAX_LEVELS + 1],
            end: 0,
        };
        for (level, &bounds) in nest.levels().iter().enumerate() {
            let invalid = || explain(nest.check(rows).map(drop));
            levels.offsets[level] = Offsets::new(cpu, bounds)?.ok_or_else(invalid)?;
            levels.end = levels.offsets[level].end();
            nest.check_end(level, levels.end as i128, rows)?;
        }
        for (level, &max_length) in nest.max_lengths().iter().enumerate().rev() {
            // This saturates only if the dense array is empty.
            levels.bytes[level] = levels.bytes[level + 1].saturating_mul(max_length);
        }
        Ok(levels)
    }

    fn depth(&self) -> usize {
        self.max_lengths.len()
    }

    fn row_bytes(&self) -> usize {
        self.bytes[MAX_LEVELS]
    }

    fn bags(&self, level: usize) -> usize {
        self.offsets[level].ints().len() - 1
    }

    /// The bags of the next level, or the rows, that `bag` keeps in the dense form.
    #[inline(always)]
    fn members(&self, level: usize, bag: usize) -> std::ops::Range<usize> {
        let offsets = self.offsets[level].ints();
        let (start, end) = (offsets.get(bag) as usize, offsets.get(bag + 1) as usize);
        start..start + (end - start).min(self.max_lengths[level])
    }

    /// The rows per task, for an output of `rows` rows.
    fn share(&self, cpu: &Cpu, rows: usize) -> usize {
        let work = (2 * rows * self.row_bytes()).saturating_add(16 * self.bags(self.depth() - 1));
        rows.div_ceil(cpu.tasks(work))
    }
}
