//! A batch of samples, and how one is gathered from decoded rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use serrate_core::keyed::KeyedBatch;

use super::export::{columns_of, table_of};
use super::piece::lengths;
use super::value::sealed::Convert;
use super::{Decoder, Id, Slice, Weight};
use crate::Result;

/// One batch of rows: what a [`Loader`](crate::Loader) yields.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples<I: Id = i64, W: Weight = ()> {
    /// The sparse features, under their columns' names.
    pub sparse: KeyedBatch<i32, I, W>,
    /// The columns that [pass through](crate::Columns::pass_through), for the same rows.
    pub dense: RecordBatch,
}

impl<I: Id, W: Weight> Samples<I, W> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.dense.num_rows()
    }

    /// The columns that [`to_record_batch`](crate::to_record_batch) makes, then the dense ones.
    pub fn to_record_batch(&self) -> Result<RecordBatch> {
        let mut columns = columns_of(self.sparse.keys(), self.sparse.as_batch())?;
        let names = self.dense.schema_ref().fields().iter().map(|field| field.name().clone());
        columns.extend(names.zip(self.dense.columns().iter().cloned()));
        table_of(columns, self.rows())
    }
}

impl<I: Id, W: Weight> Decoder<I, W> {
    /// Copies the rows of `slices` into one batch.
    pub fn gather(&self, slices: &[Slice<I, W>]) -> Result<Samples<I, W>> {
        let rows: usize = slices.iter().map(|slice| slice.rows.len()).sum();
        let features = &self.selection.features;

        let mut bag_lengths = with_room("lengths", rows.saturating_mul(features.len()))?;
        for feature in 0..features.len() {
            for Slice { piece, rows } in slices {
                let offsets = &piece.ids[feature].offsets()[rows.start..rows.end + 1];
                bag_lengths.extend(lengths(offsets).map(|length| length as i32));
            }
        }
        let count = bag_lengths.iter().map(|&length| length as usize).sum();

        let weighted = !self.selection.weights.is_empty();
        let mut ids = with_room("ids", count)?;
        let mut weights = with_room("weights", if weighted { count } else { 0 })?;
        for (feature, &weight_column) in self.weight_column.iter().enumerate() {
            for Slice { piece, rows } in slices {
                append(&mut ids, piece.ids[feature].values_of(rows.clone()));
            }
            if let Some(column) = weight_column {
                for Slice { piece, rows } in slices {
                    append(&mut weights, piece.weights[column].values_of(rows.clone()));
                }
            } else if weighted {
                weights.resize(ids.len(), W::Stored::ONE);
            }
        }
        let sparse = KeyedBatch::from_parts(features, bag_lengths, ids, W::from_stored(weights))?;

        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let dense = self.gather_dense(slices)?;
        let dense = RecordBatch::try_new_with_options(Arc::clone(&self.dense), dense, &options)?;
        Ok(Samples { sparse, dense })
    }

    fn gather_dense(&self, slices: &[Slice<I, W>]) -> Result<Vec<ArrayRef>> {
        let fields = self.dense.fields();
        if fields.is_empty() || slices.is_empty() {
            return Ok(fields.iter().map(|field| new_empty_array(field.data_type())).collect());
        }
        if let [Slice { piece, rows }] = slices {
            return Ok(piece.dense.iter().map(|all| all.slice(rows.start, rows.len())).collect());
        }
        let (mut pieces, mut numbers, mut picks) = (Vec::new(), HashMap::new(), Vec::new());
        for Slice { piece, rows } in slices {
            let number = *numbers.entry(Arc::as_ptr(piece)).or_insert_with(|| {
                pieces.push(piece);
                pieces.len() - 1
            });
            picks.extend(rows.clone().map(|row| (number, row)));
        }
        let interleave = |column: usize| {
            let arrays: Vec<&dyn Array> =
                pieces.iter().map(|piece| &*piece.dense[column]).collect();
            Ok(arrow_select::interleave::interleave(&arrays, &picks)?)
        };
        (0..fields.len()).map(interleave).collect()
    }
}

/// Most shuffled bags hold one id, for which a call to `memcpy` costs more than the copy.
#[inline]
fn append<T: Copy>(all: &mut Vec<T>, values: &[T]) {
    match values {
        &[value] => all.push(value),
        _ => all.extend_from_slice(values),
    }
}

fn with_room<T>(argument: &'static str, count: usize) -> Result<Vec<T>> {
    let (mut items, bytes) = (Vec::new(), count as i128 * size_of::<T>() as i128);
    items.try_reserve_exact(count).map_err(|_| serrate_core::Error::allocation(argument, bytes))?;
    Ok(items)
}
