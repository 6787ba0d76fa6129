//! The receiving side of row-wise sharding: one batch from the buckets of every rank.

mod plan;

pub use plan::Merge;

use crate::backend::fresh;
use crate::batch_buf::Layout;
use crate::permute::{GatherCall, GatherOuts, PermuteOps, Picks};
use crate::{
    Array, Backend, Batch, BatchBuf, Constraint, DType, Element, Error, Host, Integer, Jagged,
    Result, Slice, check,
};

/// Which way a [`Merge`] is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the order of arrival to the order of features.
    Merge,
    /// Back, to send results to the ranks that asked for them.
    Unmerge,
}

/// Merging and unmerging. Both are gathers, so every backend with [`PermuteOps`] has them.
pub trait MergeOps: PermuteOps {
    /// Merges what an all-to-all delivered: the lengths and values of each rank, back to back.
    ///
    /// The plan says how `received` divides; its own features and batch sizes are not used.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// // Two ranks each send one sample of two features: [7], [8, 9] and [], [4].
    /// let received = Batch::flat(&[1, 2, 0, 1], &[7, 8, 9, 4]);
    /// let merged = Reference.merge(&Merge::new(2, 2, 1)?, received)?;
    /// assert_eq!(merged.lengths(), &[1, 0, 2, 1]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "recat")]
    fn merge<L: Integer, V: Element, W: Element>(
        &self,
        plan: &Merge,
        received: Batch<'_, L, V, W, Self::Memory>,
    ) -> Result<BatchBuf<L, V, W, Self::Memory>> {
        fresh(|out| self.merge_into(plan, received, out))
    }

    /// [`merge`](Self::merge), reusing the memory of `out`.
    fn merge_into<L: Integer, V: Element, W: Element>(
        &self,
        plan: &Merge,
        received: Batch<'_, L, V, W, Self::Memory>,
        out: &mut BatchBuf<L, V, W, Self::Memory>,
    ) -> Result<()> {
        apply(self, plan, Direction::Merge, received, out)
    }

    /// Undoes [`merge`](Self::merge), usually on the rows that were looked up for its ids.
    ///
    /// The result has a feature for each rank and feature, ready to send back.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let rows = Batch::flat(&[1, 1, 1, 0], &[0.1, 0.2, 0.3]);
    /// let replies = Reference.unmerge(&Merge::new(2, 2, 1)?, rows)?;
    /// assert_eq!(replies.values(), &[0.1, 0.3, 0.2]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn unmerge<L: Integer, V: Element, W: Element>(
        &self,
        plan: &Merge,
        merged: Batch<'_, L, V, W, Self::Memory>,
    ) -> Result<BatchBuf<L, V, W, Self::Memory>> {
        fresh(|out| self.unmerge_into(plan, merged, out))
    }

    /// [`unmerge`](Self::unmerge), reusing the memory of `out`.
    fn unmerge_into<L: Integer, V: Element, W: Element>(
        &self,
        plan: &Merge,
        merged: Batch<'_, L, V, W, Self::Memory>,
        out: &mut BatchBuf<L, V, W, Self::Memory>,
    ) -> Result<()> {
        apply(self, plan, Direction::Unmerge, merged, out)
    }

    /// [`merge`](Self::merge) for a separate batch from each rank, with its own batch sizes.
    ///
    /// ```
    /// # use serrate_core::prelude::*;
    /// let first = Batch::from_lengths(2, &[1, 1], &[7, 8])?;
    /// let second = Batch::from_lengths(2, &[1, 0, 0, 1], &[4, 5])?;
    /// let merged = Reference.merge_batches(&[first, second])?;
    /// assert_eq!(merged.values(), &[7, 4, 8, 5]);
    /// assert_eq!(merged.as_batch().batch_size(), Some(3));
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    fn merge_batches<L: Integer, V: Element, W: Element>(
        &self,
        batches: &[Batch<'_, L, V, W>],
    ) -> Result<BatchBuf<L, V, W>>
    where
        Self: Backend<Memory = Host>,
    {
        let (plan, received) = concatenate(batches)?;
        self.merge(&plan, received.as_batch())
    }

    /// Both directions, with the types erased.
    fn run_merge(
        &self,
        plan: &Merge,
        direction: Direction,
        source: Jagged<'_, Self::Memory>,
        out: GatherOuts<Self::Out<'_>>,
    ) -> Result<()> {
        let reason = "one per rank, feature and sample";
        check::count("lengths", source.lengths.len(), plan.bags(), reason)?;
        // Bags move in runs of the largest size that divides every batch size.
        let sizes = plan.received_batch_sizes();
        let run = sizes.iter().fold(0, |run, &size| gcd(run, size)).max(1);
        let mut order: Vec<_> = plan.order().map(|segment| segment as i64).collect();
        let mut input = offsets(sizes.iter().map(|size| size / run));
        let mut output = offsets(plan.order().map(|segment| sizes[segment] / run));
        if direction == Direction::Unmerge {
            std::mem::swap(&mut input, &mut output);
            plan.order().enumerate().for_each(|(i, segment)| order[segment] = i as i64);
        }
        let (mut picks, runs) = (self.upload(&order)?, plan.bags() / run);
        if sizes.iter().any(|&size| size != run) {
            let (input, output) = (self.upload(&input)?, self.upload(&output)?);
            let [order, input, output] =
                [&picks, &input, &output].map(Slice::<i64, Self::Memory>::new);
            picks = self.expand_permutation(order, input, output, runs)?;
        }
        let picks = Picks { indices: Array::of::<i64>(&picks), total: Some(source.values.count()) };
        self.run_gather(GatherCall::features(picks, source.shorten(), runs, run)?, out)
    }
}

impl<B: PermuteOps> MergeOps for B {}

fn apply<B: MergeOps, L: Integer, V: Element, W: Element>(
    backend: &B,
    plan: &Merge,
    direction: Direction,
    batch: Batch<'_, L, V, W, B::Memory>,
    out: &mut BatchBuf<L, V, W, B::Memory>,
) -> Result<()> {
    let sizes = match direction {
        Direction::Merge => plan.merged_batch_sizes(),
        Direction::Unmerge => plan.received_batch_sizes().to_vec(),
    };
    out.refill(Layout { features: sizes.len(), ..Layout::of(&batch) }, |out| {
        if sizes.iter().any(|&size| size != sizes[0]) {
            let narrow = |&size| check::fits("batch_sizes", size as i128, DType::of::<L>());
            let sizes = sizes.iter().map(|size| narrow(size).map(L::wrap));
            out.batch_sizes = backend.upload(&sizes.collect::<Result<Vec<_>>>()?)?;
        }
        let outs = GatherOuts {
            lengths: B::out(&mut out.lengths),
            values: B::out(&mut out.values),
            weights: Some(B::out(&mut out.weights)),
        };
        batch.erased(backend, |source| backend.run_merge(plan, direction, source, outs))
    })
}

/// The batches back to back, as an all-to-all would deliver them, and the plan that merges them.
fn concatenate<L: Integer, V: Element, W: Element>(
    batches: &[Batch<'_, L, V, W>],
) -> Result<(Merge, BatchBuf<L, V, W>)> {
    let layout = batches.first().map_or(Layout::EMPTY, Layout::of);
    let (mut all, mut sizes) = (BatchBuf::<L, V, W>::default(), Vec::new());
    for (rank, batch) in batches.iter().enumerate() {
        if Layout::of(batch) != layout {
            let describe = |Layout { features, width, weight_width }| {
                let weights = weight_width.unwrap_or(0);
                format!("{features} features of width {width} with {weights} weights per value")
            };
            let (found, requirement) =
                (describe(Layout::of(batch)), format!("be {}, as the first is", describe(layout)));
            return Err(Error::new(Constraint::Consistent, "batches", found, requirement).at(rank));
        }
        batch.check().map_err(|error| error.at(rank))?;
        match batch.batch_sizes() {
            Some(own) => sizes.extend(own.iter().map(|size| size.bits() as usize)),
            None => sizes.resize(sizes.len() + layout.features, batch.batch_size().unwrap_or(0)),
        }
        append(&mut all.lengths, &batch.lengths())?;
        append(&mut all.values, batch.values())?;
        append(&mut all.weights, batch.weights())?;
    }
    all.layout = Layout { features: 1, ..layout };
    Ok((Merge::per_feature(batches.len(), layout.features, &sizes)?, all))
}

fn append<T: Element>(all: &mut Vec<T>, more: &[T]) -> Result<()> {
    let bytes = size_of_val(&all[..]) + size_of_val(more);
    all.try_reserve(more.len()).map_err(|_| Error::allocation("scratch space", bytes))?;
    all.extend_from_slice(more);
    Ok(())
}

fn offsets(sizes: impl Iterator<Item = usize>) -> Vec<i64> {
    let ends = sizes.scan(0, |end, size| {
        *end += size as i64;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
