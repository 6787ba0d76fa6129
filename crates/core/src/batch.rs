//! A borrowed batch of jagged features.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::{
    Array, Backend, Constraint, Element, Error, Host, Input, Integer, Jagged, Memory, Result, Rows,
    check,
};

/// Bags of values, grouped by feature: every sample of feature 0, then of feature 1, and so on.
///
/// `L` is the type of the lengths, `V` of the values (usually ids) and `W` of the weights, which
/// is `()` if there are none. Making a batch checks its shape. Operators check the lengths as they
/// read them, wherever the data lives; [`check`](Self::check) does so ahead of time.
///
/// ```
/// use serrate_core::Batch;
///
/// // Two features of two samples each: [7, 93], [] and [4], [60].
/// let batch = Batch::from_lengths(2, &[2, 0, 1, 1], &[7, 93, 4, 60])?;
/// assert_eq!(batch.bags()?.next(), Some(&[7, 93][..]));
/// assert_eq!(batch.weighted(&[0.5, 1.0, 2.0, 4.0])?.weights()[3], 4.0);
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, L, V, W = (), M: Memory = Host> {
    pub(crate) features: usize,
    pub(crate) batch_sizes: Option<Array<'a, M>>,
    pub(crate) bags: Bags<'a, L, M>,
    pub(crate) values: Rows<'a, M>,
    pub(crate) weights: Option<Rows<'a, M>>,
    pub(crate) types: PhantomData<(V, W)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Bags<'a, L, M: Memory> {
    Lengths(Array<'a, M>),
    /// Checked, and not empty. The values start at the first of them.
    Offsets(&'a [L]),
}

impl<'a, L: Integer, V: Element, M: Memory> Batch<'a, L, V, (), M> {
    /// One feature, with a bag for each of `lengths`.
    pub fn flat(
        lengths: impl Input<'a, Item = L, Memory = M>,
        values: impl Input<'a, Item = V, Memory = M>,
    ) -> Self {
        Self::of(Bags::Lengths(lengths.array()), values.array())
    }

    /// `features` features with the same number of samples, from lengths as TorchRec has them.
    pub fn from_lengths(
        features: usize,
        lengths: impl Input<'a, Item = L, Memory = M>,
        values: impl Input<'a, Item = V, Memory = M>,
    ) -> Result<Self> {
        Self::flat(lengths, values).with_features(features)
    }

    fn of(bags: Bags<'a, L, M>, values: Array<'a, M>) -> Self {
        Self {
            features: 1,
            batch_sizes: None,
            bags,
            values: values.into(),
            weights: None,
            types: PhantomData,
        }
    }

    /// Reads the values as rows of `width`, such as embeddings. Lengths then count rows.
    pub fn with_width(mut self, width: usize) -> Result<Self> {
        self.values = Rows::of_width("values", self.values.array(), width)?;
        Ok(self)
    }

    /// Adds one weight per value.
    pub fn weighted<W: Element>(
        self,
        weights: impl Input<'a, Item = W, Memory = M>,
    ) -> Result<Batch<'a, L, V, W, M>> {
        self.weighted_rows(weights, 1)
    }

    /// Adds a row of `width` weights per value.
    pub fn weighted_rows<W: Element>(
        self,
        weights: impl Input<'a, Item = W, Memory = M>,
        width: usize,
    ) -> Result<Batch<'a, L, V, W, M>> {
        Ok(Batch {
            weights: Some(Rows::new("weights", weights.array(), self.values.count(), width)?),
            features: self.features,
            batch_sizes: self.batch_sizes,
            bags: self.bags,
            values: self.values,
            types: PhantomData,
        })
    }
}

impl<'a, L: Integer, V: Element> Batch<'a, L, V> {
    /// Like [`from_lengths`](Self::from_lengths), from offsets as Arrow has them.
    ///
    /// Bag `i` is `values[offsets[i]..offsets[i + 1]]`. The batch holds only the values that are
    /// in a bag, and weights added later pair with those.
    pub fn from_offsets(features: usize, offsets: &'a [L], values: &'a [V]) -> Result<Self> {
        let (Some(first), Some(last)) = (offsets.first(), offsets.last()) else {
            return Err(Error::new(Constraint::Count, "offsets", 0, "have at least 1"));
        };
        check::offsets_within("offsets", offsets.array().ints(), values.len())?;
        let values = &values[first.bits() as usize..last.bits() as usize];
        Self::of(Bags::Offsets(offsets), values.array()).with_features(features)
    }
}

impl<'a, L: Integer, V: Element, W: Element, M: Memory> Batch<'a, L, V, W, M> {
    /// Regroups the bags into `features` features with the same number of samples.
    pub fn with_features(mut self, features: usize) -> Result<Self> {
        check::count_multiple("lengths", self.bag_count(), features, "the number of features")?;
        (self.features, self.batch_sizes) = (features, None);
        Ok(self)
    }

    /// Regroups the bags into features that each have their own number of samples.
    #[must_use]
    pub fn with_batch_sizes(mut self, sizes: impl Input<'a, Item = L, Memory = M>) -> Self {
        let sizes = sizes.array();
        (self.features, self.batch_sizes) = (sizes.len(), Some(sizes));
        self
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The number of samples, unless each feature has its own.
    pub fn batch_size(&self) -> Option<usize> {
        let shared = self.bag_count().checked_div(self.features).unwrap_or(0);
        self.batch_sizes.is_none().then_some(shared)
    }

    /// The number of samples, for an operator that needs every feature to have the same.
    pub(crate) fn shared_batch_size(&self) -> Result<usize> {
        let requirement = "be absent: this operator needs one batch size for all features \
                           (expand_permutation and permute_1d do not)";
        let error = || Error::new(Constraint::Consistent, "batch_sizes", "given", requirement);
        self.batch_size().ok_or_else(error)
    }

    /// The number of bags, over all features.
    pub fn bag_count(&self) -> usize {
        match self.bags {
            Bags::Lengths(lengths) => lengths.len(),
            Bags::Offsets(offsets) => offsets.len() - 1,
        }
    }

    /// Elements per value.
    pub fn width(&self) -> usize {
        self.values.width()
    }

    /// Weights per value, if there are weights.
    pub fn weight_width(&self) -> Option<usize> {
        self.weights.map(|weights| weights.width())
    }

    /// Calls `operator` on the type-erased batch, building lengths first if it has offsets.
    pub fn erased<B: Backend<Memory = M>, R>(
        &self,
        backend: &B,
        operator: impl FnOnce(Jagged<'_, M>) -> Result<R>,
    ) -> Result<R> {
        let built;
        let lengths = match self.bags {
            Bags::Lengths(lengths) => lengths.shorten(),
            Bags::Offsets(offsets) => {
                built = backend.upload(&differences(offsets))?;
                Array::of::<L>(&built)
            }
        };
        operator(Jagged {
            lengths,
            values: self.values.shorten(),
            weights: self.weights.map(Rows::shorten),
        })
    }
}

impl<'a, L: Integer, V: Element, W: Element> Batch<'a, L, V, W> {
    /// The number of values in each bag.
    pub fn lengths(&self) -> Cow<'a, [L]> {
        match self.bags {
            Bags::Lengths(lengths) => lengths.as_slice().into(),
            Bags::Offsets(offsets) => differences(offsets).into(),
        }
    }

    /// The values of every bag, back to back.
    pub fn values(&self) -> &'a [V] {
        self.values.array().as_slice()
    }

    /// The weights, in the order of the values; empty if there are none.
    pub fn weights(&self) -> &'a [W] {
        self.weights.map_or(&[], |weights| weights.array().as_slice())
    }

    /// The number of samples of each feature, if they have their own.
    pub fn batch_sizes(&self) -> Option<&'a [L]> {
        self.batch_sizes.map(|sizes| sizes.as_slice())
    }

    /// Checks that no length or batch size is negative, and that they add up.
    pub fn check(&self) -> Result<()> {
        if let Some(sizes) = self.batch_sizes {
            let sum = check::lengths("batch_sizes", sizes.ints())?;
            check::sum_is("batch_sizes", sum, self.bag_count(), "the number of bags")?;
        }
        let sum = check::lengths("lengths", self.lengths().array().ints())?;
        check::sum_is("lengths", sum, self.values.count(), "the number of values")
    }

    /// The values of each bag, after [`check`](Self::check).
    pub fn bags(&self) -> Result<impl ExactSizeIterator<Item = &'a [V]> + use<'a, L, V, W>> {
        self.check()?;
        let (lengths, width, mut rest) = (self.lengths(), self.width(), self.values());
        Ok((0..lengths.len()).map(move |bag| {
            let values;
            (values, rest) = rest.split_at(lengths[bag].bits() as usize * width);
            values
        }))
    }
}

impl<'a, L: Integer, I: Integer, W: Element> Batch<'a, L, I, W> {
    /// The values, under the name they have when they are ids.
    pub fn ids(&self) -> &'a [I] {
        self.values()
    }
}

fn differences<L: Integer>(offsets: &[L]) -> Vec<L> {
    let pairs = offsets.iter().zip(&offsets[1..]);
    pairs.map(|(&start, &end)| L::wrap(end.into() - start.into())).collect()
}
