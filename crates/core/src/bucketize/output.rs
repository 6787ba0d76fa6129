//! A routed batch.

use super::plan::Extras;
use super::{Bucketize, BucketizeOuts, Routing, UnbucketizeCall};
use crate::batch_buf::Layout;
use crate::{
    Array, Backend, Batch, Constraint, Element, Error, Host, Input, Integer, Memory, Result,
};

/// What [`bucketize`](super::BucketizeOps::bucketize) returns: a batch for each bucket, back to back.
#[derive(Debug)]
pub struct Bucketized<L: Integer, I: Integer, W: Element = (), M: Memory = Host> {
    routing: Option<Routing>,
    extras: Extras,
    pub(super) layout: Layout,
    pub(super) batch_sizes: M::Buffer<L>,
    lengths: M::Buffer<L>,
    ids: M::Buffer<I>,
    weights: M::Buffer<W>,
    positions: M::Buffer<I>,
    restore_order: M::Buffer<I>,
    bucket_mapping: M::Buffer<I>,
    bucket_offsets: M::Buffer<i64>,
    used_fallback: M::Buffer<u8>,
}

/// Applies a macro to the names of all the buffers.
macro_rules! with_buffers {
    ($apply:ident) => {
        $apply!(
            batch_sizes lengths ids weights positions restore_order bucket_mapping bucket_offsets
            used_fallback
        )
    };
}

impl<L: Integer, I: Integer, W: Element, M: Memory> Default for Bucketized<L, I, W, M> {
    fn default() -> Self {
        macro_rules! empty {
            ($($buffer:ident)*) => {
                Self {
                    routing: None,
                    extras: Extras::default(),
                    layout: Layout::EMPTY,
                    $($buffer: Default::default()),*
                }
            };
        }
        with_buffers!(empty)
    }
}

impl<L: Integer, I: Integer, W: Element, M: Memory> Bucketized<L, I, W, M> {
    /// The number of buckets.
    pub fn buckets(&self) -> usize {
        self.routing.as_ref().map_or(0, Routing::buckets)
    }

    /// The length of each bag in each bucket: `[buckets, bags]`, flattened.
    pub fn lengths(&self) -> &M::Buffer<L> {
        &self.lengths
    }

    /// The new ids, ordered by bucket, then bag, then position in the input.
    pub fn ids(&self) -> &M::Buffer<I> {
        &self.ids
    }

    /// The weights, in the order of [`ids`](Self::ids).
    pub fn weights(&self) -> &M::Buffer<W> {
        &self.weights
    }

    /// Where each bucket's ids start, and the last one's end. The gaps are an all-to-all's splits.
    pub fn bucket_offsets(&self) -> &M::Buffer<i64> {
        &self.bucket_offsets
    }

    /// The position that each of [`ids`](Self::ids) had in its bag, if the plan asks for it.
    pub fn positions(&self) -> Option<&M::Buffer<I>> {
        self.extras.positions.then_some(&self.positions)
    }

    /// The index in [`ids`](Self::ids) of each input id, if the plan asks for it.
    #[doc(alias = "unbucketize_permute")]
    pub fn restore_order(&self) -> Option<&M::Buffer<I>> {
        self.extras.restore_order.then_some(&self.restore_order)
    }

    /// The bucket of each input id, if the plan asks for it.
    pub fn bucket_mapping(&self) -> Option<&M::Buffer<I>> {
        self.extras.bucket_mapping.then_some(&self.bucket_mapping)
    }

    /// A byte per feature: 1 if any of its ids was hashed or out of range, else 0.
    pub fn used_fallback(&self) -> &M::Buffer<u8> {
        &self.used_fallback
    }

    /// All the buckets as one batch of `buckets * features` features, ready to permute.
    ///
    /// If each feature has its own batch size, there is one feature per bucket instead.
    pub fn as_batch(&self) -> Batch<'_, L, I, W, M> {
        let sizes = Array::<M>::of::<L>(&self.batch_sizes);
        let mut layout = self.layout;
        layout.features = self.buckets() * if sizes.is_empty() { layout.features } else { 1 };
        let mut batch = layout.view([
            sizes,
            Array::of::<L>(&self.lengths),
            Array::of::<I>(&self.ids),
            Array::of::<W>(&self.weights),
        ]);
        batch.batch_sizes = None;
        batch
    }

    /// Copies everything to the host.
    pub fn download(&self, backend: &impl Backend<Memory = M>) -> Result<Bucketized<L, I, W>> {
        macro_rules! download {
            ($($buffer:ident)*) => {
                Bucketized {
                    routing: self.routing.clone(),
                    extras: self.extras,
                    layout: self.layout,
                    $($buffer: backend.download(&self.$buffer)?),*
                }
            };
        }
        Ok(with_buffers!(download))
    }

    /// Has `operator` refill the buffers; the result is empty if it fails.
    pub(super) fn refill(
        &mut self,
        plan: &Bucketize<I>,
        layout: Layout,
        operator: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.clear();
        operator(self).inspect_err(|_| self.clear())?;
        self.routing = Some(plan.routing().clone());
        (self.extras, self.layout) = (plan.source.extras, layout);
        Ok(())
    }

    fn clear(&mut self) {
        (self.routing, self.extras, self.layout) = (None, Extras::default(), Layout::EMPTY);
        macro_rules! clear {
            ($($buffer:ident)*) => {{ $(M::clear(&mut self.$buffer);)* }};
        }
        with_buffers!(clear);
    }

    pub(super) fn outs<B: Backend<Memory = M>>(
        &mut self,
        plan: &Bucketize<I>,
    ) -> BucketizeOuts<B::Out<'_>> {
        let extras = plan.source.extras;
        BucketizeOuts {
            lengths: B::out(&mut self.lengths),
            ids: B::out(&mut self.ids),
            weights: Some(B::out(&mut self.weights)),
            positions: extras.positions.then_some(B::out(&mut self.positions)),
            restore_order: extras.restore_order.then_some(B::out(&mut self.restore_order)),
            bucket_mapping: extras.bucket_mapping.then_some(B::out(&mut self.bucket_mapping)),
            bucket_offsets: Some(B::out(&mut self.bucket_offsets)),
            used_fallback: Some(B::out(&mut self.used_fallback)),
        }
    }

    pub(super) fn unbucketize_call<'a>(
        &'a self,
        plan: &'a Bucketize<I>,
    ) -> Result<UnbucketizeCall<'a, M>> {
        let wrong_plan =
            |value, requirement| Error::new(Constraint::Consistent, "plan", value, requirement);
        if self.routing.as_ref() != Some(plan.routing()) {
            return Err(wrong_plan("another plan", "be the one that routed the batch"));
        }
        let order = self
            .restore_order()
            .ok_or_else(|| wrong_plan("without a restore order", "be built with_restore_order"))?;
        Ok(UnbucketizeCall {
            routing: plan.routing(),
            batch_sizes: Some(Array::of::<L>(&self.batch_sizes)).filter(|sizes| !sizes.is_empty()),
            lengths: Array::of::<L>(&self.lengths),
            ids: Array::of::<I>(&self.ids),
            order: Array::of::<I>(order),
            bucket_offsets: Array::of::<i64>(&self.bucket_offsets),
            used_fallback: Array::of::<u8>(&self.used_fallback),
        })
    }
}

impl<L: Integer, I: Integer, W: Element> Bucketized<L, I, W> {
    /// What goes to one bucket: a batch with the input's features and samples.
    ///
    /// # Panics
    ///
    /// Like indexing, unless `bucket` is below [`buckets`](Self::buckets).
    pub fn bucket(&self, bucket: usize) -> Batch<'_, L, I, W> {
        let [start, end] = [bucket, bucket + 1].map(|i| self.bucket_offsets[i] as usize);
        let bags = self.lengths.len() / self.buckets();
        let width = self.layout.weight_width.unwrap_or(0);
        self.layout.view([
            self.batch_sizes.array(),
            self.lengths[bucket * bags..][..bags].array(),
            self.ids[start..end].array(),
            self.weights[start * width..end * width].array(),
        ])
    }

    /// Every [`bucket`](Self::bucket), in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Batch<'_, L, I, W>> {
        (0..self.buckets()).map(|bucket| self.bucket(bucket))
    }
}
