//! The arguments of the bucketize kernels, and their constraints.
//!
//! Making a call checks types and shapes. Its `check` checks the contents, in the order in which
//! every backend reports them.

use super::Routing;
use crate::{Array, DType, Host, Jagged, Memory, Result, check, reference};

/// The routing of one batch.
#[derive(Clone, Copy, Debug)]
pub struct BucketizeCall<'a, M: Memory = Host> {
    routing: &'a Routing,
    source: Jagged<'a, M>,
    batch_sizes: Option<Array<'a, M>>,
}

/// The outputs of a [`BucketizeCall`]. Those that are `None` are not computed.
#[derive(Debug)]
pub struct BucketizeOuts<O> {
    /// The length of each bag in each bucket, `[buckets, bags]`, in the lengths' type.
    pub lengths: O,
    /// The new ids.
    pub ids: O,
    /// Their weights. Written only if the source has weights.
    pub weights: Option<O>,
    /// Each routed id's position in its original bag, in the ids' type.
    pub positions: Option<O>,
    /// Where each input id went, in the ids' type.
    pub restore_order: Option<O>,
    /// Each input id's bucket, in the ids' type.
    pub bucket_mapping: Option<O>,
    /// Where each bucket's ids start, and the last one's end, as `i64`.
    pub bucket_offsets: Option<O>,
    /// A byte per feature: 1 if any of its ids was placed by its remainder, else 0.
    pub used_fallback: Option<O>,
}

impl<'a, M: Memory> BucketizeCall<'a, M> {
    /// Routes `source`. Its features have `batch_sizes` bags each, or else equally many.
    pub fn new(
        routing: &'a Routing,
        source: Jagged<'a, M>,
        batch_sizes: Option<Array<'a, M>>,
    ) -> Result<Self> {
        let (lengths, ids) = (source.lengths, source.values);
        check::integers("lengths", lengths)?;
        check::dtype("ids", ids.array().dtype(), &[routing.id_type()])?;
        check::equal("width", ids.width() as i128, 1, "as ids are single numbers")?;
        if let Some(weights) = source.weights {
            check::count("weights", weights.count(), ids.count(), "one per id")?;
        }
        check_grouping(routing, lengths.len(), batch_sizes)?;
        check::size("output", &[routing.buckets(), lengths.len(), lengths.dtype().size()])?;
        Ok(Self { routing, source, batch_sizes })
    }

    /// The plan.
    pub fn routing(&self) -> &'a Routing {
        self.routing
    }

    /// The batch.
    pub fn source(&self) -> Jagged<'a, M> {
        self.source
    }

    /// The bags of each feature, if they differ.
    pub fn batch_sizes(&self) -> Option<Array<'a, M>> {
        self.batch_sizes
    }

    /// Checks that the ids' type can count the ids, if an output in `out` needs it to.
    pub fn check_outs<O>(&self, out: &BucketizeOuts<O>) -> Result<()> {
        if out.positions.is_some() || out.restore_order.is_some() {
            check_countable(self.source.values.array())?;
        }
        Ok(())
    }

    /// Checks the `sum` of the batch sizes.
    pub fn check_batch_size_sum(&self, sum: i128) -> Result<()> {
        check_batch_size_sum(sum, self.source.lengths.len())
    }

    /// Checks the `sum` of the lengths.
    pub fn check_length_sum(&self, sum: i128) -> Result<()> {
        check::sum_is("lengths", sum, self.source.values.count(), "the number of ids")
    }
}

impl BucketizeCall<'_> {
    /// Checks the batch sizes. Returns each feature's first bag, and then the number of bags.
    pub fn feature_starts(&self) -> Result<Vec<usize>> {
        feature_starts(self.routing, self.source.lengths.len(), self.batch_sizes)
    }

    /// Checks the batch sizes and the lengths.
    pub fn check(&self) -> Result<()> {
        self.feature_starts()?;
        self.check_length_sum(check::lengths("lengths", self.source.lengths.ints())?)
    }
}

fn check_grouping<M: Memory>(
    routing: &Routing,
    bags: usize,
    sizes: Option<Array<'_, M>>,
) -> Result<()> {
    let features = routing.rules().len();
    let Some(sizes) = sizes else {
        return check::count_multiple("lengths", bags, features, "the number of features");
    };
    check::integers("batch_sizes", sizes)?;
    check::count("batch_sizes", sizes.len(), features, "one per feature")
}

fn check_batch_size_sum(sum: i128, bags: usize) -> Result<()> {
    check::sum_is("batch_sizes", sum, bags, "the number of bags")
}

fn check_countable<M: Memory>(ids: Array<'_, M>) -> Result<()> {
    check::fits("the number of ids", ids.len() as i128, ids.dtype()).map(drop)
}

fn feature_starts(routing: &Routing, bags: usize, sizes: Option<Array<'_>>) -> Result<Vec<usize>> {
    let features = routing.rules().len();
    let Some(sizes) = sizes else {
        let samples = bags / features;
        return Ok((0..=features).map(|feature| feature * samples).collect());
    };
    check_batch_size_sum(check::lengths("batch_sizes", sizes.ints())?, bags)?;
    reference::starts(sizes.ints())
}

/// The rebuilding of a restore order. The output has the mapping's type.
#[derive(Clone, Copy, Debug)]
pub struct RestoreOrderCall<'a, M: Memory = Host> {
    lengths: Array<'a, M>,
    bucketized_lengths: Array<'a, M>,
    mapping: Array<'a, M>,
}

impl<'a, M: Memory> RestoreOrderCall<'a, M> {
    /// From the lengths before and after bucketizing, and each input id's bucket.
    pub fn new(
        lengths: Array<'a, M>,
        bucketized_lengths: Array<'a, M>,
        mapping: Array<'a, M>,
    ) -> Result<Self> {
        const NAME: &str = "bucketized_lengths";
        check::integers("lengths", lengths)?;
        check::dtype(NAME, bucketized_lengths.dtype(), &[lengths.dtype()])?;
        check::integers("bucket_mapping", mapping)?;
        check::count_multiple(NAME, bucketized_lengths.len(), lengths.len(), "the number of bags")?;
        check_countable(mapping)?;
        let call = Self { lengths, bucketized_lengths, mapping };
        if !lengths.is_empty() {
            Routing::check_buckets(call.buckets() as i64)?;
        }
        Ok(call)
    }

    /// The lengths before bucketizing.
    pub fn lengths(&self) -> Array<'a, M> {
        self.lengths
    }

    /// The lengths after it, `[buckets, bags]`.
    pub fn bucketized_lengths(&self) -> Array<'a, M> {
        self.bucketized_lengths
    }

    /// Each input id's bucket.
    pub fn mapping(&self) -> Array<'a, M> {
        self.mapping
    }

    /// The number of buckets; 0 if there are no bags.
    pub fn buckets(&self) -> usize {
        self.bucketized_lengths.len().checked_div(self.lengths.len()).unwrap_or(0)
    }

    /// Checks the `sum` of the lengths.
    pub fn check_length_sum(&self, sum: i128) -> Result<()> {
        check::sum_is("lengths", sum, self.mapping.len(), "the size of the bucket mapping")
    }

    /// Checks the bucketized `length` at `position` against the `count` that the mapping gives.
    pub fn check_count(position: usize, length: i64, count: i64) -> Result<()> {
        let what = "the number of ids that the mapping sends there";
        check::equal("bucketized_lengths", length.into(), count.into(), what)
            .map_err(|error| error.at(position))
    }
}

impl RestoreOrderCall<'_> {
    /// Checks the lengths, the mapping and the bucketized lengths.
    pub fn check(&self) -> Result<()> {
        let (lengths, mapping) = (self.lengths.ints(), self.mapping.ints());
        self.check_length_sum(check::lengths("lengths", lengths)?)?;
        check::indices("bucket_mapping", mapping, self.buckets())?;
        let counts = super::reference::count(lengths, self.buckets(), |i| mapping.get(i) as usize)?;
        let given = self.bucketized_lengths.ints().iter();
        (given.zip(counts).enumerate())
            .try_for_each(|(position, (length, count))| Self::check_count(position, length, count))
    }
}

/// The inverse of a [`BucketizeCall`]. Only a [`Bucketized`](super::Bucketized) can make one, so
/// its arrays are one call's outputs, and agree with each other if that call succeeded.
#[derive(Clone, Copy, Debug)]
pub struct UnbucketizeCall<'a, M: Memory = Host> {
    pub(super) routing: &'a Routing,
    pub(super) batch_sizes: Option<Array<'a, M>>,
    pub(super) lengths: Array<'a, M>,
    pub(super) ids: Array<'a, M>,
    pub(super) order: Array<'a, M>,
    pub(super) bucket_offsets: Array<'a, M>,
    pub(super) used_fallback: Array<'a, M>,
}

/// The outputs of an [`UnbucketizeCall`].
#[derive(Debug)]
pub struct UnbucketizeOuts<O> {
    /// The original lengths.
    pub lengths: O,
    /// The original ids, in their original order.
    pub ids: O,
}

impl<'a, M: Memory> UnbucketizeCall<'a, M> {
    /// The plan.
    pub fn routing(&self) -> &'a Routing {
        self.routing
    }

    /// The bags of each feature, if they differ.
    pub fn batch_sizes(&self) -> Option<Array<'a, M>> {
        self.batch_sizes
    }

    /// The bucketized lengths, `[buckets, bags]`.
    pub fn lengths(&self) -> Array<'a, M> {
        self.lengths
    }

    /// The routed ids. Of those that cannot be traced, the first in input order is reported.
    pub fn ids(&self) -> Array<'a, M> {
        self.ids
    }

    /// Where each input id went.
    pub fn order(&self) -> Array<'a, M> {
        self.order
    }

    /// Where each bucket's ids start, as [`DType::I64`].
    pub fn bucket_offsets(&self) -> Array<'a, M> {
        debug_assert_eq!(self.bucket_offsets.dtype(), DType::I64);
        self.bucket_offsets
    }

    /// Whether each feature used the fallback, a byte each.
    pub fn used_fallback(&self) -> Array<'a, M> {
        self.used_fallback
    }

    /// The number of bags in the original batch.
    pub fn bags(&self) -> usize {
        self.lengths.len() / self.routing.buckets()
    }
}

impl UnbucketizeCall<'_> {
    /// Each feature's first bag, and then the number of bags.
    pub fn feature_starts(&self) -> Result<Vec<usize>> {
        feature_starts(self.routing, self.bags(), self.batch_sizes)
    }
}
