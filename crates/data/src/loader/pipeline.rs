//! The threads behind a loader.
//!
//! ```text
//! feed ── windows ──▶ mix, cut ── plans ──▶ gather ── bounded channel ──▶ Loader
//! └────── the reading thread ──────┘     the gathering thread
//! ```
//!
//! Both threads hand their work to one pool, so the next window is decoded while this one's
//! batches are gathered. Only the reading thread decides anything about order.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use twox_hash::XxHash64;

use super::file_feed::FileFeed;
use super::queue::Queue;
use super::stream_feed::StreamFeed;
use crate::interop::{Decoder, Id, Samples, Slice, Weight};
use crate::sampler::Cuts;
use crate::source::Rows;
use crate::{Error, Result, Sampler, Source};

/// One rank's rows of one epoch, a window at a time.
pub(super) trait Feed<I: Id, W: Weight> {
    /// The number of the first window, and how many of its rows were delivered before a resume.
    fn start(&self) -> (u64, usize);

    /// Where batches end, once the number of rows is known.
    fn cuts(&self) -> Option<Cuts>;

    /// The next rows, unmixed.
    fn next_window(&mut self) -> Result<Vec<Slice<I, W>>>;
}

/// Everything that the threads need to know.
pub(super) struct Job<I: Id, W: Weight> {
    pub source: Source,
    pub decoder: Decoder<I, W>,
    pub sampler: Sampler,
    pub batch_size: usize,
    pub epochs: Range<u64>,
    /// Where the first epoch starts.
    pub first_step: u64,
    pub threads: usize,
    pub prefetch: usize,
    /// The rows decoded at once when they are not shuffled.
    pub round_rows: usize,
    pub stopped: AtomicBool,
}

/// A batch, and where it belongs.
pub(super) struct Step<T> {
    pub epoch: u64,
    pub step: u64,
    pub batch: T,
}

/// A finished batch, with a digest of its sparse features if it comes from a stream.
pub(super) type Delivery<I, W> = Step<(Samples<I, W>, u64)>;
type Plans<I, W> = Vec<Step<Vec<Slice<I, W>>>>;
type Deliveries<I, W> = Receiver<Result<Delivery<I, W>>>;

/// The running threads. Dropping it stops them and waits for them.
pub(super) struct Pipeline<I: Id, W: Weight> {
    job: Arc<Job<I, W>>,
    running: Option<(Deliveries<I, W>, JoinHandle<()>)>,
}

impl<I: Id, W: Weight> Pipeline<I, W> {
    pub fn start(job: Job<I, W>) -> Result<Self> {
        let (sender, receiver) = sync_channel(job.prefetch);
        let job = Arc::new(job);
        let own = Arc::clone(&job);
        let thread = named("serrate-gather").spawn(move || {
            if let Err(error) = own.run(&sender) {
                // This fails only if the loader is gone.
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { job, running: Some((receiver, thread)) })
    }

    /// The next batch. After the last one, or an error, the threads are gone.
    pub fn next(&mut self) -> Option<Result<Delivery<I, W>>> {
        let delivery = self.running.as_ref()?.0.recv().ok();
        if !matches!(delivery, Some(Ok(_)))
            && let Err(panic) = self.stop()
        {
            std::panic::resume_unwind(panic);
        }
        delivery
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    fn stop(&mut self) -> thread::Result<()> {
        self.job.stopped.store(true, Ordering::Relaxed);
        self.running.take().map_or(Ok(()), |(receiver, thread)| {
            drop(receiver);
            thread.join()
        })
    }
}

impl<I: Id, W: Weight> Drop for Pipeline<I, W> {
    fn drop(&mut self) {
        // A panic in work that nobody waits for any more has been printed, and harms no one.
        let _ = self.stop();
    }
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.to_owned())
}

/// The error that ends a thread whose loader is gone. Nobody sees it.
fn abandoned() -> Error {
    std::io::Error::from(std::io::ErrorKind::Interrupted).into()
}

impl<I: Id, W: Weight> Job<I, W> {
    pub fn check_running(&self) -> Result<()> {
        if self.stopped.load(Ordering::Relaxed) { Err(abandoned()) } else { Ok(()) }
    }

    fn run(&self, out: &SyncSender<Result<Delivery<I, W>>>) -> Result<()> {
        let with_pool = |pool: &ThreadPool| {
            thread::scope(|scope| {
                let (sender, receiver) = sync_channel(0);
                let read = move || self.read(pool, &sender);
                let reading = named("serrate-read").spawn_scoped(scope, read)?;
                self.gather(pool, receiver, out)?;
                reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        };
        let pool = ThreadPoolBuilder::new().num_threads(self.threads);
        let pool = pool.thread_name(|_| "serrate-decode".to_owned());
        pool.build_scoped(ThreadBuilder::run, with_pool).map_err(std::io::Error::other)?
    }

    fn read(&self, pool: &ThreadPool, out: &SyncSender<Plans<I, W>>) -> Result<()> {
        let mut first_step = self.first_step;
        for epoch in self.epochs.clone() {
            let step = std::mem::take(&mut first_step);
            let steps = match &self.source.rows {
                Rows::Files(files) => {
                    self.cut(&mut FileFeed::new(self, pool, files, epoch, step), epoch, step, out)?
                }
                Rows::Stream(stream) => {
                    self.cut(&mut StreamFeed::new(self, stream, epoch)?, epoch, step, out)?
                }
            };
            if steps == 0 {
                break; // Every later epoch would be as empty.
            }
        }
        Ok(())
    }

    /// Cuts the rest of an epoch into batches, and returns how many steps the epoch has.
    fn cut(
        &self,
        feed: &mut dyn Feed<I, W>,
        epoch: u64,
        mut step: u64,
        out: &SyncSender<Plans<I, W>>,
    ) -> Result<u64> {
        let (mut window, mut delivered) = feed.start();
        let mut queue = Queue::new();
        while feed.cuts().is_none_or(|cuts| step < cuts.steps) {
            let mut slices = feed.next_window()?;
            if let Some(mut random) = self.sampler.window_random(epoch, window) {
                let mut rows: Vec<_> = (slices.iter())
                    .flat_map(|slice| slice.rows.clone().map(move |row| (slice, row)))
                    .collect();
                random.shuffle(&mut rows);
                let rows = rows.into_iter().skip(std::mem::take(&mut delivered));
                slices = rows.map(|(slice, row)| slice.with_rows(row..row + 1)).collect();
            }
            window += 1;
            slices.into_iter().for_each(|slice| queue.push(slice));

            let mut plans = Vec::new();
            while let Some(rows) = self.next_batch(feed.cuts(), step, queue.rows()) {
                plans.push(Step { epoch, step, batch: queue.take(rows) });
                step += 1;
            }
            out.send(plans).map_err(|_| abandoned())?;
        }
        Ok(step)
    }

    /// The rows in batch `step`, if it can be cut from the `queued` ones.
    fn next_batch(&self, cuts: Option<Cuts>, step: u64, queued: usize) -> Option<usize> {
        match cuts {
            Some(cuts) => {
                let rows = (cuts.rows_before(step + 1) - cuts.rows_before(step)) as usize;
                (step < cuts.steps && rows <= queued).then_some(rows)
            }
            // One row more proves that the batch is full, and that every rank has this step.
            None => (queued > self.batch_size).then_some(self.batch_size),
        }
    }

    fn gather(
        &self,
        pool: &ThreadPool,
        windows: Receiver<Plans<I, W>>,
        out: &SyncSender<Result<Delivery<I, W>>>,
    ) -> Result<()> {
        let deliver = |Step { epoch, step, batch }: Step<Vec<_>>| {
            let samples = self.decoder.gather(&batch)?;
            let digest = if self.source.rows().is_none() { digest(&samples) } else { 0 };
            Ok(Step { epoch, step, batch: (samples, digest) })
        };
        for plans in windows {
            let mut plans = plans.into_iter();
            while plans.len() > 0 {
                let group: Vec<_> = plans.by_ref().take(self.prefetch).collect();
                let group: Vec<Result<_>> =
                    pool.install(|| group.into_par_iter().map(deliver).collect());
                for delivery in group {
                    out.send(Ok(delivery?)).map_err(|_| abandoned())?;
                }
            }
        }
        Ok(())
    }
}

fn digest<I: Id, W: Weight>(samples: &Samples<I, W>) -> u64 {
    let mut hasher = XxHash64::with_seed(0);
    hasher.write(bytemuck::cast_slice(samples.sparse.lengths()));
    hasher.write(bytemuck::cast_slice(samples.sparse.ids()));
    hasher.write(bytemuck::cast_slice(samples.sparse.weights()));
    hasher.finish()
}
