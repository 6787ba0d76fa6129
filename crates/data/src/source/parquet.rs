//! Parquet files: each row group is a block, and each column streams through it.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelectionPolicy,
};
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::column::reader::get_column_reader;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetStatisticsPolicy};
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::SharedFile;
use super::integers::{Chunk, Integers, item_type};
use super::snappy::SnappyPages;
use super::spares::Spares;
use super::{Chunks, ColumnReader, Projection};
use crate::{Error, Result, schema};

/// The first and the last bytes of a Parquet file.
pub(super) const MAGIC: &[u8] = b"PAR1";

/// A parsed footer.
pub(crate) struct Footer {
    /// With the Arrow types that the writer recorded.
    metadata: ArrowReaderMetadata,
}

impl Footer {
    pub fn read(file: &SharedFile) -> Result<Self> {
        Self::read_with(file, PageIndexPolicy::Skip)
    }

    fn read_with(file: &SharedFile, page_offsets: PageIndexPolicy) -> Result<Self> {
        let options = ArrowReaderOptions::new()
            .with_offset_index_policy(page_offsets)
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        Ok(Self { metadata: ArrowReaderMetadata::load(file, options)? })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(self.metadata.schema())
    }

    pub fn block_rows(&self) -> Result<Vec<u64>> {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.map(|group| u64::try_from(group.num_rows()).map_err(Error::unreadable)).collect()
    }

    /// A reader for each projected column, which yields `rows` of `group`, `chunk` at a time.
    pub fn readers(
        &self,
        file: &SharedFile,
        projection: &Projection,
        group: usize,
        rows: Range<usize>,
        chunk: usize,
    ) -> Result<Vec<ColumnReader>> {
        // Page offsets, where the file has them, let a reader jump to its first row.
        let typed = match rows.start {
            0 => self.metadata.clone(),
            _ => Self::read_with(file, PageIndexPolicy::Optional)?.metadata,
        };
        // Ids are read as stored: restoring a dictionary only to unpack it would be wasted.
        let as_stored = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let stored = ArrowReaderMetadata::try_new(Arc::clone(typed.metadata()), as_stored)?;

        let (leaves, row_group) = (typed.parquet_schema(), typed.metadata().row_group(group));
        let file = &file.reading_into(&projection.pages);
        // Each column's last leaf, which is its only one unless it holds structs or maps.
        let mut leaf_of = vec![0; typed.schema().fields().len()];
        (0..leaves.num_columns()).for_each(|leaf| leaf_of[leaves.get_column_root_idx(leaf)] = leaf);

        let through_arrow = |metadata: &ArrowReaderMetadata, position| -> Result<Chunks> {
            let mut builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_row_groups(vec![group])
                    .with_projection(ProjectionMask::roots(leaves, [position]))
                    .with_row_selection_policy(RowSelectionPolicy::Selectors)
                    .with_batch_size(chunk);
            if rows.len() as i64 != row_group.num_rows() {
                builder = builder.with_offset(rows.start).with_limit(rows.len());
            }
            Ok(Box::new(builder.build()?.map(|batch| Ok(Arc::clone(batch?.column(0))))))
        };
        let reader = |(index, position): (usize, usize)| {
            let (field, leaf) = (stored.schema().field(position), leaf_of[position]);
            let metadata = row_group.column(leaf);
            let chunks: Chunks = match (projection.spares.get(index), item_type(field.data_type()))
            {
                (Some(spares), Some(item)) => {
                    let pages =
                        pages(file, typed.metadata(), group, leaf, chunk, &projection.pages)?;
                    let (name, reader) =
                        (field.name(), get_column_reader(leaves.column(leaf), pages));
                    let column = Chunk { name, item, metadata, rows: row_group.num_rows(), reader };
                    Box::new(Integers::new(column, rows.clone(), chunk, spares.clone())?)
                }
                (Some(_), None) => through_arrow(&stored, position)?,
                (None, _) => through_arrow(&typed, position)?,
            };
            Ok(ColumnReader { cost: metadata.num_values().unsigned_abs(), chunks })
        };
        let positions = schema::positions(typed.schema(), &projection.names)?;
        positions.into_iter().enumerate().map(reader).collect()
    }
}

/// The decompressed pages of one column of a row group, to be read `chunk` rows at a time.
fn pages(
    file: &SharedFile,
    metadata: &ParquetMetaData,
    group: usize,
    leaf: usize,
    chunk: usize,
    spares: &Spares<u8>,
) -> Result<Box<dyn PageReader>> {
    let (column, rows) =
        (metadata.row_group(group).column(leaf), metadata.row_group(group).num_rows());
    let offsets =
        metadata.page_index().and_then(|index| index.page_locations(group, leaf).cloned());
    let open =
        |column| SerializedPageReader::new(Arc::new(file.clone()), column, rows as usize, offsets);
    if column.compression() != Compression::SNAPPY {
        return Ok(Box::new(open(column)?));
    }
    let as_stored =
        column.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    // Writers aim for pages of 1 MiB, so this is about the pages of one chunk.
    let chunk_bytes = column.uncompressed_size() as f64 * chunk as f64 / rows as f64;
    let together = (chunk_bytes as usize >> 20).clamp(1, 8);
    Ok(Box::new(SnappyPages::new(open(&as_stored)?, spares.clone(), together)))
}
