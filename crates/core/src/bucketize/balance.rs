//! Choosing boundaries that give every bucket the same load.

use super::Routing;
use crate::{Constraint, Error, Input, Integer, Result, check, reference};

/// A planner of variable boundaries for one table, from a sample of the ids that look it up.
///
/// The boundaries minimise the load of the busiest bucket. Within that, each takes as even a
/// share of the remaining ids as it can, and then of the remaining rows.
///
/// ```
/// # use serrate_core::prelude::*;
/// let sample: [i64; 6] = [0, 0, 1, 2, 3, 90];
/// assert_eq!(Balance::new(2, 100).boundaries(&sample)?, [0, 2, 100]);
/// assert_eq!(Balance::new(2, 100).max_rows(60).boundaries(&sample)?, [0, 40, 100]);
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Balance<I> {
    buckets: usize,
    rows: I,
    max_rows: Option<I>,
}

impl<I: Integer> Balance<I> {
    /// Plans for a table of `rows` rows, split among `buckets` buckets.
    pub fn new(buckets: usize, rows: I) -> Self {
        let max_rows = None;
        Self { buckets, rows, max_rows }
    }

    /// Gives no bucket more than `rows` rows, as when ranks have limited memory.
    pub fn max_rows(mut self, rows: I) -> Self {
        self.max_rows = Some(rows);
        self
    }

    /// The boundaries, for [`Split::boundaries`](super::Split::boundaries). Every id of `sample`
    /// must be a row of the table. With no sample, the rows are split evenly.
    pub fn boundaries(&self, sample: &[I]) -> Result<Vec<I>> {
        Routing::check_buckets(i64::try_from(self.buckets).unwrap_or(i64::MAX))?;
        let rows = check::non_negative("rows", self.rows.into())? as u64;
        let max_rows = self.max_rows.unwrap_or(self.rows).into();
        let needed = rows.div_ceil(self.buckets as u64);
        if max_rows < needed as i64 {
            let requirement = format!("be at least {needed}, for the buckets to hold every row");
            return Err(Error::new(Constraint::InRange, "max_rows", max_rows, requirement));
        }
        check::indices("sample", sample.array().ints(), rows as usize)?;

        let mut ids = reference::zeros(sample.len())?;
        ids.iter_mut().zip(sample).for_each(|(id, given)| *id = given.bits());
        ids.sort_unstable();
        let max_rows = max_rows as u64;
        let cuts = Table { ids, rows, max_rows }.split(self.buckets);
        Ok(cuts.into_iter().map(|cut| I::wrap(cut as i64)).collect())
    }
}

struct Table {
    /// The sample, sorted.
    ids: Vec<u64>,
    rows: u64,
    max_rows: u64,
}

impl Table {
    fn split(&self, buckets: usize) -> Vec<u64> {
        let load = self.least_peak_load(buckets);
        // A cut before its `earliest` would leave the later buckets too much.
        let mut earliest = vec![self.rows; buckets + 1];
        for j in (1..buckets).rev() {
            earliest[j] = self.first_start(earliest[j + 1], load);
        }
        let mut cuts = vec![0; buckets + 1];
        for j in 1..=buckets {
            let start = cuts[j - 1];
            let fair = self.fair_end(start, buckets - j + 1);
            cuts[j] = fair.clamp(earliest[j].max(start), self.last_end(start, load));
        }
        cuts
    }

    /// The smallest load that no bucket need exceed, unless one row does by itself.
    fn least_peak_load(&self, buckets: usize) -> usize {
        let (mut low, mut high) = (0, self.ids.len());
        while low < high {
            let load = low.midpoint(high);
            if (0..buckets).fold(0, |start, _| self.last_end(start, load)) == self.rows {
                high = load;
            } else {
                low = load + 1;
            }
        }
        low
    }

    fn ids_below(&self, row: u64) -> usize {
        self.ids.partition_point(|&id| id < row)
    }

    /// The first row past the first `count` ids that could end a bucket, and the last.
    fn ends_after(&self, count: usize) -> (u64, u64) {
        let first = count.checked_sub(1).map_or(0, |last| self.ids[last] + 1);
        (first, self.ids.get(count).copied().unwrap_or(self.rows))
    }

    /// How far a bucket from `start` can reach with at most `load` ids, or one busy row.
    fn last_end(&self, start: u64, load: usize) -> u64 {
        let before = self.ids_below(start);
        let one_row = self.ids.get(before).map_or(before, |&id| self.ids_below(id + 1));
        let count = (before + load).clamp(one_row, self.ids.len());
        self.ends_after(count).1.min(start + self.max_rows)
    }

    /// How far back a bucket up to `end` can reach with at most `load` ids, or one busy row.
    fn first_start(&self, end: u64, load: usize) -> u64 {
        let up_to = self.ids_below(end);
        let one_row = self.ids[..up_to].last().map_or(0, |&id| self.ids_below(id));
        let count = up_to.saturating_sub(load).min(one_row);
        self.ends_after(count).0.max(end.saturating_sub(self.max_rows))
    }

    /// Where the first of `buckets` buckets from `start` would end with an even share.
    fn fair_end(&self, start: u64, buckets: usize) -> u64 {
        let before = self.ids_below(start);
        let mut count = before + (self.ids.len() - before + buckets / 2) / buckets;
        if let Some(&id) = self.ids.get(count) {
            // Equal ids stay together, on whichever side is nearer.
            let (without, with) = (self.ids_below(id), self.ids_below(id + 1));
            count = if count - without <= with - count { without } else { with };
        }
        let (first, last) = self.ends_after(count);
        (start + (self.rows - start).div_ceil(buckets as u64)).clamp(first, last)
    }
}
