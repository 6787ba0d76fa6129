//! Naming, finding and comparing the columns of a schema.

use std::collections::HashMap;

use arrow_schema::{DataType, Schema};

use crate::{ErrorKind, Result};

/// The most columns that an error message lists.
const LISTED: usize = 100;

/// A short name for a type. It leaves out what writers spell differently for the same data:
/// the name of a list's item, nullability and metadata.
pub(crate) fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::List(item) => format!("list<{}>", type_name(item.data_type())),
        DataType::LargeList(item) => format!("large_list<{}>", type_name(item.data_type())),
        DataType::FixedSizeList(item, size) => {
            format!("list<{}, {size}>", type_name(item.data_type()))
        }
        DataType::Dictionary(_, values) => format!("dictionary<{}>", type_name(values)),
        DataType::Map(entries, _) => format!("map<{}>", type_name(entries.data_type())),
        DataType::Struct(fields) => {
            let types: Vec<_> = fields.iter().map(|f| type_name(f.data_type())).collect();
            format!("struct<{}>", types.join(", "))
        }
        DataType::Utf8 => "string".to_owned(),
        other => other.to_string().to_lowercase(),
    }
}

/// The columns and their types, on one line.
pub(crate) fn describe(schema: &Schema) -> String {
    let fields = schema.fields().iter().take(LISTED);
    let mut columns: Vec<_> = fields
        .map(|field| format!("{} ({})", field.name().escape_debug(), type_name(field.data_type())))
        .collect();
    match schema.fields().len() {
        0 => columns.push("none".to_owned()),
        count if count > LISTED => columns.push(format!("and {} more", count - LISTED)),
        _ => {}
    }
    columns.join(", ")
}

/// The position of each of `names` in `schema`.
pub(crate) fn positions(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    let mut by_name = HashMap::new();
    for (position, field) in schema.fields().iter().enumerate() {
        by_name.entry(field.name()).and_modify(|found| *found = None).or_insert(Some(position));
    }
    let find = |column: &String| match by_name.get(column) {
        Some(&Some(position)) => Ok(position),
        Some(None) => Err(ErrorKind::AmbiguousColumn { column: column.clone() }.into()),
        None => {
            let (column, available) = (column.clone(), describe(schema));
            Err(ErrorKind::UnknownColumn { column, available }.into())
        }
    };
    names.iter().map(find).collect()
}

/// The first way in which `other` differs from `first`. The order of columns is no difference.
pub(crate) fn difference(first: &Schema, other: &Schema) -> Option<String> {
    if first.fields() == other.fields() {
        return None;
    }
    let types = |schema: &Schema| -> HashMap<String, String> {
        let fields = schema.fields().iter();
        fields.map(|field| (field.name().clone(), type_name(field.data_type()))).collect()
    };
    let (expected, found) = (types(first), types(other));
    first.fields().iter().chain(other.fields()).find_map(|field| {
        let name = field.name();
        match (expected.get(name), found.get(name)) {
            (Some(expected), Some(found)) => {
                (expected != found).then(|| format!("column {name:?} is {found}, not {expected}"))
            }
            (Some(_), None) => Some(format!("it lacks column {name:?}")),
            (None, _) => Some(format!("it adds column {name:?}")),
        }
    })
}
