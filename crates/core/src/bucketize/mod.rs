//! Routing ids to the buckets that own their rows, and back.

mod balance;
mod call;
mod inverse;
mod output;
mod plan;
mod reference;
mod routing;
mod stored;

pub use balance::Balance;
pub use call::{BucketizeCall, BucketizeOuts, RestoreOrderCall, UnbucketizeCall, UnbucketizeOuts};
pub use output::Bucketized;
pub use plan::{Bucketize, BucketizeBuilder, Split};
pub use routing::{MAX_BUCKETS, Mode, Routing, RoutingArrays, Rule};
pub use stored::PLAN_FORMAT_VERSION;

use crate::backend::fresh;
use crate::batch_buf::Layout;
use crate::permute::{PermuteOps, TakeCall};
use crate::{Array, Backend, Batch, BatchBuf, Buffer, Element, Input, Integer, Result};

/// The bucketize operators.
pub trait BucketizeOps: Backend {
    /// The kernel behind [`bucketize`](Self::bucketize).
    fn run_bucketize(
        &self,
        call: BucketizeCall<'_, Self::Memory>,
        out: BucketizeOuts<Self::Out<'_>>,
    ) -> Result<()>;

    /// The kernel behind [`restore_order`](Self::restore_order).
    fn run_restore_order(
        &self,
        call: RestoreOrderCall<'_, Self::Memory>,
        out: Self::Out<'_>,
    ) -> Result<()>;

    /// The kernel behind [`unbucketize`](Self::unbucketize).
    fn run_unbucketize(
        &self,
        call: UnbucketizeCall<'_, Self::Memory>,
        out: UnbucketizeOuts<Self::Out<'_>>,
    ) -> Result<()>;

    /// Routes every id to its bucket, and renumbers it within that bucket.
    ///
    /// The output is ordered by bucket, then bag, then position in the input.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let plan = Bucketize::<i64>::builder(2)
    ///     .feature(Split::blocks(50))
    ///     .feature(Split::boundaries([0, 10, 100]).keep_ids())
    ///     .build()?;
    /// let batch = Batch::from_lengths(2, &[2, 0, 1, 1], &[7, 93, 4, 60])?;
    /// let routed = Reference.bucketize(&plan, batch)?;
    /// assert_eq!(routed.bucket(0).ids(), [7, 4]);
    /// assert_eq!(routed.bucket(1).ids(), [43, 60]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias("block_bucketize_sparse_features", "bucketize_sparse_features"))]
    fn bucketize<L: Integer, I: Integer, W: Element>(
        &self,
        plan: &Bucketize<I>,
        batch: Batch<'_, L, I, W, Self::Memory>,
    ) -> Result<Bucketized<L, I, W, Self::Memory>> {
        fresh(|out| self.bucketize_into(plan, batch, out))
    }

    /// [`bucketize`](Self::bucketize), reusing the memory of `out`.
    fn bucketize_into<L: Integer, I: Integer, W: Element>(
        &self,
        plan: &Bucketize<I>,
        batch: Batch<'_, L, I, W, Self::Memory>,
        out: &mut Bucketized<L, I, W, Self::Memory>,
    ) -> Result<()> {
        out.refill(plan, Layout::of(&batch), |out| {
            plan.check_features(batch.features())?;
            if let Some(sizes) = batch.batch_sizes {
                self.copy(sizes, Self::out(&mut out.batch_sizes))?;
            }
            batch.erased(self, |source| {
                let sizes = batch.batch_sizes.map(Array::shorten);
                let call = BucketizeCall::new(plan.routing(), source.shorten(), sizes)?;
                self.run_bucketize(call, out.outs::<Self>(plan))
            })
        })
    }

    /// Rebuilds the [restore order](Bucketized::restore_order) from the bucket of each id.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// // One bag of three ids, which went to buckets 1, 0 and 1.
    /// assert_eq!(Reference.restore_order(&[3], &[1, 2], &[1, 0, 1])?, [1, 0, 2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "populate_bucketized_permute")]
    fn restore_order<'a, L: Integer, I: Integer>(
        &self,
        lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
        bucketized_lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
        bucket_mapping: impl Input<'a, Item = I, Memory = Self::Memory>,
    ) -> Result<Buffer<I, Self::Memory>> {
        fresh(|out| self.restore_order_into(lengths, bucketized_lengths, bucket_mapping, out))
    }

    /// [`restore_order`](Self::restore_order), reusing the memory of `out`.
    fn restore_order_into<'a, L: Integer, I: Integer>(
        &self,
        lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
        bucketized_lengths: impl Input<'a, Item = L, Memory = Self::Memory>,
        bucket_mapping: impl Input<'a, Item = I, Memory = Self::Memory>,
        out: &mut Buffer<I, Self::Memory>,
    ) -> Result<()> {
        Self::write_to(out, |out| {
            let (bucketized, mapping) = (bucketized_lengths.array(), bucket_mapping.array());
            self.run_restore_order(
                RestoreOrderCall::new(lengths.array(), bucketized, mapping)?,
                out,
            )
        })
    }

    /// Restores the batch that `plan` routed. The plan must be
    /// [`with_restore_order`](BucketizeBuilder::with_restore_order).
    ///
    /// Where the plan sends several ids to one place, and the batch may have held any of them,
    /// this is a [`Lossless`](crate::Constraint::Lossless) error. To restore one result row per id
    /// instead of the ids, use [`take_rows`](PermuteOps::take_rows).
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let plan = Bucketize::<i64>::builder(2).feature(Split::blocks(50));
    /// let plan = plan.with_restore_order().build()?;
    /// let routed = Reference.bucketize(&plan, Batch::flat(&[2, 1], &[93, 7, 60]))?;
    /// assert_eq!(Reference.unbucketize(&plan, &routed)?.values(), &[93, 7, 60]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn unbucketize<L: Integer, I: Integer, W: Element>(
        &self,
        plan: &Bucketize<I>,
        routed: &Bucketized<L, I, W, Self::Memory>,
    ) -> Result<BatchBuf<L, I, W, Self::Memory>>
    where
        Self: PermuteOps,
    {
        fresh(|out| self.unbucketize_into(plan, routed, out))
    }

    /// [`unbucketize`](Self::unbucketize), reusing the memory of `out`.
    fn unbucketize_into<L: Integer, I: Integer, W: Element>(
        &self,
        plan: &Bucketize<I>,
        routed: &Bucketized<L, I, W, Self::Memory>,
        out: &mut BatchBuf<L, I, W, Self::Memory>,
    ) -> Result<()>
    where
        Self: PermuteOps,
    {
        out.refill(routed.layout, |out| {
            let call = routed.unbucketize_call(plan)?;
            let (lengths, ids) = (Self::out(&mut out.lengths), Self::out(&mut out.values));
            self.run_unbucketize(call, UnbucketizeOuts { lengths, ids })?;
            self.copy(Array::of::<L>(&routed.batch_sizes), Self::out(&mut out.batch_sizes))?;
            routed.as_batch().weights.map_or(Ok(()), |weights| {
                self.run_take(TakeCall::new(call.order(), weights)?, Self::out(&mut out.weights))
            })
        })
    }
}
