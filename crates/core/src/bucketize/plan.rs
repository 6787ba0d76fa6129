//! The typed plan, and its builder.

use serde::{Deserialize, Serialize};

use super::routing::{Routing, Settings};
use crate::{DType, Input, Integer, Result, check};

/// How one feature's ids are split among the buckets. Every number has the ids' type.
///
/// ```compile_fail,E0308
/// # use serrate_core::prelude::*;
/// // Boundaries typed like 32-bit lengths do not fit a plan for 64-bit ids.
/// Bucketize::<i64>::builder(2).feature(Split::<i32>::boundaries([0, 10, 100]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split<I> {
    block_size: I,
    total_blocks: Option<I>,
    boundaries: Option<Vec<I>>,
    #[serde(default)]
    keep_ids: bool,
}

impl<I: Integer> Split<I> {
    /// Consecutive blocks of `size` ids, one per bucket. `size` is read as unsigned.
    ///
    /// An id past the last block is no error: its remainder by the block count places it.
    pub fn blocks(size: I) -> Self {
        Self { block_size: size, total_blocks: None, boundaries: None, keep_ids: false }
    }

    /// Bucket `j` owns the ids from `boundaries[j]` up to `boundaries[j + 1]`.
    ///
    /// An id outside them is no error: it goes to bucket `id % buckets`, as `id / buckets`.
    pub fn boundaries(boundaries: impl Into<Vec<I>>) -> Self {
        Self { boundaries: Some(boundaries.into()), ..Self::blocks(I::wrap(1)) }
    }

    /// For ids without a range, such as hashes: buckets go by remainder. This is block size 0.
    pub fn hashed() -> Self {
        Self::blocks(I::wrap(0))
    }

    /// Like [`hashed`](Self::hashed), with the blocks shared out in proportion to `boundaries`.
    pub fn hashed_boundaries(boundaries: impl Into<Vec<I>>) -> Self {
        Self { boundaries: Some(boundaries.into()), ..Self::hashed() }
    }

    /// Uses `count` blocks in all, instead of one per bucket.
    #[must_use]
    pub fn total_blocks(mut self, count: I) -> Self {
        self.total_blocks = Some(count);
        self
    }

    /// Leaves the ids as they are, instead of renumbering them within their bucket.
    #[must_use]
    pub fn keep_ids(mut self) -> Self {
        self.keep_ids = true;
        self
    }

    fn settings(&self) -> Settings<'_> {
        Settings {
            block_size: self.block_size.bits(),
            total_blocks: self.total_blocks.map(I::into),
            boundaries: self.boundaries.as_ref().map(|list| list.array().ints()),
            keep_ids: self.keep_ids,
        }
    }
}

/// The optional outputs that a plan asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Extras {
    pub positions: bool,
    pub restore_order: bool,
    pub bucket_mapping: bool,
}

/// A [`Bucketize`] plan that is not checked yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct BucketizeBuilder<I> {
    pub(super) buckets: usize,
    pub(super) splits: Vec<Split<I>>,
    pub(super) extras: Extras,
}

impl<I: Integer> BucketizeBuilder<I> {
    /// Adds the next feature.
    pub fn feature(self, split: Split<I>) -> Self {
        self.features([split])
    }

    /// Adds the next features.
    pub fn features(mut self, splits: impl IntoIterator<Item = Split<I>>) -> Self {
        self.splits.extend(splits);
        self
    }

    /// Also returns [each id's position in its bag](super::Bucketized::positions).
    pub fn with_positions(mut self) -> Self {
        self.extras.positions = true;
        self
    }

    /// Also returns [where each id went](super::Bucketized::restore_order).
    pub fn with_restore_order(mut self) -> Self {
        self.extras.restore_order = true;
        self
    }

    /// Also returns [each id's bucket](super::Bucketized::bucket_mapping).
    pub fn with_bucket_mapping(mut self) -> Self {
        self.extras.bucket_mapping = true;
        self
    }

    /// Checks the plan and precomputes its constants.
    pub fn build(self) -> Result<Bucketize<I>> {
        let buckets = i64::try_from(self.buckets).unwrap_or(i64::MAX);
        let settings = self.splits.iter().map(Split::settings);
        Ok(Bucketize { routing: Routing::new(DType::of::<I>(), buckets, settings)?, source: self })
    }
}

/// A checked plan for routing ids of type `I`. Build it once and use it for every batch.
///
/// It serialises with a format version, and is checked again when it is loaded.
///
/// ```
/// # use serrate_core::prelude::*;
/// let plan = Bucketize::<i64>::builder(2).feature(Split::boundaries([0, 10, 100])).build()?;
/// assert_eq!(plan.route(0, 60), Some((1, 50)));
///
/// let stored = serde_json::to_string(&plan)?;
/// assert_eq!(serde_json::from_str::<Bucketize<i64>>(&stored)?, plan);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucketize<I> {
    pub(super) source: BucketizeBuilder<I>,
    routing: Routing,
}

impl<I: Integer> Bucketize<I> {
    /// Starts a plan with `buckets` buckets: usually one per rank.
    pub fn builder(buckets: usize) -> BucketizeBuilder<I> {
        BucketizeBuilder { buckets, splits: Vec::new(), extras: Extras::default() }
    }

    /// The number of buckets.
    pub fn buckets(&self) -> usize {
        self.source.buckets
    }

    /// The split of each feature.
    pub fn splits(&self) -> &[Split<I>] {
        &self.source.splits
    }

    /// The bucket and the new id of one `id`; `None` if there is no such feature.
    pub fn route(&self, feature: usize, id: I) -> Option<(usize, I)> {
        let rule = self.routing.rules().get(feature)?;
        let routed = super::reference::route(&self.routing, rule, id.bits());
        Some((routed.bucket, I::wrap(routed.id as i64)))
    }

    /// The plan with its type erased, as kernels take it.
    pub fn routing(&self) -> &Routing {
        &self.routing
    }

    pub(super) fn check_features(&self, features: usize) -> Result<()> {
        let planned = self.splits().len() as i128;
        check::equal("features", features as i128, planned, "the number in the plan")
    }
}
