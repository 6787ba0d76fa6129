//! An owned batch whose features have names.

mod display;
mod ops;
mod stored;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

pub use stored::BATCH_FORMAT_VERSION;

use crate::batch_buf::Layout;
use crate::{Batch, BatchBuf, Constraint, DType, Element, Error, Input, Integer, Result, check};

/// An owned, checked [`Batch`] with a key for each feature: TorchRec's `KeyedJaggedTensor`.
///
/// Keys are unique, and every feature has the same number of samples. The data is on the host.
///
/// ```
/// use serrate_core::keyed::KeyedBatch;
///
/// let batch = KeyedBatch::new(["clicked", "liked"], vec![2, 0, 1, 1], vec![7, 93, 4, 60])?;
/// assert_eq!(batch.batch_size(), 2);
/// assert_eq!(batch.feature("liked")?.ids(), [4, 60]);
/// assert_eq!(batch.to_string(), "clicked: [[7, 93], []]\nliked:   [[4], [60]]");
/// # Ok::<(), serrate_core::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias("KeyedJaggedTensor", "KJT"))]
pub struct KeyedBatch<L: Integer, V: Element, W: Element = ()> {
    keys: Arc<Keys>,
    data: BatchBuf<L, V, W>,
    key_offsets: Vec<usize>,
}

#[derive(Debug)]
struct Keys {
    names: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Keys {
    fn new(names: impl IntoIterator<Item: Into<String>>) -> Result<Arc<Self>> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let mut positions = HashMap::with_capacity(names.len());
        for (position, name) in names.iter().enumerate() {
            if let Some(first) = positions.insert(name.clone(), position) {
                let (name, requirement) =
                    (format!("{name:?}"), format!("differ from keys[{first}]"));
                return Err(Error::new(Constraint::Unique, "keys", name, requirement).at(position));
            }
        }
        Ok(Arc::new(Self { names, positions }))
    }

    /// The position of `key`, which the caller knows as `argument`.
    fn find(&self, argument: &'static str, key: &str) -> Result<usize> {
        self.positions.get(key).copied().ok_or_else(|| {
            let requirement = format!("be one of {:?}", self.names);
            Error::new(Constraint::InRange, argument, format!("{key:?}"), requirement)
        })
    }
}

impl<L: Integer, V: Element> KeyedBatch<L, V> {
    /// Takes `lengths` as `[keys, samples]`, flattened, and the `values` of every bag.
    pub fn new(
        keys: impl IntoIterator<Item: Into<String>>,
        lengths: Vec<L>,
        values: Vec<V>,
    ) -> Result<Self> {
        Self::from_parts(keys, lengths, values, Vec::new())
    }

    /// Collects each key's bags.
    ///
    /// ```
    /// # use serrate_core::keyed::KeyedBatch;
    /// let batch = KeyedBatch::<i32, i64>::from_bags([("clicked", [vec![7, 93], vec![]])])?;
    /// assert_eq!(batch.lengths(), [2, 0]);
    /// # Ok::<(), serrate_core::Error>(())
    /// ```
    pub fn from_bags<K: Into<String>, Bags: IntoIterator<Item: AsRef<[V]>>>(
        features: impl IntoIterator<Item = (K, Bags)>,
    ) -> Result<Self> {
        let (mut keys, mut lengths, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut batch_size = None;
        for (feature, (key, bags)) in features.into_iter().enumerate() {
            let before = lengths.len();
            for bag in bags {
                let length = check::fits("lengths", bag.as_ref().len() as i128, DType::of::<L>());
                lengths.push(L::wrap(length.map_err(|error| error.at(lengths.len()))?));
                values.extend_from_slice(bag.as_ref());
            }
            let samples = lengths.len() - before;
            check::count(
                "features",
                samples,
                *batch_size.get_or_insert(samples),
                "as the first has",
            )
            .map_err(|error| error.at(feature))?;
            keys.push(key);
        }
        Self::new(keys, lengths, values)
    }

    /// Adds one weight per value.
    pub fn weighted<W: Element>(self, weights: Vec<W>) -> Result<KeyedBatch<L, V, W>> {
        let layout = Layout::of(&self.as_batch().weighted(&weights)?);
        let BatchBuf { batch_sizes, lengths, values, .. } = self.data;
        let data = BatchBuf { layout, batch_sizes, lengths, values, weights };
        Ok(KeyedBatch { keys: self.keys, data, key_offsets: self.key_offsets })
    }
}

impl<L: Integer, V: Element, W: Element> KeyedBatch<L, V, W> {
    /// Like [`new`](Self::new), with a weight per value unless `W` is `()`.
    pub fn from_parts(
        keys: impl IntoIterator<Item: Into<String>>,
        lengths: Vec<L>,
        values: Vec<V>,
        weights: Vec<W>,
    ) -> Result<Self> {
        let weight_width = (size_of::<W>() > 0).then_some(1);
        Self::with_widths(Keys::new(keys)?, 1, weight_width, (lengths, values, weights))
    }

    /// Names the features of an operator's output, without copying it.
    pub fn from_buf(
        keys: impl IntoIterator<Item: Into<String>>,
        data: BatchBuf<L, V, W>,
    ) -> Result<Self> {
        Self::checked(Keys::new(keys)?, data)
    }

    /// Names the features of a copy of `batch`, such as one bucket of a routed batch.
    pub fn from_batch(
        keys: impl IntoIterator<Item: Into<String>>,
        batch: Batch<'_, L, V, W>,
    ) -> Result<Self> {
        Self::from_buf(keys, owned(batch))
    }

    fn with_widths(
        keys: Arc<Keys>,
        width: usize,
        weight_width: Option<usize>,
        (lengths, values, weights): (Vec<L>, Vec<V>, Vec<W>),
    ) -> Result<Self> {
        let features = keys.names.len();
        check::count_multiple("lengths", lengths.len(), features, "the number of keys")?;
        let batch = Batch::flat(&lengths, &values).with_width(width)?;
        if let Some(width) = weight_width {
            batch.weighted_rows(&weights, width)?;
        }
        let layout = Layout { features, width, weight_width };
        Self::checked(keys, BatchBuf { layout, batch_sizes: Vec::new(), lengths, values, weights })
    }

    /// Checks the lengths, in the pass that finds where each key's values start.
    fn checked(keys: Arc<Keys>, data: BatchBuf<L, V, W>) -> Result<Self> {
        let batch = data.as_batch();
        check::count("keys", keys.names.len(), batch.features(), "one for each feature")?;
        let batch_size = batch.batch_size().ok_or_else(|| {
            let requirement = "be absent: a keyed batch has one batch size";
            Error::new(Constraint::Consistent, "batch_sizes", "given", requirement)
        })?;
        let (mut key_offsets, mut end, mut bits) = (vec![0], 0_u64, 0_u64);
        for feature in 0..batch.features() {
            for &length in &data.lengths[feature * batch_size..][..batch_size] {
                let length = Into::<i64>::into(length).cast_unsigned();
                (end, bits) = (end.wrapping_add(length), bits | length);
            }
            key_offsets.push(end as usize);
        }
        // No length exceeds `bits`. A negative one, or a sum that wrapped, fails the first test.
        let bound = u128::from(bits) * data.lengths.len() as u128;
        if bound > i64::MAX as u128 || end != batch.values.count() as u64 {
            batch.check()?;
        }
        Ok(Self { keys, data, key_offsets })
    }

    /// The features' names, in order.
    pub fn keys(&self) -> &[String] {
        &self.keys.names
    }

    /// The number of samples: TorchRec's `stride`. It is 0 if there are no keys.
    pub fn batch_size(&self) -> usize {
        self.lengths().len().checked_div(self.keys().len()).unwrap_or(0)
    }

    /// The number of values in each bag: `[keys, samples]`, flattened.
    pub fn lengths(&self) -> &[L] {
        &self.data.lengths
    }

    /// The values of every bag, back to back.
    pub fn values(&self) -> &[V] {
        &self.data.values
    }

    /// The weights, in the order of the values; empty if there are none.
    pub fn weights(&self) -> &[W] {
        &self.data.weights
    }

    /// Where each key's values start, and the last one's end: TorchRec's `offset_per_key`.
    pub fn key_offsets(&self) -> &[usize] {
        &self.key_offsets
    }

    /// Borrows the batch, to pass it to any operator.
    pub fn as_batch(&self) -> Batch<'_, L, V, W> {
        self.data.as_batch()
    }

    /// Drops the keys. The result's memory can be taken apart, or reused by an `_into` operator.
    pub fn into_buf(self) -> BatchBuf<L, V, W> {
        self.data
    }

    /// Borrows the feature named `key`, as a batch of one feature, if there is one.
    pub fn get(&self, key: &str) -> Option<Batch<'_, L, V, W>> {
        self.keys.positions.get(key).map(|&feature| self.at(feature))
    }

    /// Like [`get`](Self::get), with an error that lists the keys.
    pub fn feature(&self, key: &str) -> Result<Batch<'_, L, V, W>> {
        Ok(self.at(self.keys.find("key", key)?))
    }

    /// Each key with its feature, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Batch<'_, L, V, W>)> {
        self.keys().iter().enumerate().map(|(feature, key)| (&**key, self.at(feature)))
    }

    fn at(&self, feature: usize) -> Batch<'_, L, V, W> {
        self.slice(feature..feature + 1)
    }

    fn slice(&self, features: Range<usize>) -> Batch<'_, L, V, W> {
        let layout = Layout { features: features.len(), ..self.data.layout };
        let (Range { start, end }, samples) = (features, self.batch_size());
        let rows = |width| self.key_offsets[start] * width..self.key_offsets[end] * width;
        layout.view([
            self.data.batch_sizes.array(),
            self.lengths()[start * samples..end * samples].array(),
            self.values()[rows(layout.width)].array(),
            self.weights()[rows(layout.weight_width.unwrap_or(0))].array(),
        ])
    }
}

impl<L: Integer, I: Integer, W: Element> KeyedBatch<L, I, W> {
    /// The values, under the name they have when they are ids.
    pub fn ids(&self) -> &[I] {
        self.values()
    }
}

fn owned<L: Integer, V: Element, W: Element>(batch: Batch<'_, L, V, W>) -> BatchBuf<L, V, W> {
    BatchBuf {
        layout: Layout::of(&batch),
        batch_sizes: batch.batch_sizes().unwrap_or_default().to_vec(),
        lengths: batch.lengths().into_owned(),
        values: batch.values().to_vec(),
        weights: batch.weights().to_vec(),
    }
}

impl<L: Integer, V: Element, W: Element> Clone for KeyedBatch<L, V, W> {
    fn clone(&self) -> Self {
        let (keys, key_offsets) = (Arc::clone(&self.keys), self.key_offsets.clone());
        Self { keys, data: owned(self.as_batch()), key_offsets }
    }
}

impl<L: Integer, V: Element + PartialEq, W: Element + PartialEq> PartialEq for KeyedBatch<L, V, W> {
    fn eq(&self, other: &Self) -> bool {
        (self.keys(), self.data.layout, self.lengths(), self.values(), self.weights())
            == (other.keys(), other.data.layout, other.lengths(), other.values(), other.weights())
    }
}
