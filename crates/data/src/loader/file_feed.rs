//! One rank's rows of one epoch, from files.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::ThreadPool;
use rayon::prelude::*;

use super::order::{Order, Run};
use super::pipeline::{Feed, Job};
use super::queue::Queue;
use crate::error::guarded;
use crate::interop::{Id, Piece, Slice, Weight};
use crate::sampler::{Cuts, split};
use crate::source::ColumnReader;
use crate::source::files::{Files, Footer};
use crate::{Error, Result};

/// How many distant places a shuffled window draws from. Saved positions depend on it.
const LANES: u64 = 4;
/// The most runs decoded at once. With the lanes, this bounds the open files.
const RUNS_AT_ONCE: usize = 32;
/// The most parsed footers kept for the next block of the same file.
const KEPT_FOOTERS: usize = 16;

/// Reads a rank's share of the [`Order`] as lanes that advance together.
pub(super) struct FileFeed<'a, I: Id, W: Weight> {
    reader: Reader<'a, I, W>,
    pool: &'a ThreadPool,
    order: Order,
    lanes: Vec<Lane<I, W>>,
    /// The rows that each lane gives to a window.
    quota: usize,
    cuts: Cuts,
    start: (u64, usize),
}

struct Lane<I: Id, W: Weight> {
    /// The positions after those of `cursor`.
    positions: Range<u64>,
    cursor: Option<Cursor>,
    decoded: Queue<I, W>,
}

/// What is left of a run. Its file is open from the first chunk to the last.
struct Cursor {
    run: Run,
    /// The rows in each chunk but the last.
    chunk: usize,
    columns: Vec<ColumnReader>,
}

impl Cursor {
    fn next_rows(&self) -> usize {
        self.chunk.min(self.run.rows.len())
    }
}

impl<'a, I: Id, W: Weight> FileFeed<'a, I, W> {
    /// Starts at the window that holds the first row of `step`.
    pub fn new(
        job: &'a Job<I, W>,
        pool: &'a ThreadPool,
        files: &'a Files,
        epoch: u64,
        step: u64,
    ) -> Self {
        let (sampler, share) = (job.sampler, job.sampler.share(files.rows));
        let cuts = sampler.cuts(files.rows, share.clone(), job.batch_size);
        let (done, window) = (cuts.rows_before(step), sampler.window as u64);

        let (lanes, quota, lane_skip, start) = if sampler.seed.is_none() {
            (1, job.round_rows as u64, done, (0, 0))
        } else {
            let lanes = if share.end - share.start > window { LANES } else { 1 };
            let quota = window.div_ceil(lanes);
            let (windows, rest) = (done / (quota * lanes), done % (quota * lanes));
            (lanes, quota, windows * quota, (windows, rest as usize))
        };
        let lane = |index| {
            let Range { start, end } = split(share.clone(), index, lanes);
            Lane { positions: start + lane_skip..end, cursor: None, decoded: Queue::new() }
        };
        Self {
            reader: Reader { job, files, footers: Mutex::default() },
            pool,
            order: Order::new(files, sampler.epoch_random(epoch)),
            lanes: (0..lanes).map(lane).collect(),
            quota: quota as usize,
            cuts,
            start,
        }
    }

    /// The cursors that must each read a chunk to fill the next window, with their lanes.
    fn due(&mut self) -> Vec<(usize, Cursor)> {
        let mut due = Vec::new();
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            let mut rows = lane.decoded.rows();
            while rows < self.quota {
                let next_run = || {
                    let run = self.order.take_run(&mut lane.positions)?;
                    let part = &self.reader.files.parts[run.block.part];
                    let chunk = part.chunk_rows(self.quota, run.rows.len());
                    Some(Cursor { run, chunk, columns: Vec::new() })
                };
                let Some(cursor) = lane.cursor.take().or_else(next_run) else { break };
                rows += cursor.next_rows();
                due.push((index, cursor));
            }
        }
        due
    }
}

impl<I: Id, W: Weight> Feed<I, W> for FileFeed<'_, I, W> {
    fn start(&self) -> (u64, usize) {
        self.start
    }

    fn cuts(&self) -> Option<Cuts> {
        Some(self.cuts)
    }

    fn next_window(&mut self) -> Result<Vec<Slice<I, W>>> {
        let mut due = self.due();
        for group in due.chunks_mut(RUNS_AT_ONCE) {
            self.reader.job.check_running()?;
            let pieces: Vec<_> = self.pool.install(|| {
                group.par_iter_mut().map(|(_, cursor)| self.reader.advance(cursor)).collect()
            });
            for ((lane, _), piece) in group.iter().zip(pieces) {
                self.lanes[*lane].decoded.push(Slice::all(piece?));
            }
        }
        for (lane, cursor) in due.into_iter().filter(|(_, cursor)| !cursor.run.rows.is_empty()) {
            self.lanes[lane].cursor = Some(cursor);
        }
        Ok(self.lanes.iter_mut().flat_map(|lane| lane.decoded.take(self.quota)).collect())
    }
}

/// Moves cursors along, from any thread.
struct Reader<'a, I: Id, W: Weight> {
    job: &'a Job<I, W>,
    files: &'a Files,
    /// The latest first, each with the number of its part.
    footers: Mutex<VecDeque<(usize, Arc<Footer>)>>,
}

impl<I: Id, W: Weight> Reader<'_, I, W> {
    /// Decodes the cursor's next chunk.
    fn advance(&self, cursor: &mut Cursor) -> Result<Piece<I, W>> {
        let path = &*self.files.parts[cursor.run.block.part].path;
        let first_row = cursor.run.block.first_row + cursor.run.rows.start as u64;
        let piece = guarded(|| self.decode(cursor));
        cursor.run.rows.start += cursor.next_rows();
        if cursor.run.rows.is_empty() {
            cursor.columns.clear();
        }
        piece.map_err(|error| error.map_row(|row| first_row + row).in_file(path))
    }

    fn decode(&self, cursor: &mut Cursor) -> Result<Piece<I, W>> {
        if cursor.columns.is_empty() {
            cursor.columns = self.open(cursor)?;
        }
        let (decoder, rows) = (&self.job.decoder, cursor.next_rows());
        let decode = |(index, column): (usize, &mut ColumnReader)| {
            let chunk = column.chunks.next().transpose().map(|c| c.filter(|c| c.len() == rows));
            let chunk = chunk.and_then(|chunk| {
                chunk.ok_or_else(|| {
                    let name = &decoder.projection.names[index];
                    Error::unreadable(format_args!("column {name:?} disagrees with the row count"))
                })
            });
            (index, chunk.and_then(|chunk| decoder.decode(index, chunk)))
        };
        // One column often holds half the ids, so it must not be the last to start.
        let mut columns: Vec<_> = cursor.columns.iter_mut().enumerate().collect();
        columns.sort_by_key(|(_, column)| Reverse(column.cost));
        let mut columns: Vec<_> = columns.into_iter().par_bridge().map(decode).collect();
        columns.sort_by_key(|&(index, _)| index);
        decoder.piece(rows, columns.into_iter().map(|(_, column)| column))
    }

    fn open(&self, Cursor { run, chunk, .. }: &Cursor) -> Result<Vec<ColumnReader>> {
        let (part, projection) = (&self.files.parts[run.block.part], &self.job.decoder.projection);
        let file = part.open()?;
        let footers = || self.footers.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = footers().iter().find(|kept| kept.0 == run.block.part).cloned();
        let footer = match kept {
            Some((_, footer)) => footer,
            None => {
                let footer = Arc::new(part.footer(&file, projection)?);
                let mut footers = footers();
                footers.push_front((run.block.part, Arc::clone(&footer)));
                footers.truncate(KEPT_FOOTERS);
                footer
            }
        };
        footer.readers(&file, projection, &run.block, run.rows.clone(), *chunk)
    }
}
