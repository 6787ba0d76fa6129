//! Batches back to Arrow.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, FixedSizeListArray, Float16Array, Float32Array, Float64Array, GenericListArray,
    Int8Array, Int16Array, Int32Array, Int64Array, OffsetSizeTrait, RecordBatch,
    RecordBatchOptions, UInt8Array, UInt16Array, UInt32Array, UInt64Array,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{Field, Schema};
use serrate_core::{Batch, DType, Element, Integer, check};

use crate::{Error, ErrorKind, Result};

/// Copies a batch, such as one bucket of a routed batch, into a list column for each of `keys`.
///
/// Weights follow each feature, in a column named `<key>_weights`. The lists are `List` for
/// `i32` lengths and `LargeList` for `i64`. Rows of several values become `FixedSizeList` items.
///
/// ```
/// use serrate_core::prelude::*;
///
/// let plan = Bucketize::<i64>::builder(2).feature(Split::blocks(50)).build()?;
/// let routed = Reference.bucketize(&plan, Batch::flat(&[2, 1], &[7, 93, 60]))?;
/// let shard = serrate_data::to_record_batch(&["clicked"], routed.bucket(1))?;
/// assert_eq!((shard.num_rows(), shard.num_columns()), (2, 1));
/// # Ok::<(), serrate_data::Error>(())
/// ```
pub fn to_record_batch<L: Integer, V: Element, W: Element>(
    keys: &[impl AsRef<str>],
    batch: Batch<'_, L, V, W>,
) -> Result<RecordBatch> {
    table_of(columns_of(keys, batch)?, batch.batch_size().unwrap_or(0))
}

pub(super) fn columns_of<L: Integer, V: Element, W: Element>(
    keys: &[impl AsRef<str>],
    batch: Batch<'_, L, V, W>,
) -> Result<Vec<(String, ArrayRef)>> {
    check::count("keys", keys.len(), batch.features(), "one for each feature")?;
    let rows = (batch.batch_size())
        .ok_or_else(|| Error::setting("the batch size", "different by feature", "shared"))?;
    batch.check()?;

    let (lengths, mut columns, mut end) = (batch.lengths(), Vec::new(), 0);
    for (feature, key) in keys.iter().map(AsRef::as_ref).enumerate() {
        let lengths = &lengths[feature * rows..][..rows];
        let count: usize = lengths.iter().map(|length| length.bits() as usize).sum();
        check::fits("offsets", count as i128, DType::of::<L>())?;
        let start = end;
        end += count;
        let lists = |items| match DType::of::<L>() {
            DType::I32 => lists::<i32, L>(lengths, items),
            _ => lists::<i64, L>(lengths, items),
        };
        let width = batch.width();
        let values = &batch.values()[start * width..end * width];
        columns.push((key.to_owned(), lists(items("values", values, count, width)?)?));
        if let Some(width) = batch.weight_width() {
            let weights = &batch.weights()[start * width..end * width];
            let weights = lists(items("weights", weights, count, width)?)?;
            columns.push((format!("{key}_weights"), weights));
        }
    }
    Ok(columns)
}

pub(super) fn table_of(columns: Vec<(String, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let mut seen = HashSet::new();
    if let Some((column, _)) = columns.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(ErrorKind::AmbiguousColumn { column: column.clone() }.into());
    }
    let (fields, arrays): (Vec<_>, Vec<_>) = (columns.into_iter())
        .map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array))
        .unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

fn lists<O: OffsetSizeTrait, L: Integer>(lengths: &[L], items: ArrayRef) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.bits() as usize));
    Ok(Arc::new(GenericListArray::<O>::try_new(item_field(&items), offsets, items, None)?))
}

/// `count` items of `width` elements each.
fn items<T: Element>(
    argument: &'static str,
    elements: &[T],
    count: usize,
    width: usize,
) -> Result<ArrayRef> {
    let bytes = Buffer::from(bytemuck::cast_slice::<T, u8>(elements));
    let flat = primitive(argument, bytes, DType::of::<T>())?;
    if width == 1 {
        return Ok(flat);
    }
    let size = check::fits("width", width as i128, DType::I32)? as i32;
    let field = item_field(&flat);
    Ok(Arc::new(FixedSizeListArray::try_new_with_length(field, size, flat, None, count)?))
}

fn primitive(argument: &'static str, bytes: Buffer, dtype: DType) -> Result<ArrayRef> {
    macro_rules! by_dtype {
        ($($variant:ident: $array:ident),*) => {
            match dtype {
                $(DType::$variant => Ok(Arc::new($array::new(bytes.into(), None))),)*
                other => Err(Error::setting(argument, other, "of a type that Arrow has")),
            }
        };
    }
    by_dtype!(
        U8: UInt8Array, U16: UInt16Array, U32: UInt32Array, U64: UInt64Array,
        I8: Int8Array, I16: Int16Array, I32: Int32Array, I64: Int64Array,
        F16: Float16Array, F32: Float32Array, F64: Float64Array
    )
}

fn item_field(items: &ArrayRef) -> Arc<Field> {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}
