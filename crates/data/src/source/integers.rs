//! Parquet columns of integers, or of lists of them, straight from their levels and values.
//!
//! The `parquet` crate decodes the pages. Its Arrow reader would then build each chunk in fresh
//! memory, with a level pair per id; this keeps the levels in cache and reuses the memory.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, LargeListArray, UInt64Array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use parquet::basic::Repetition;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{Int32Type, Int64Type};
use parquet::file::metadata::ColumnChunkMetaData;

use super::spares::Spares;
use crate::{Error, ErrorKind, Result};

/// About how many values are decoded at a time.
const STEP_VALUES: usize = 8192;
/// After this many reads in a row that yield nothing, the column has ended.
const MOST_EMPTY_PAGES: usize = 1024;

/// The integer type that a column of type `stored` holds, alone or in lists.
pub(super) fn item_type(stored: &DataType) -> Option<&DataType> {
    let item = if let DataType::List(item) = stored { item.data_type() } else { stored };
    item.is_integer().then_some(item)
}

/// Yields lists of 64-bit integers, in which a null row is empty.
pub(super) struct Integers {
    name: String,
    values: Values,
    unsigned: bool,
    levels: Levels,
    values_per_row: f64,
    /// The rows still to pass over, and then to read.
    skip: usize,
    rows: usize,
    chunk: usize,
    spares: Spares<i64>,
}

enum Values {
    /// With scratch space, and the mask that undoes sign extension for an unsigned type.
    Narrow(ColumnReaderImpl<Int32Type>, Vec<i32>, i64),
    Wide(ColumnReaderImpl<Int64Type>),
}

/// One step's levels, and what they mean in this column.
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
    /// The definition level of a value.
    present: i16,
    /// The definition level of a null inside a list, if there can be one.
    null_item: Option<i16>,
}

/// What [`Integers`] needs to know of a column chunk.
pub(super) struct Chunk<'a> {
    pub name: &'a str,
    pub item: &'a DataType,
    pub metadata: &'a ColumnChunkMetaData,
    pub rows: i64,
    pub reader: ColumnReader,
}

impl Integers {
    /// Reads `rows` of `column`, `chunk` at a time.
    pub fn new(
        column: Chunk<'_>,
        rows: Range<usize>,
        chunk: usize,
        spares: Spares<i64>,
    ) -> Result<Self> {
        let mask = match column.item {
            DataType::UInt8 => u8::MAX.into(),
            DataType::UInt16 => u16::MAX.into(),
            DataType::UInt32 => u32::MAX.into(),
            _ => -1,
        };
        let values = match column.reader {
            ColumnReader::Int32ColumnReader(reader) => Values::Narrow(reader, Vec::new(), mask),
            ColumnReader::Int64ColumnReader(reader) => Values::Wide(reader),
            _ => return Err(Error::unreadable("an integer column is stored as another type")),
        };
        let leaf = column.metadata.column_descr();
        let present = leaf.max_def_level();
        let optional = leaf.self_type().get_basic_info().repetition() == Repetition::OPTIONAL;
        let null_item = (optional && leaf.max_rep_level() > 0).then_some(present - 1);
        Ok(Self {
            name: column.name.to_owned(),
            values,
            unsigned: *column.item == DataType::UInt64,
            levels: Levels { definition: Vec::new(), repetition: Vec::new(), present, null_item },
            values_per_row: (column.metadata.num_values() as f64 / column.rows as f64).max(1.0),
            rows: rows.len(),
            skip: rows.start,
            chunk,
            spares,
        })
    }

    fn read_chunk(&mut self) -> Result<ArrayRef> {
        match (&mut self.values, std::mem::take(&mut self.skip)) {
            (_, 0) => 0,
            (Values::Narrow(reader, ..), rows) => reader.skip_records(rows)?,
            (Values::Wide(reader), rows) => reader.skip_records(rows)?,
        };
        let rows = self.chunk.min(self.rows);
        self.rows -= rows;
        let step = ((STEP_VALUES as f64 / self.values_per_row) as usize).max(1);
        let mut values = self.spares.empty((rows as f64 * self.values_per_row) as usize);
        let mut offsets = Vec::with_capacity(rows.min(1 << 20) + 1);

        // A column that ends early is left short, which the caller reports.
        while offsets.len() < rows {
            let first = values.len();
            let read = self.read_step(step.min(rows - offsets.len()), &mut values)?;
            if read == 0 {
                break;
            }
            if let Some(row) = self.levels.first_null_item(values.len() - first) {
                let (column, row) = (self.name.clone(), (offsets.len() + row) as u64);
                return Err(ErrorKind::NullInList { column, row }.into());
            }
            self.levels.push_starts(read, first as i64, &mut offsets);
        }
        offsets.push(values.len() as i64);

        let values = Buffer::from(self.spares.lend(values));
        let items: ArrayRef = match self.unsigned {
            true => Arc::new(UInt64Array::new(values.into(), None)),
            false => Arc::new(Int64Array::new(values.into(), None)),
        };
        if offsets[0] != 0 || !offsets.is_sorted() {
            return Err(Error::unreadable(format_args!(
                "column {:?} has damaged levels",
                self.name
            )));
        }
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), false));
        Ok(Arc::new(LargeListArray::try_new(
            field,
            OffsetBuffer::new(offsets.into()),
            items,
            None,
        )?))
    }

    /// Appends the values of up to `rows` rows, and returns how many rows there were.
    fn read_step(&mut self, rows: usize, values: &mut Vec<i64>) -> Result<usize> {
        let Levels { definition, repetition, .. } = &mut self.levels;
        definition.clear();
        repetition.clear();
        // The reader stops at a page of no values, which pyarrow writes, even inside a row.
        let (mut read, mut idle) = (0, 0);
        while read < rows && idle < MOST_EMPTY_PAGES {
            let (more, _, levels) =
                self.values.read(rows - read, definition, repetition, values)?;
            read += more;
            idle = if more + levels == 0 { idle + 1 } else { 0 };
        }
        // Nor does it count the last row if such a page follows it.
        if read < rows && !repetition.is_empty() {
            read = repetition.iter().filter(|&&level| level == 0).count();
        }
        Ok(read)
    }
}

impl Values {
    /// Appends up to `rows` rows, and returns the numbers of rows, values and levels.
    fn read(
        &mut self,
        rows: usize,
        definition: &mut Vec<i16>,
        repetition: &mut Vec<i16>,
        values: &mut Vec<i64>,
    ) -> Result<(usize, usize, usize)> {
        let (definition, repetition) = (Some(definition), Some(repetition));
        match self {
            Self::Wide(reader) => Ok(reader.read_records(rows, definition, repetition, values)?),
            &mut Self::Narrow(ref mut reader, ref mut scratch, mask) => {
                scratch.clear();
                let counts = reader.read_records(rows, definition, repetition, scratch)?;
                values.extend(scratch.iter().map(|&value| i64::from(value) & mask));
                Ok(counts)
            }
        }
    }
}

impl Iterator for Integers {
    type Item = Result<ArrayRef>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.rows > 0).then(|| self.read_chunk())
    }
}

impl Levels {
    /// The row of the first null inside a list, given that the levels came with `values` values.
    fn first_null_item(&self, values: usize) -> Option<usize> {
        let null = self.null_item.filter(|_| values < self.definition.len())?;
        if !self.definition.iter().fold(false, |any, &level| any | (level == null)) {
            return None;
        }
        let position = self.definition.iter().position(|&level| level == null)?;
        Some(self.repetition[1..=position].iter().filter(|&&level| level == 0).count())
    }

    /// Appends where each of `rows` rows starts, counting values from `count`.
    fn push_starts(&self, rows: usize, mut count: i64, offsets: &mut Vec<i64>) {
        const BLOCK: usize = 16;
        let present = |level: &i16| i16::from(*level == self.present);
        if self.definition.is_empty() {
            return offsets.extend(count..count + rows as i64);
        }
        if self.repetition.is_empty() {
            return offsets.extend(self.definition.iter().map(|level| {
                count += i64::from(present(level));
                count - i64::from(present(level))
            }));
        }
        // Every level writes the next row's start, and only a row's first level keeps it. That
        // needs no branch, but a spare place after the last row.
        let before = offsets.len();
        offsets.resize(before + rows + 1, 0);
        let (starts, mut row) = (&mut offsets[before..], 0);
        for (defined, repeated) in self.definition.chunks(BLOCK).zip(self.repetition.chunks(BLOCK))
        {
            let inside_one_list = <&[i16; BLOCK]>::try_from(repeated)
                .is_ok_and(|levels| levels.iter().fold(1, |all, level| all & level) == 1);
            if inside_one_list {
                count += BLOCK as i64;
                continue;
            }
            for (defined, &repeated) in defined.iter().zip(repeated) {
                starts[row.min(rows)] = count;
                row += usize::from(repeated == 0);
                count += i64::from(present(defined));
            }
        }
        offsets.pop();
    }
}
