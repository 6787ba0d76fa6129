//! An Arrow column as a jagged array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, Schema};
use serrate_core::{Batch, DType, check};

use super::{Id, Value};
use crate::{ErrorKind, Result, schema};

/// An Arrow column as one bag of values per row.
///
/// It shares the column's offsets if they have type `L`, and its values if they have type `T`,
/// however the column is sliced. It converts whatever has another type.
///
/// ```
/// use serrate_data::Bags;
/// use serrate_data::arrow_array::{ListArray, types::Int64Type};
///
/// let rows = [Some(vec![Some(1)]), Some(vec![Some(7), Some(93)]), None];
/// let column = ListArray::from_iter_primitive::<Int64Type, _, _>(rows).slice(1, 2);
/// let bags = Bags::<i32, i64>::from_arrow("clicked", &column)?;
/// assert_eq!(*bags.as_batch().lengths(), [2, 0]);
/// assert_eq!(bags.values(), [7, 93]);
/// # Ok::<(), serrate_data::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bags<L: Id, T: Value> {
    /// Positions in `values`, which may have more before the first bag and after the last.
    offsets: ScalarBuffer<L>,
    values: ScalarBuffer<T>,
}

impl<L: Id, T: Value> Bags<L, T> {
    /// Reads a `List`, `LargeList`, `FixedSizeList` or scalar column, dictionary-encoded or not.
    /// Errors call it `name`.
    ///
    /// A null row is an empty bag. A null inside a list is an error, and so is a value that `T`
    /// cannot hold, except that a `u64` keeps its bits as an `i64`.
    pub fn from_arrow(name: &str, column: &dyn Array) -> Result<Self> {
        let alone = || Schema::new(vec![Field::new(name, column.data_type().clone(), true)]);
        check_type::<T>(name, column.data_type(), || schema::describe(&alone()))?;

        let mut lists = Lists::of(column)?;
        if lists.items.data_type() != &T::Arrow::DATA_TYPE {
            lists = lists.trimmed()?;
        }
        let (used, column) = (lists.used(), || name.to_owned());
        if let Some(position) = first_null(&lists.items.slice(used.start, used.len())) {
            let row = lists.row_of(used.start + position);
            return Err(ErrorKind::NullInList { column: column(), row }.into());
        }
        let values = match lists.items.data_type() {
            DataType::Null => Vec::new().into(),
            _ => T::convert(&lists.items).map_err(|misfit| {
                let (row, value) = (lists.row_of(misfit.position), misfit.value);
                ErrorKind::OutOfRange { column: column(), row, value, target: T::NAME }
            })?,
        };
        check::fits("offsets", used.end as i128, DType::of::<L>())?;
        Ok(Self { offsets: lists.offsets.to(), values })
    }

    /// The number of bags.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The values of every bag, back to back.
    pub fn values(&self) -> &[T] {
        self.values_of(0..self.rows())
    }

    /// Borrows the bags as a batch of one feature, for any operator.
    pub fn as_batch(&self) -> Batch<'_, L, T> {
        Batch::from_offsets(1, &self.offsets, &self.values).expect("Arrow's offsets are valid")
    }

    #[inline]
    pub(crate) fn offsets(&self) -> &[L] {
        &self.offsets
    }

    #[inline]
    pub(crate) fn values_of(&self, rows: Range<usize>) -> &[T] {
        let offset = |row: usize| self.offsets[row].bits() as usize;
        &self.values[offset(rows.start)..offset(rows.end)]
    }
}

/// Checks that a column of type `found` can be read as bags of `T`.
pub(super) fn check_type<T: Value>(
    name: &str,
    found: &DataType,
    available: impl FnOnce() -> String,
) -> Result<()> {
    fn unpacked(data_type: &DataType) -> &DataType {
        match data_type {
            DataType::Dictionary(_, values) => unpacked(values),
            other => other,
        }
    }
    let item = match unpacked(found) {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            unpacked(item.data_type())
        }
        scalar => scalar,
    };
    if T::accepts(item) || item.is_null() {
        return Ok(());
    }
    let (column, found) = (name.to_owned(), schema::type_name(found));
    Err(ErrorKind::ColumnType { column, found, needed: T::NEEDED, available: available() }.into())
}

/// Any column as lists in which null rows are empty. The items still have their own type.
struct Lists {
    offsets: Offsets,
    items: ArrayRef,
}

impl Lists {
    fn of(column: &dyn Array) -> Result<Self> {
        let column = unpack(column.slice(0, column.len()))?;
        let even =
            |size: i32| (0..column.len() as i64 + 1).map(|row| row * i64::from(size)).collect();
        let (offsets, items) = if let Some(lists) = column.as_list_opt::<i32>() {
            (Offsets::Small(lists.offsets().inner().clone()), lists.values())
        } else if let Some(lists) = column.as_list_opt::<i64>() {
            (Offsets::Large(lists.offsets().inner().clone()), lists.values())
        } else if let Some(lists) = column.as_fixed_size_list_opt() {
            (Offsets::Large(even(lists.value_length())), lists.values())
        } else {
            (Offsets::Large(even(1)), &column)
        };
        let lists = Self { offsets, items: Arc::clone(items) };
        match column.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => lists.emptied(&nulls),
            None => Ok(lists),
        }
    }

    /// Drops the items of null rows: Arrow lets a null cover any.
    fn emptied(self, nulls: &NullBuffer) -> Result<Self> {
        let old = self.offsets.to::<i64>();
        let lengths = || old.windows(2).map(|pair| pair[1] - pair[0]).zip(nulls);
        if lengths().all(|(length, valid)| valid || length == 0) {
            return Ok(self);
        }
        let used = self.used();
        let mut keep = BooleanBufferBuilder::new(used.len());
        let (mut offsets, mut end) = (Vec::with_capacity(old.len()), 0);
        offsets.push(end);
        for (length, valid) in lengths() {
            keep.append_n(length as usize, valid);
            end += length * i64::from(valid);
            offsets.push(end);
        }
        let (items, keep) = (self.items.slice(used.start, used.len()), keep.finish());
        let items = arrow_select::filter::filter(&items, &BooleanArray::new(keep, None))?;
        Ok(Self { offsets: Offsets::Large(offsets.into()), items })
    }

    /// Keeps only the items in some list, and looks them up if they are a dictionary's keys.
    fn trimmed(self) -> Result<Self> {
        let used = self.used();
        let items = unpack(self.items.slice(used.start, used.len()))?;
        let offsets = match used.start as i64 {
            0 => self.offsets,
            first => Offsets::Large(self.offsets.to::<i64>().iter().map(|o| o - first).collect()),
        };
        Ok(Self { offsets, items })
    }

    /// The items from the first list's start to the last one's end.
    fn used(&self) -> Range<usize> {
        match &self.offsets {
            Offsets::Small(offsets) => offsets[0] as usize..offsets[offsets.len() - 1] as usize,
            Offsets::Large(offsets) => offsets[0] as usize..offsets[offsets.len() - 1] as usize,
        }
    }

    fn row_of(&self, item: usize) -> u64 {
        self.offsets.to::<i64>().partition_point(|&offset| offset as usize <= item) as u64 - 1
    }
}

enum Offsets {
    Small(ScalarBuffer<i32>),
    Large(ScalarBuffer<i64>),
}

impl Offsets {
    /// The same memory, if it has type `L`. The last offset must fit.
    fn to<L: Id>(&self) -> ScalarBuffer<L> {
        match (self, size_of::<L>()) {
            (Self::Small(offsets), 4) => offsets.inner().clone().into(),
            (Self::Large(offsets), 8) => offsets.inner().clone().into(),
            (Self::Small(offsets), _) => offsets.iter().map(|&o| L::wrap(o.into())).collect(),
            (Self::Large(offsets), _) => offsets.iter().map(|&o| L::wrap(o)).collect(),
        }
    }
}

fn unpack(array: ArrayRef) -> Result<ArrayRef> {
    match array.as_any_dictionary_opt() {
        Some(packed) => unpack(arrow_select::take::take(packed.values(), packed.keys(), None)?),
        None => Ok(array),
    }
}

fn first_null(items: &ArrayRef) -> Option<usize> {
    let nulls = items.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
    nulls.iter().position(|valid| !valid)
}
