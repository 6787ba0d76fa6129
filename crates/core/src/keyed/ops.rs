//! Rearranging a keyed batch, through a backend's operators.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, Array3};

use super::{KeyedBatch, Keys};
use crate::batch_buf::Layout;
use crate::merge::MergeOps;
use crate::pad::{PadOps, shaped};
use crate::permute::{PermuteOps, Picks};
use crate::{Batch, Constraint, Element, Error, Host, Integer, Result, check};

impl<L: Integer, V: Element, W: Element> KeyedBatch<L, V, W> {
    /// Keeps the features named `keys`, in that order: TorchRec's `permute`.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch};
    /// let batch = KeyedBatch::new(["a", "b", "c"], vec![1, 2, 1], vec![7, 8, 9, 4])?;
    /// assert_eq!(batch.select_keys(&Reference, &["c", "a"])?.values(), [4, 7]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "permute")]
    pub fn select_keys(
        &self,
        backend: &impl PermuteOps<Memory = Host>,
        keys: &[impl AsRef<str>],
    ) -> Result<Self> {
        let keys = Keys::new(keys.iter().map(AsRef::as_ref))?;
        let find = |(i, key): (usize, &String)| {
            self.keys.find("keys", key).map(|feature| feature as i64).map_err(|error| error.at(i))
        };
        let permute = keys.names.iter().enumerate().map(find).collect::<Result<Vec<_>>>()?;
        Self::checked(keys, backend.permute_2d(&permute, self.as_batch())?)
    }

    /// Keeps the samples at `indices`, in that order. They may repeat.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch};
    /// let batch = KeyedBatch::new(["a", "b"], vec![2, 0, 1, 1], vec![7, 93, 4, 60])?;
    /// assert_eq!(batch.select_samples(&Reference, &[1, 1])?.values(), [60, 60]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    pub fn select_samples<'a>(
        &self,
        backend: &impl PermuteOps<Memory = Host>,
        indices: impl Into<Picks<'a>>,
    ) -> Result<Self> {
        Self::checked(Arc::clone(&self.keys), backend.select_samples(indices, self.as_batch())?)
    }

    /// Splits the keys into consecutive groups of `sizes` keys: TorchRec's `split`.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch};
    /// let batch = KeyedBatch::new(["a", "b", "c"], vec![1, 2, 1], vec![7, 8, 9, 4])?;
    /// assert_eq!(batch.split_keys(&Reference, &[1, 2])?[1].keys(), ["b", "c"]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "split")]
    pub fn split_keys(
        &self,
        backend: &impl PermuteOps<Memory = Host>,
        sizes: &[usize],
    ) -> Result<Vec<Self>> {
        let part = |features: Range<usize>| {
            let keys = Keys::new(&self.keys()[features.clone()])?;
            let all: Vec<_> = (0..features.len() as i64).collect();
            Self::checked(keys, backend.permute_2d(&all, self.slice(features))?)
        };
        groups(sizes, self.keys().len(), "the number of keys")?.map(part).collect()
    }

    /// Splits the samples into consecutive batches of `sizes` samples.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch};
    /// let batch = KeyedBatch::new(["a", "b"], vec![2, 0, 1, 1], vec![7, 93, 4, 60])?;
    /// assert_eq!(batch.split_samples(&Reference, &[1, 1])?[0].values(), [7, 93, 4]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    pub fn split_samples(
        &self,
        backend: &impl PermuteOps<Memory = Host>,
        sizes: &[usize],
    ) -> Result<Vec<Self>> {
        // One gather puts each part's bags together; a select per part would read them all each time.
        let (keys, samples) = (self.keys().len(), self.batch_size());
        let parts = groups(sizes, samples, "the batch size")?;
        let bags = parts.flat_map(|part| {
            (0..keys).flat_map(move |key| part.clone().map(move |i| (key * samples + i) as i64))
        });
        let all = backend.permute_1d(&bags.collect::<Vec<_>>(), self.as_batch())?;

        let (layout, mut bag, mut value) = (self.data.layout, 0, 0);
        let part = |&size: &usize| {
            let lengths = &all.lengths[bag..][..keys * size];
            let count: usize = lengths.iter().map(|length| length.bits() as usize).sum();
            let rows = |width| value * width..(value + count) * width;
            let values = all.values[rows(layout.width)].to_vec();
            let weights = all.weights[rows(layout.weight_width.unwrap_or(0))].to_vec();
            (bag, value) = (bag + lengths.len(), value + count);
            let parts = (lengths.to_vec(), values, weights);
            Self::with_widths(Arc::clone(&self.keys), layout.width, layout.weight_width, parts)
        };
        sizes.iter().map(part).collect()
    }

    /// Joins the samples of batches that have the same keys: TorchRec's `concat`.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch};
    /// let first = KeyedBatch::new(["a", "b"], vec![1, 1], vec![7, 8])?;
    /// let second = KeyedBatch::new(["a", "b"], vec![1, 0], vec![4])?;
    /// assert_eq!(KeyedBatch::concat_samples(&Reference, [&first, &second])?.values(), [7, 4, 8]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "concat")]
    pub fn concat_samples<'a>(
        backend: &impl PermuteOps<Memory = Host>,
        batches: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self> {
        let batches: Vec<_> = batches.into_iter().collect();
        let first = agreeing(&batches, "keyed", KeyedBatch::keys)?;
        let batches: Vec<_> = batches.iter().map(|batch| batch.as_batch()).collect();
        Self::checked(Arc::clone(&first.keys), backend.merge_batches(&batches)?)
    }

    /// Joins the keys of batches that have the same samples. It undoes
    /// [`split_keys`](Self::split_keys), and is a plain copy, so it needs no backend.
    ///
    /// ```
    /// # use serrate_core::keyed::KeyedBatch;
    /// let user = KeyedBatch::new(["age"], vec![1], vec![3])?;
    /// let item = KeyedBatch::new(["genre"], vec![2], vec![7, 8])?;
    /// assert_eq!(KeyedBatch::concat_keys([&user, &item])?.keys(), ["age", "genre"]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    pub fn concat_keys<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let batches: Vec<_> = batches.into_iter().collect();
        let widths = |batch: &Self| (batch.data.layout.width, batch.data.layout.weight_width);
        let Layout { width, weight_width, .. } =
            agreeing(&batches, "of widths", widths)?.data.layout;
        // A batch without keys has no samples to disagree about.
        let sized = batches.iter().find(|batch| !batch.keys().is_empty());
        let shared = sized.map_or(0, |batch| batch.batch_size());
        let samples =
            |batch: &Self| if batch.keys().is_empty() { shared } else { batch.batch_size() };
        agreeing(&batches, "of batch size", samples)?;

        let keys = Keys::new(batches.iter().flat_map(|batch| batch.keys()))?;
        let lengths = joined("lengths", &batches, Self::lengths)?;
        let values = joined("values", &batches, Self::values)?;
        let weights = joined("weights", &batches, Self::weights)?;
        Self::with_widths(keys, width, weight_width, (lengths, values, weights))
    }

    /// Pads or cuts the bags of `key` to `[samples, max_length]`.
    ///
    /// ```
    /// # use serrate_core::{Reference, keyed::KeyedBatch, ndarray::array};
    /// let batch = KeyedBatch::new(["a", "b"], vec![2, 0, 1, 1], vec![7, 93, 4, 60])?;
    /// assert_eq!(batch.pad(&Reference, "b", 2, -1)?, array![[4, -1], [60, -1]]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    #[doc(alias = "to_padded_dense")]
    pub fn pad(
        &self,
        backend: &impl PadOps<Memory = Host>,
        key: &str,
        max_length: usize,
        padding: V,
    ) -> Result<Array2<V>> {
        backend.pad_1d(self.feature(key)?, max_length, padding)
    }

    /// Like [`pad`](Self::pad), for the weights.
    #[doc(alias = "to_padded_dense_weights")]
    pub fn pad_weights(
        &self,
        backend: &impl PadOps<Memory = Host>,
        key: &str,
        max_length: usize,
        padding: W,
    ) -> Result<Array2<W>> {
        let feature = self.feature(key)?;
        let absent = || Error::new(Constraint::Consistent, "weights", "absent", "be present");
        let (lengths, width) = (feature.lengths(), feature.weight_width().ok_or_else(absent)?);
        let weights = Batch::flat(&*lengths, feature.weights()).with_width(width)?;
        backend.pad_1d(weights, max_length, padding)
    }

    /// Like [`pad`](Self::pad), for every key: `[keys, samples, max_length]`.
    pub fn pad_all(
        &self,
        backend: &impl PadOps<Memory = Host>,
        max_length: usize,
        padding: V,
    ) -> Result<Array3<V>> {
        let (dense, _) =
            backend.pad_1d(self.as_batch(), max_length, padding)?.into_raw_vec_and_offset();
        shaped([self.keys().len(), self.batch_size(), max_length], dense)
    }
}

/// Consecutive ranges of `sizes`, which must add up to `total`, which is `what`.
fn groups(sizes: &[usize], total: usize, what: &str) -> Result<impl Iterator<Item = Range<usize>>> {
    check::sum_is("sizes", sizes.iter().map(|&size| size as i128).sum(), total, what)?;
    Ok(sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)))
}

/// The first of `batches`, provided that all have its `property`.
fn agreeing<'a, B, T: PartialEq + std::fmt::Debug>(
    batches: &[&'a B],
    what: &str,
    property: impl Fn(&'a B) -> T,
) -> Result<&'a B> {
    let none = || Error::new(Constraint::Count, "batches", 0, "have at least 1");
    let first = *batches.first().ok_or_else(none)?;
    let expected = property(first);
    match batches.iter().position(|batch| property(batch) != expected) {
        None => Ok(first),
        Some(position) => {
            let found = format!("{what} {:?}", property(batches[position]));
            let requirement = format!("be {what} {expected:?}, as the first is");
            Err(Error::new(Constraint::Consistent, "batches", found, requirement).at(position))
        }
    }
}

fn joined<B, T: Element>(
    argument: &'static str,
    batches: &[&B],
    array: impl Fn(&B) -> &[T],
) -> Result<Vec<T>> {
    let count = batches.iter().fold(0, |count, batch| array(batch).len().saturating_add(count));
    let (mut all, bytes) = (Vec::new(), check::size(argument, &[count, size_of::<T>()])?);
    all.try_reserve_exact(count).map_err(|_| Error::allocation(argument, bytes))?;
    batches.iter().for_each(|batch| all.extend_from_slice(array(batch)));
    Ok(all)
}
