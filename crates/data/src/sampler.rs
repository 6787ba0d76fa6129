//! Which rows a rank reads, and in what order.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The order of an epoch's rows, and how ranks share them.
///
/// The counterpart of PyTorch's `SequentialSampler`, `RandomSampler` and `DistributedSampler`.
/// Every rank takes the same number of steps, and each row comes exactly once per epoch unless
/// [`drop_remainder`](Self::drop_remainder) leaves it out.
///
/// ```
/// use serrate_data::Sampler;
///
/// let sampler = Sampler::shuffled(7).distributed(1, 4); // rank 1 of 4
/// assert_eq!(sampler.steps(1000, 100)?, 3);
/// assert_eq!(sampler.drop_remainder().steps(1000, 100)?, 2);
/// # Ok::<(), serrate_data::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Sampler {
    pub(crate) seed: Option<u64>,
    pub(crate) window: usize,
    pub(crate) rank: usize,
    pub(crate) world_size: usize,
    pub(crate) drop_remainder: bool,
}

impl Default for Sampler {
    fn default() -> Self {
        Self::sequential()
    }
}

impl Sampler {
    /// The rows that a shuffle mixes at once, unless [`window`](Self::window) says otherwise.
    pub const DEFAULT_WINDOW: usize = 65_536;

    /// Rows in the order they are stored.
    pub fn sequential() -> Self {
        Self {
            seed: None,
            window: Self::DEFAULT_WINDOW,
            rank: 0,
            world_size: 1,
            drop_remainder: false,
        }
    }

    /// Rows in another order each epoch. Every rank must use the same `seed`.
    pub fn shuffled(seed: u64) -> Self {
        Self { seed: Some(seed), ..Self::sequential() }
    }

    /// Sets how many rows a shuffle mixes at once. Allow memory for about seven such windows.
    ///
    /// A window that holds all of a rank's rows shuffles them uniformly.
    pub fn window(self, rows: usize) -> Self {
        Self { window: rows, ..self }
    }

    /// Keeps the share of `rank`, one of `world_size` ranks that read the same source.
    pub fn distributed(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// Leaves out the rows that do not fill a batch on every rank: PyTorch's `drop_last`.
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }
    }

    /// The batches that each rank takes in an epoch of `rows` rows.
    pub fn steps(&self, rows: u64, batch_size: usize) -> Result<u64> {
        self.check(batch_size)?;
        Ok(self.cuts(rows, self.share(rows), batch_size).steps)
    }

    pub(crate) fn check(&self, batch_size: usize) -> Result<()> {
        let sizes =
            [("batch_size", batch_size), ("window", self.window), ("world_size", self.world_size)];
        if let Some((argument, size)) = sizes.into_iter().find(|&(_, size)| size == 0) {
            return Err(Error::setting(argument, size, "at least 1"));
        }
        if self.rank >= self.world_size {
            let needed = format!("below the world size, {}", self.world_size);
            return Err(Error::setting("rank", self.rank, needed));
        }
        Ok(())
    }

    /// This rank's positions among an epoch's `rows`.
    pub(crate) fn share(&self, rows: u64) -> Range<u64> {
        split(0..rows, self.rank as u64, self.world_size as u64)
    }

    /// Where batches end on a rank that holds `share`, out of `rows` in all.
    pub(crate) fn cuts(&self, rows: u64, share: Range<u64>, batch_size: usize) -> Cuts {
        let (world_size, batch_size) = (self.world_size as u64, batch_size as u64);
        if self.drop_remainder {
            let steps = rows / world_size / batch_size;
            Cuts { steps, rows: steps * batch_size, batch_size }
        } else {
            let steps = rows.div_ceil(world_size).div_ceil(batch_size);
            Cuts { steps, rows: share.end - share.start, batch_size }
        }
    }

    /// The draws that all ranks share in `epoch`, if rows are shuffled.
    pub(crate) fn epoch_random(&self, epoch: u64) -> Option<Random> {
        self.seed.map(|seed| Random(seed).fork(epoch))
    }

    /// The draws that mix this rank's `window`th window of `epoch`, if rows are shuffled.
    pub(crate) fn window_random(&self, epoch: u64, window: u64) -> Option<Random> {
        Some(self.epoch_random(epoch)?.fork(self.rank as u64).fork(window))
    }
}

/// Piece `index` of `range` cut into `count` pieces; the first pieces are longer by one.
pub(crate) fn split(range: Range<u64>, index: u64, count: u64) -> Range<u64> {
    let rows = range.end - range.start;
    let start = |index: u64| range.start + index * (rows / count) + index.min(rows % count);
    start(index)..start(index + 1)
}

/// How one rank's rows of an epoch fall into batches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cuts {
    pub steps: u64,
    rows: u64,
    batch_size: u64,
}

impl Cuts {
    /// The rows in the batches before `step`.
    ///
    /// A rank that would have no row left for the last step keeps one back for it, so a
    /// batch is empty only when the rank has fewer rows than steps.
    pub fn rows_before(&self, step: u64) -> u64 {
        let kept_back = if self.rows >= self.steps { self.steps.saturating_sub(step) } else { 0 };
        step.saturating_mul(self.batch_size).min(self.rows - kept_back)
    }
}

/// SplitMix64. Saved positions depend on its every draw, so it cannot come from a crate that
/// may change its stream.
#[derive(Clone, Copy)]
pub(crate) struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// An unrelated generator for each `label`.
    fn fork(mut self, label: u64) -> Self {
        Self(Self(self.next() ^ label).next())
    }

    /// A number below `bound`, or 0 if that is 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }
}
