//! Decoded rows, still column by column: what batches are gathered from.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_schema::{DataType, Schema, SchemaRef};

use super::bags::check_type;
use super::{Bags, Columns, Id, Selection, Weight};
use crate::source::Projection;
use crate::{Error, ErrorKind, Result, schema};

/// Consecutive rows, checked and converted.
pub(crate) struct Piece<I: Id, W: Weight> {
    pub rows: usize,
    pub ids: Vec<Bags<i64, I>>,
    /// One for each weight column.
    pub weights: Vec<Bags<i64, W::Stored>>,
    pub dense: Vec<ArrayRef>,
}

/// Some rows of a [`Piece`].
#[derive(Clone)]
pub(crate) struct Slice<I: Id, W: Weight> {
    pub piece: Arc<Piece<I, W>>,
    pub rows: Range<usize>,
}

impl<I: Id, W: Weight> Slice<I, W> {
    pub fn all(piece: Piece<I, W>) -> Self {
        Self { rows: 0..piece.rows, piece: Arc::new(piece) }
    }

    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        Self { piece: Arc::clone(&self.piece), rows }
    }
}

/// One column of a [`Piece`].
pub(crate) enum Column<I: Id, W: Weight> {
    Ids(Bags<i64, I>),
    Weights(Bags<i64, W::Stored>),
    Dense(ArrayRef),
}

/// [`Columns`] that have been checked against a schema.
pub(crate) struct Decoder<I, W> {
    pub selection: Selection,
    /// The features, then the weight columns, then the columns that pass through.
    pub projection: Projection,
    /// For each feature, which of the weight columns it has.
    pub(super) weight_column: Vec<Option<usize>>,
    pub(super) dense: SchemaRef,
    types: PhantomData<(I, W)>,
}

impl<I: Id, W: Weight> Decoder<I, W> {
    pub fn new(columns: &Columns<I, W>, schema: &Schema) -> Result<Self> {
        let selection = columns.selection.clone();
        let weight_column = weight_columns(&selection)?;
        let mut names = selection.features.clone();
        names.extend(selection.weights.iter().map(|(_, column)| column.clone()));
        let sparse = names.len();
        names.extend_from_slice(&selection.pass_through);

        let mut dense = Vec::new();
        for (index, position) in schema::positions(schema, &names)?.into_iter().enumerate() {
            let (field, available) = (schema.field(position), || schema::describe(schema));
            if index < selection.features.len() {
                check_type::<I>(field.name(), field.data_type(), available)?;
            } else if index < sparse {
                check_type::<W::Stored>(field.name(), field.data_type(), available)?;
            } else {
                // Another part may have nulls where the first declares none.
                dense.push(field.clone().with_nullable(true));
            }
        }
        let (projection, dense) = (Projection::new(names, sparse), Arc::new(Schema::new(dense)));
        Ok(Self { selection, projection, weight_column, dense, types: PhantomData })
    }

    /// Converts the `index`th column of the projection.
    pub fn decode(&self, index: usize, array: ArrayRef) -> Result<Column<I, W>> {
        let name = &self.projection.names[index];
        if let Some(dense) = index.checked_sub(self.projection.sparse()) {
            Ok(Column::Dense(relabel(array, self.dense.field(dense).data_type())?))
        } else if index < self.selection.features.len() {
            let bags = Bags::from_arrow(name, &array)?;
            check_lengths(name, bags.offsets())?;
            Ok(Column::Ids(bags))
        } else {
            Ok(Column::Weights(Bags::from_arrow(name, &array)?))
        }
    }

    /// Joins the columns of the projection, each of `rows` rows.
    pub fn piece(
        &self,
        rows: usize,
        columns: impl IntoIterator<Item = Result<Column<I, W>>>,
    ) -> Result<Piece<I, W>> {
        let mut piece = Piece { rows, ids: Vec::new(), weights: Vec::new(), dense: Vec::new() };
        for column in columns {
            match column? {
                Column::Ids(bags) => piece.ids.push(bags),
                Column::Weights(bags) => piece.weights.push(bags),
                Column::Dense(array) => piece.dense.push(array),
            }
        }
        for (ids, column) in piece.ids.iter().zip(&self.weight_column) {
            if let &Some(column) = column {
                let names = &self.selection.weights[column];
                check_pairing(names, ids.offsets(), piece.weights[column].offsets())?;
            }
        }
        Ok(piece)
    }

    pub fn decode_table(&self, table: &RecordBatch) -> Result<Piece<I, W>> {
        let positions = schema::positions(table.schema_ref(), &self.projection.names)?;
        let decode = |(index, position)| self.decode(index, Arc::clone(table.column(position)));
        self.piece(table.num_rows(), positions.into_iter().enumerate().map(decode))
    }
}

/// For each feature, its place in `selection.weights`.
fn weight_columns(selection: &Selection) -> Result<Vec<Option<usize>>> {
    if selection.features.is_empty() && selection.pass_through.is_empty() {
        return Err(Error::setting("columns", "empty", "one or more"));
    }
    let mut features = HashMap::new();
    for (index, feature) in selection.features.iter().enumerate() {
        if features.insert(feature, index).is_some() {
            return Err(Error::setting("a feature", format!("{feature:?}"), "named only once"));
        }
    }
    let mut columns = vec![None; features.len()];
    for (column, (feature, _)) in selection.weights.iter().enumerate() {
        let refuse = |needed| Error::setting("a weighted feature", format!("{feature:?}"), needed);
        let &index = features.get(feature).ok_or_else(|| refuse("one of the features"))?;
        if columns[index].replace(column).is_some() {
            return Err(refuse("given weights only once"));
        }
    }
    Ok(columns)
}

/// Gives `array` the type of the first part, which may name a list's item differently.
fn relabel(array: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(array);
    }
    Ok(make_array(array.to_data().into_builder().data_type(data_type.clone()).build()?))
}

pub(super) fn lengths(offsets: &[i64]) -> impl ExactSizeIterator<Item = i64> {
    offsets.windows(2).map(|pair| pair[1] - pair[0])
}

fn check_lengths(column: &str, offsets: &[i64]) -> Result<()> {
    let limit = i64::from(i32::MAX);
    if offsets.last() > Some(&limit)
        && let Some((row, length)) = (0..).zip(lengths(offsets)).find(|&(_, len)| len > limit)
    {
        let (column, value) = (column.to_owned(), format!("the length {length}"));
        return Err(ErrorKind::OutOfRange { column, row, value, target: "i32" }.into());
    }
    Ok(())
}

fn check_pairing((feature, column): &(String, String), ids: &[i64], weights: &[i64]) -> Result<()> {
    let mut rows = (0..).zip(lengths(ids).zip(lengths(weights)));
    rows.find(|(_, (ids, weights))| ids != weights).map_or(Ok(()), |(row, (ids, weights))| {
        let (column, feature) = (column.clone(), feature.clone());
        let (ids, weights) = (ids as usize, weights as usize);
        Err(ErrorKind::WeightCount { column, row, weights, feature, ids }.into())
    })
}
