//! The layout of what an all-to-all delivers.

use crate::{Constraint, DType, Error, Result, check, reference};

/// How many samples of each feature arrive from each rank.
///
/// What arrives is ordered by rank, then feature, then sample. Merged, it is ordered by feature,
/// then rank, then sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merge {
    ranks: usize,
    features: usize,
    /// `[ranks, features]`.
    sizes: Vec<usize>,
    bags: usize,
    stagger: usize,
}

impl Merge {
    /// Every rank sends `batch_size` samples of every feature.
    pub fn new(ranks: usize, features: usize, batch_size: usize) -> Result<Self> {
        Self::of(ranks, features, |_| batch_size)
    }

    /// Rank `r` sends `batch_sizes[r]` samples of every feature.
    pub fn per_rank(features: usize, batch_sizes: &[usize]) -> Result<Self> {
        Self::of(batch_sizes.len(), features, |segment| batch_sizes[segment / features])
    }

    /// Rank `r` sends `batch_sizes[r * features + f]` samples of feature `f`.
    pub fn per_feature(ranks: usize, features: usize, batch_sizes: &[usize]) -> Result<Self> {
        let expected = ranks.saturating_mul(features);
        check::count("batch_sizes", batch_sizes.len(), expected, "one per rank and feature")?;
        Self::of(ranks, features, |segment| batch_sizes[segment])
    }

    fn of(ranks: usize, features: usize, size: impl Fn(usize) -> usize) -> Result<Self> {
        if ranks == 0 {
            return Err(Error::new(Constraint::InRange, "ranks", 0, "be at least 1"));
        }
        let mut sizes = reference::zeros(check::size("plan", &[ranks, features])?)?;
        sizes.iter_mut().enumerate().for_each(|(segment, slot)| *slot = size(segment));
        let bags = sizes.iter().map(|&size| size as i128).sum();
        let bags = check::fits("total samples", bags, DType::I64)? as usize;
        Ok(Self { ranks, features, sizes, bags, stagger: 1 })
    }

    /// Takes the ranks one from each of `hosts` hosts in turn, as table-row-wise sharding does.
    ///
    /// Four ranks on two hosts are merged in the order 0, 2, 1, 3.
    pub fn staggered(mut self, hosts: usize) -> Result<Self> {
        if hosts == 0 || !self.ranks.is_multiple_of(hosts) {
            let requirement = format!("divide {}, the number of ranks", self.ranks);
            return Err(Error::new(Constraint::Divisible, "hosts", hosts, requirement));
        }
        self.stagger = hosts;
        Ok(self)
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The number of samples of each feature, once merged.
    pub fn merged_batch_sizes(&self) -> Vec<usize> {
        let total = |feature| self.sizes[feature..].iter().step_by(self.features).sum();
        (0..self.features).map(total).collect()
    }

    pub(super) fn received_batch_sizes(&self) -> &[usize] {
        &self.sizes
    }

    pub(super) fn bags(&self) -> usize {
        self.bags
    }

    // ANCHOR: order
    /// The segments that arrived, one per rank and feature, in merged order.
    pub(super) fn order(&self) -> impl Iterator<Item = usize> {
        let Self { ranks, features, stagger, .. } = *self;
        let rank = move |i| i / stagger + i % stagger * (ranks / stagger);
        (0..features).flat_map(move |feature| (0..ranks).map(move |i| rank(i) * features + feature))
    }
    // ANCHOR_END: order
}
