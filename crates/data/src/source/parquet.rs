//! Parquet files: each row group is a block, and each column streams through it.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelectionPolicy,
};
use parquet::file::metadata::{PageIndexPolicy, ParquetStatisticsPolicy};

use super::file::SharedFile;
use super::{ColumnReader, Projection};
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

        let leaves = typed.parquet_schema();
        let mut costs = vec![0_u64; typed.schema().fields().len()];
        for (leaf, column) in typed.metadata().row_group(group).columns().iter().enumerate() {
            let cost = &mut costs[leaves.get_column_root_idx(leaf)];
            *cost = cost.saturating_add(column.num_values().unsigned_abs());
        }

        let positions = schema::positions(typed.schema(), &projection.names)?;
        let reader = |(index, position): (usize, usize)| {
            let metadata = if index < projection.sparse { &stored } else { &typed };
            let mut builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_row_groups(vec![group])
                    .with_projection(ProjectionMask::roots(leaves, [position]))
                    .with_row_selection_policy(RowSelectionPolicy::Selectors)
                    .with_batch_size(chunk);
            if rows.len() as i64 != typed.metadata().row_group(group).num_rows() {
                builder = builder.with_offset(rows.start).with_limit(rows.len());
            }
            let chunks = builder.build()?.map(|batch| Ok(Arc::clone(batch?.column(0))));
            Ok(ColumnReader { cost: costs[position], chunks: Box::new(chunks) })
        };
        positions.into_iter().enumerate().map(reader).collect()
    }
}
