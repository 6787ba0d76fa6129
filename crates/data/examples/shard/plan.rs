//! What one pass learns about a column, and the two ways to split its table.

use std::collections::HashSet;

use anyhow::Result;
use serrate_core::prelude::*;

/// The most ids sampled from one column.
const SAMPLE: usize = 1 << 18;
/// Hashes are balanced by their remainder modulo this prime.
const REMAINDERS: i64 = 16_777_213;

/// The largest id of a column, and an even sample of its ids.
pub struct Survey {
    /// Ids are read as unsigned.
    largest: u64,
    sample: Vec<i64>,
    /// The mean distance between sampled ids, which doubles whenever the sample fills up.
    stride: usize,
    /// The ids to pass before the next sampled one.
    skip: usize,
    random: fastrand::Rng,
}

impl Default for Survey {
    fn default() -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { largest: 0, sample: Vec::new(), stride: 1, skip: 0, random }
    }
}

impl Survey {
    pub fn add(&mut self, ids: &[i64]) {
        self.largest = ids.iter().fold(self.largest, |largest, id| largest.max(id.cast_unsigned()));
        while let Some(&id) = ids.get(self.skip) {
            self.sample.push(id);
            if self.sample.len() == SAMPLE {
                self.sample.retain(|_| self.random.bool());
                self.stride *= 2;
            }
            // A fixed stride could fall on the same place of every bag.
            self.skip += self.random.usize(1..2 * self.stride);
        }
        self.skip -= ids.len();
    }

    /// The largest id plus one. `None` if ids use the top bit: those are hashes, not rows.
    pub fn table_rows(&self) -> Option<i64> {
        i64::try_from(self.largest).ok()?.checked_add(1)
    }

    pub fn uniform(&self, ranks: usize) -> Split<i64> {
        let blocks = |rows: i64| Split::blocks(rows.cast_unsigned().div_ceil(ranks as u64) as i64);
        self.table_rows().map_or_else(Split::hashed, blocks)
    }

    /// Balances this table on top of the ranks' `loads`, and adds its own to them.
    fn balanced(&self, loads: &mut [usize]) -> Result<Split<i64>> {
        let remainder = |id: &i64| (id.cast_unsigned() % REMAINDERS as u64) as i64;
        let (rows, sample) = match self.table_rows() {
            Some(rows) => (rows, self.sample.clone()),
            None => (REMAINDERS, self.sample.iter().map(remainder).collect()),
        };
        let sampled_loads: Vec<_> = loads.iter().map(|load| load / self.stride).collect();
        let boundaries =
            Balance::new(loads.len(), rows).on_top_of(sampled_loads).boundaries(&sample)?;
        for id in sample {
            loads[boundaries.partition_point(|&start| start <= id) - 1] += self.stride;
        }
        Ok(match self.table_rows() {
            Some(_) => Split::boundaries(boundaries),
            // Renumbered, the hashes of one rank could collide.
            None => Split::hashed_boundaries(boundaries).total_blocks(REMAINDERS).keep_ids(),
        })
    }
}

/// Splits every table. Those with many distinct ids go last, as they can even out the others.
pub fn balanced(surveys: &[Survey], ranks: usize) -> Result<Vec<Split<i64>>> {
    let mut order: Vec<_> = (0..surveys.len()).collect();
    order.sort_by_cached_key(|&table| surveys[table].sample.iter().collect::<HashSet<_>>().len());
    let (mut splits, mut loads) = (vec![Split::hashed(); surveys.len()], vec![0; ranks]);
    for table in order {
        splits[table] = surveys[table].balanced(&mut loads)?;
    }
    Ok(splits)
}
