//! One rank's rows of one epoch, from a stream.

use std::path::Path;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_record_batch;

use super::pipeline::{Feed, Job};
use super::queue::Queue;
use crate::error::guarded;
use crate::interop::{Id, Slice, Weight};
use crate::sampler::Cuts;
use crate::source::{BoxedReader, Stream};
use crate::{Result, schema};

/// Reads the whole stream and keeps every `world_size`th row, as its length is not known.
pub(super) struct StreamFeed<'a, I: Id, W: Weight> {
    job: &'a Job<I, W>,
    stream: &'a Stream,
    /// `None` once it has ended.
    reader: Option<BoxedReader>,
    /// The rows read, and how many of them were this rank's.
    rows: u64,
    kept: u64,
    /// The first row that is this rank's.
    first: u64,
    decoded: Queue<I, W>,
}

impl<'a, I: Id, W: Weight> StreamFeed<'a, I, W> {
    pub fn new(job: &'a Job<I, W>, stream: &'a Stream, epoch: u64) -> Result<Self> {
        let (rank, world_size) = (job.sampler.rank as u64, job.sampler.world_size as u64);
        let turn = job.sampler.epoch_random(epoch).map_or(0, |mut r| r.below(world_size));
        let first = rank.checked_sub(turn).unwrap_or_else(|| world_size - turn + rank);
        let reader = Some(stream.start().map_err(|error| error.in_file(Self::path(job)))?);
        Ok(Self { job, stream, reader, rows: 0, kept: 0, first, decoded: Queue::new() })
    }

    fn path(job: &Job<I, W>) -> Option<&Path> {
        job.source.path.as_deref()
    }

    fn read(&mut self) -> Result<()> {
        match self.reader.as_mut().and_then(Iterator::next) {
            Some(table) => self.keep(&table?)?,
            None => self.reader = None,
        }
        Ok(())
    }

    fn keep(&mut self, table: &RecordBatch) -> Result<()> {
        self.stream.check_schema(table.schema_ref())?;
        let (decoder, stride) = (&self.job.decoder, self.job.sampler.world_size);
        let next = self.first.saturating_add(self.kept.saturating_mul(stride as u64));
        let own = (next - self.rows..table.num_rows() as u64).step_by(stride);
        let piece = if stride == 1 {
            decoder.decode_table(table)
        } else {
            // Copying the rows out lets go of the other ranks' rows and of unused columns.
            let mut used = schema::positions(table.schema_ref(), &decoder.projection.names)?;
            used.sort_unstable();
            used.dedup();
            let own = UInt64Array::from_iter_values(own);
            decoder.decode_table(&take_record_batch(&table.project(&used)?, &own)?)
        };
        let piece = piece.map_err(|error| error.map_row(|row| next + row * stride as u64))?;
        self.rows += table.num_rows() as u64;
        self.kept += piece.rows as u64;
        if piece.rows > 0 {
            self.decoded.push(Slice::all(piece));
        }
        Ok(())
    }
}

impl<I: Id, W: Weight> Feed<I, W> for StreamFeed<'_, I, W> {
    fn start(&self) -> (u64, usize) {
        (0, 0)
    }

    fn cuts(&self) -> Option<Cuts> {
        let cuts = || self.job.sampler.cuts(self.rows, 0..self.kept, self.job.batch_size);
        self.reader.is_none().then(cuts)
    }

    fn next_window(&mut self) -> Result<Vec<Slice<I, W>>> {
        let job = self.job;
        let rows = if job.sampler.seed.is_some() { job.sampler.window } else { job.round_rows };
        while self.decoded.rows() < rows && self.reader.is_some() {
            job.check_running()?;
            guarded(|| self.read()).map_err(|error| error.in_file(Self::path(job)))?;
        }
        Ok(self.decoded.take(rows))
    }
}
