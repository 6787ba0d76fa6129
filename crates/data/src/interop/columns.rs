//! Which columns of a table make a batch.

use std::marker::PhantomData;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::{Decoder, Id, Samples, Slice, Weight};
use crate::Result;

/// Which columns are sparse features, which weigh them, and which pass through as they are.
///
/// `I` is the type of the ids, and `W` of the weights. The counterpart of a PyTorch `collate_fn`.
///
/// ```
/// # use serrate_data::arrow_array::record_batch;
/// use serrate_data::Columns;
///
/// let table = record_batch!(("item", UInt8, [Some(7), None]), ("label", Float32, [1.0, 0.0]))?;
/// let samples = Columns::new(["item"]).pass_through(["label"]).convert(&table)?;
/// assert_eq!(samples.sparse.lengths(), [1, 0]);
/// assert_eq!(samples.sparse.ids(), [7_i64]);
/// assert_eq!(samples.dense.num_columns(), 1);
/// # Ok::<(), serrate_data::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Columns<I = i64, W = ()> {
    pub(crate) selection: Selection,
    types: PhantomData<(I, W)>,
}

/// The names in a [`Columns`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Selection {
    pub features: Vec<String>,
    /// Pairs of a feature and the column of its weights.
    pub weights: Vec<(String, String)>,
    pub pass_through: Vec<String>,
}

impl Columns {
    /// Reads `features` as `i64` ids, in this order and under these keys.
    pub fn new(features: impl IntoIterator<Item: Into<String>>) -> Self {
        let features = features.into_iter().map(Into::into).collect();
        Self { selection: Selection { features, ..Selection::default() }, types: PhantomData }
    }
}

impl<I: Id, W: Weight> Columns<I, W> {
    /// Reads ids as `T` instead. An id that does not fit is an error.
    pub fn id_type<T: Id>(self) -> Columns<T, W> {
        self.retyped()
    }

    /// Takes the weights of `feature` from `column`. Features without a column weigh 1.
    pub fn weights(
        mut self,
        feature: impl Into<String>,
        column: impl Into<String>,
    ) -> Columns<I, W::Stored>
    where
        W::Stored: Weight,
    {
        self.selection.weights.push((feature.into(), column.into()));
        self.retyped()
    }

    /// Also returns `columns`, of any type, in [`Samples::dense`]: labels and dense features.
    pub fn pass_through(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.selection.pass_through.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Builds one batch from all the rows of `table`.
    pub fn convert(&self, table: &RecordBatch) -> Result<Samples<I, W>> {
        let decoder = Decoder::new(self, table.schema_ref())?;
        decoder.gather(&[Slice::all(decoder.decode_table(table)?)])
    }

    fn retyped<T, U>(self) -> Columns<T, U> {
        Columns { selection: self.selection, types: PhantomData }
    }
}

impl<I: Id> Columns<I, f32> {
    /// Reads weights as `f64`, instead of rounding them to `f32`.
    pub fn f64_weights(self) -> Columns<I, f64> {
        self.retyped()
    }
}
