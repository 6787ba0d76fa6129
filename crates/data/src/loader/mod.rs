//! The iterator of batches, and its builder.

mod file_feed;
mod order;
mod pipeline;
mod queue;
mod state;
mod stream_feed;

use std::fmt;
use std::iter::FusedIterator;
use std::num::NonZero;
use std::ops::Range;

use serrate_core::DType;

pub use self::state::{LoaderState, STATE_FORMAT_VERSION};

use self::pipeline::{Job, Pipeline, Step};
use self::state::{Digest, Version, same};
use crate::interop::Decoder;
use crate::source::Rows;
use crate::{Columns, Error, ErrorKind, Id, Result, Sampler, Samples, Source, Weight};

const MAX_THREADS: usize = 1024;
const MAX_PREFETCH: usize = 65_536;

/// An iterator of batches, decoded ahead on threads of its own.
///
/// The counterpart of PyTorch's `DataLoader`. It ends after its last epoch, or after its first
/// error. Dropping it stops its threads and closes its files.
///
/// ```no_run
/// use serrate_data::{Columns, Loader, Sampler, Source};
///
/// let builder = Loader::builder(Source::open("clicks.parquet")?, Columns::new(["item"]), 512)
///     .sampler(Sampler::shuffled(7))
///     .epochs(0..3);
/// let mut loader = builder.clone().build()?;
/// let first = loader.next().transpose()?;
///
/// let mut resumed = builder.resume(loader.state())?;
/// assert_eq!(resumed.next().transpose()?, loader.next().transpose()?);
/// # Ok::<(), serrate_data::Error>(())
/// ```
pub struct Loader<I: Id = i64, W: Weight = ()> {
    pipeline: Pipeline<I, W>,
    state: LoaderState,
    steps: Option<u64>,
    end_epoch: u64,
}

/// The settings of a [`Loader`].
#[derive(Clone, Debug)]
#[must_use]
pub struct LoaderBuilder<I = i64, W = ()> {
    source: Source,
    columns: Columns<I, W>,
    batch_size: usize,
    sampler: Sampler,
    epochs: Range<u64>,
    threads: Option<usize>,
    prefetch: Option<usize>,
}

impl<I: Id, W: Weight> Loader<I, W> {
    /// Starts with one epoch of all the rows of `source`, in order, `batch_size` at a time.
    pub fn builder(
        source: Source,
        columns: Columns<I, W>,
        batch_size: usize,
    ) -> LoaderBuilder<I, W> {
        let (sampler, epochs) = (Sampler::sequential(), 0..1);
        LoaderBuilder {
            source,
            columns,
            batch_size,
            sampler,
            epochs,
            threads: None,
            prefetch: None,
        }
    }

    /// The position after the last batch taken, whatever has been prefetched since.
    pub fn state(&self) -> &LoaderState {
        &self.state
    }

    /// The batches in each epoch, on every rank. A stream does not know.
    pub fn steps_per_epoch(&self) -> Option<u64> {
        self.steps
    }

    fn move_to(&mut self, epoch: u64) {
        if epoch > self.state.epoch {
            (self.state.epoch, self.state.step) = (epoch, 0);
            if self.steps.is_none() {
                self.state.digest = Digest::default();
            }
        }
    }
}

impl<I: Id, W: Weight> Iterator for Loader<I, W> {
    type Item = Result<Samples<I, W>>;

    fn next(&mut self) -> Option<Self::Item> {
        if !self.pipeline.is_running() {
            return None;
        }
        let Some(delivery) = self.pipeline.next() else {
            self.move_to(self.end_epoch);
            return None;
        };
        Some(delivery.map(|Step { epoch, step, batch: (samples, digest) }| {
            self.move_to(epoch);
            self.state.step = step + 1;
            if self.steps.is_none() {
                self.state.digest = self.state.digest.then(digest);
            }
            samples
        }))
    }
}

impl<I: Id, W: Weight> FusedIterator for Loader<I, W> {}

impl<I: Id, W: Weight> fmt::Debug for Loader<I, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("state", &self.state).finish_non_exhaustive()
    }
}

impl<I: Id, W: Weight> LoaderBuilder<I, W> {
    /// Sets the order of rows, and this rank's share of them.
    pub fn sampler(self, sampler: Sampler) -> Self {
        Self { sampler, ..self }
    }

    /// Runs through `epochs`, one after the other. An epoch's number selects its shuffle, as
    /// `set_epoch` does in PyTorch. No batch spans two epochs.
    pub fn epochs(self, epochs: Range<u64>) -> Self {
        Self { epochs, ..self }
    }

    /// Decodes on this many threads, up to 1,024, instead of one per core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Keeps this many finished batches waiting, up to 65,536.
    ///
    /// The default is enough for 4,096 rows per thread, but from 2 to 256 batches.
    pub fn prefetch(self, batches: usize) -> Self {
        Self { prefetch: Some(batches), ..self }
    }

    /// Checks the settings and the columns, and starts decoding.
    pub fn build(self) -> Result<Loader<I, W>> {
        let state = self.first_state();
        self.start(state)
    }

    /// Like [`build`](Self::build), but continues from `state` to the end of the epochs, whatever
    /// their start is.
    ///
    /// The data, the columns, the batch size and the sampler must be those that `state` was
    /// saved with. Files are entered at the right row group. A stream cannot be, so this reads
    /// its current epoch again, up to the position.
    pub fn resume(self, state: &LoaderState) -> Result<Loader<I, W>> {
        let first = self.first_state();
        state.check(&first)?;
        if self.source.rows().is_some() {
            return self.start(state.clone());
        }
        let mut loader = self.start(LoaderState { epoch: state.epoch, ..first })?;
        if state.epoch >= loader.end_epoch {
            loader.state = state.clone();
        }
        while loader.state.epoch == state.epoch && loader.state.step < state.step {
            loader.next().transpose()?;
        }
        if loader.state.epoch != state.epoch {
            return Err(too_far(state, "fewer"));
        }
        same("data of digest", &state.digest, &loader.state.digest)?;
        Ok(loader)
    }

    fn first_state(&self) -> LoaderState {
        let selection = &self.columns.selection;
        LoaderState {
            version: Version,
            epoch: self.epochs.start,
            step: 0,
            batch_size: self.batch_size,
            sampler: self.sampler,
            columns: selection.clone(),
            id_type: DType::of::<I>().to_string(),
            weight_type: (!selection.weights.is_empty()).then(|| DType::of::<W>().to_string()),
            rows: self.source.rows(),
            digest: match &self.source.rows {
                Rows::Files(files) => Digest(files.digest),
                Rows::Stream(_) => Digest::default(),
            },
        }
    }

    fn start(self, state: LoaderState) -> Result<Loader<I, W>> {
        let Self { source, columns, batch_size, sampler, .. } = self;
        sampler.check(batch_size)?;
        let cores =
            || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        let threads = within("threads", self.threads.unwrap_or_else(cores), MAX_THREADS)?;
        let prefetch = self.prefetch.unwrap_or((4096 * threads / batch_size).clamp(2, 256));
        let prefetch = within("prefetch", prefetch, MAX_PREFETCH)?;
        let decoder = Decoder::new(&columns, source.schema());
        let decoder = decoder.map_err(|error| error.in_file(source.path.as_deref()))?;

        let epochs = state.epoch..self.epochs.end;
        let steps = source.rows().map(|rows| sampler.steps(rows, batch_size)).transpose()?;
        if let Some(steps) = steps.filter(|&steps| state.step > steps) {
            return Err(too_far(&state, steps));
        }
        if let Rows::Stream(stream) = &source.rows {
            stream.check_passes(epochs.end.saturating_sub(epochs.start))?;
        }
        let pipeline = Pipeline::start(Job {
            source,
            decoder,
            sampler,
            batch_size,
            epochs,
            first_step: state.step,
            threads,
            prefetch,
            round_rows: batch_size.saturating_mul(prefetch.div_ceil(2)),
            stopped: false.into(),
        })?;
        Ok(Loader { pipeline, state, steps, end_epoch: self.epochs.end })
    }
}

fn within(argument: &'static str, value: usize, limit: usize) -> Result<usize> {
    if !(1..=limit).contains(&value) {
        return Err(Error::setting(argument, value, format!("from 1 to {limit}")));
    }
    Ok(value)
}

/// The error for a state that is past the end of an epoch of `steps` steps.
fn too_far(state: &LoaderState, steps: impl fmt::Display) -> Error {
    let (saved, current) = (state.step.to_string(), format!("{steps} steps in an epoch"));
    ErrorKind::Resume { what: "step", saved, current }.into()
}
