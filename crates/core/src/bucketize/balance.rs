//! Choosing boundaries that give every bucket the same load.

use super::Routing;
use crate::{Constraint, DType, Error, Input, Integer, Result, check, reference};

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
#[derive(Clone, Debug)]
#[must_use]
pub struct Balance<I> {
    buckets: usize,
    rows: I,
    max_rows: Option<I>,
    loads: Option<Vec<usize>>,
}

impl<I: Integer> Balance<I> {
    /// Plans for a table of `rows` rows, split among `buckets` buckets.
    pub fn new(buckets: usize, rows: I) -> Self {
        Self { buckets, rows, max_rows: None, loads: None }
    }

    /// Gives no bucket more than `rows` rows, as when ranks have limited memory.
    pub fn max_rows(mut self, rows: I) -> Self {
        self.max_rows = Some(rows);
        self
    }

    /// Evens out the buckets' totals, given the `loads` that they have from other tables, in
    /// sample ids. Tables with few, busy rows are best planned first.
    pub fn on_top_of(mut self, loads: impl Into<Vec<usize>>) -> Self {
        self.loads = Some(loads.into());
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
        let loads = self.loads.clone().unwrap_or_else(|| vec![0; self.buckets]);
        check::count("loads", loads.len(), self.buckets, "one per bucket")?;
        for (bucket, &load) in loads.iter().enumerate() {
            check::fits("loads", load as i128, DType::I64).map_err(|error| error.at(bucket))?;
        }
        check::indices("sample", sample.array().ints(), rows as usize)?;

        let mut ids = reference::zeros(sample.len())?;
        ids.iter_mut().zip(sample).for_each(|(id, given)| *id = given.bits());
        ids.sort_unstable();
        let max_rows = max_rows as u64;
        let cuts = Table { ids, rows, max_rows, loads }.split();
        Ok(cuts.into_iter().map(|cut| I::wrap(cut as i64)).collect())
    }
}

struct Table {
    /// The sample, sorted.
    ids: Vec<u64>,
    rows: u64,
    max_rows: u64,
    /// What each bucket has from other tables.
    loads: Vec<usize>,
}

/// The most load that a bucket may end up with.
#[derive(Clone, Copy)]
struct Limits {
    /// If it has ids of several rows.
    level: usize,
    /// If all its ids are of one busy row, which cannot be split.
    peak: usize,
}

impl Table {
    fn split(&self) -> Vec<u64> {
        let (buckets, most) = (self.loads.len(), self.loads.iter().max().unwrap_or(&0));
        let peak = self.least(most + self.ids.len(), |peak| Limits { level: peak, peak });
        let limits = Limits { level: self.least(peak, |level| Limits { level, peak }), peak };
        // A cut before its `earliest` would leave the later buckets too much.
        let mut earliest = vec![self.rows; buckets + 1];
        for j in (1..buckets).rev() {
            earliest[j] = self.first_start(j, earliest[j + 1], limits);
        }
        let mut cuts = vec![0; buckets + 1];
        let mut later_loads: u128 = self.loads.iter().map(|&load| load as u128).sum();
        for j in 0..buckets {
            let (start, fair) = (cuts[j], self.fair_end(j, cuts[j], later_loads));
            cuts[j + 1] = fair.clamp(earliest[j + 1].max(start), self.last_end(j, start, limits));
            later_loads -= self.loads[j] as u128;
        }
        cuts
    }

    /// The least number, up to `high`, whose `limits` let the buckets hold every row.
    fn least(&self, mut high: usize, limits: impl Fn(usize) -> Limits) -> usize {
        let mut low = 0;
        while low < high {
            let middle = low.midpoint(high);
            let reach = |start, bucket| self.last_end(bucket, start, limits(middle));
            if (0..self.loads.len()).fold(0, reach) == self.rows {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low
    }

    fn ids_below(&self, row: u64) -> usize {
        self.ids.partition_point(|&id| id < row)
    }

    /// The least and the greatest cut that could fall between the first `count` ids and the rest.
    fn ends_after(&self, count: usize) -> (u64, u64) {
        let first = count.checked_sub(1).map_or(0, |last| self.ids[last] + 1);
        (first, self.ids.get(count).copied().unwrap_or(self.rows))
    }

    /// How many ids `bucket` can take, if the nearest is `id`.
    fn room(&self, bucket: usize, id: Option<&u64>, limits: Limits) -> usize {
        let one_row = id.map_or(0, |&id| self.ids_below(id + 1) - self.ids_below(id));
        let [level, peak] =
            [limits.level, limits.peak].map(|most| most.saturating_sub(self.loads[bucket]));
        if one_row <= peak { level.max(one_row) } else { level }
    }

    /// How far `bucket` can reach from `start`.
    fn last_end(&self, bucket: usize, start: u64, limits: Limits) -> u64 {
        let before = self.ids_below(start);
        let count = before.saturating_add(self.room(bucket, self.ids.get(before), limits));
        self.ends_after(count.min(self.ids.len())).1.min(start + self.max_rows)
    }

    /// How far back `bucket` can reach from `end`.
    fn first_start(&self, bucket: usize, end: u64, limits: Limits) -> u64 {
        let up_to = self.ids_below(end);
        let count = up_to.saturating_sub(self.room(bucket, self.ids[..up_to].last(), limits));
        self.ends_after(count).0.max(end.saturating_sub(self.max_rows))
    }

    /// Where `bucket` would end with an even share, given the `loads` of it and the later ones.
    fn fair_end(&self, bucket: usize, start: u64, loads: u128) -> u64 {
        let (before, buckets) = (self.ids_below(start), (self.loads.len() - bucket) as u128);
        let left = (self.ids.len() - before) as u128;
        let share =
            ((left + loads + buckets / 2) / buckets).saturating_sub(self.loads[bucket] as u128);
        let mut count = before + share.min(left) as usize;
        if let Some(&id) = self.ids.get(count) {
            // Equal ids stay together, on whichever side is nearer.
            let (without, with) = (self.ids_below(id), self.ids_below(id + 1));
            count = if count - without <= with - count { without } else { with };
        }
        let (first, last) = self.ends_after(count);
        (start + (self.rows - start).div_ceil(buckets as u64)).clamp(first, last)
    }
}
