//! Routing batches by one plan, and checking that nothing is lost on the way.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

/// What a plan did to the batches so far.
pub struct Tally {
    pub ids_per_rank: Vec<u64>,
    pub bucketize: Duration,
    pub permute: Duration,
}

/// A plan, with buffers that every batch reuses.
pub struct Router {
    plan: Bucketize<i64>,
    /// From `[ranks, features]` to `[features, ranks]`, and back.
    by_feature: Vec<i64>,
    by_rank: Vec<i64>,
    routed: Bucketized<i32, i64>,
    permuted: BatchBuf<i32, i64>,
    restored: BatchBuf<i32, i64>,
    pub tally: Tally,
}

impl Router {
    pub fn new(ranks: usize, splits: impl IntoIterator<Item = Split<i64>>) -> Result<Self> {
        let plan = Bucketize::builder(ranks).features(splits).with_restore_order().build()?;
        let features = plan.splits().len();
        let by_feature: Vec<_> =
            (0..features * ranks).map(|i| (i % ranks * features + i / ranks) as i64).collect();
        let (bucketize, permute) = Default::default();
        Ok(Self {
            plan,
            by_rank: Reference.invert_permutation(&by_feature)?,
            by_feature,
            routed: Bucketized::default(),
            permuted: BatchBuf::default(),
            restored: BatchBuf::default(),
            tally: Tally { ids_per_rank: vec![0; ranks], bucketize, permute },
        })
    }

    pub fn route(&mut self, cpu: &Cpu, batch: Batch<'_, i32, i64>) -> Result<()> {
        let started = Instant::now();
        cpu.bucketize_into(&self.plan, batch, &mut self.routed)?;
        self.tally.bucketize += started.elapsed();

        let started = Instant::now();
        cpu.permute_2d_into(&self.by_feature, self.routed.as_batch(), &mut self.permuted)?;
        self.tally.permute += started.elapsed();

        for (count, bucket) in self.tally.ids_per_rank.iter_mut().zip(self.routed.iter()) {
            *count += bucket.ids().len() as u64;
        }

        cpu.permute_2d_into(&self.by_rank, self.permuted.as_batch(), &mut self.restored)?;
        ensure!(equal(&self.restored, self.routed.as_batch()), "the permute did not round-trip");
        cpu.unbucketize_into(&self.plan, &self.routed, &mut self.restored)?;
        ensure!(equal(&self.restored, batch), "the routing did not round-trip");
        Ok(())
    }
}

fn equal(restored: &BatchBuf<i32, i64>, batch: Batch<'_, i32, i64>) -> bool {
    *restored.lengths() == *batch.lengths() && restored.values() == batch.ids()
}
