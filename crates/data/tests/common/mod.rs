//! Tables whose every value follows from its row's number, and the files that hold them.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serrate_data::arrow_array::cast::AsArray;
use serrate_data::arrow_array::types::{Float32Type, Int64Type};
use serrate_data::arrow_array::{
    ArrayRef, Int64Array, ListArray, RecordBatch, RecordBatchIterator, StringArray,
};
use serrate_data::arrow_ipc::CompressionType;
use serrate_data::arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use serrate_data::parquet::arrow::ArrowWriter;
use serrate_data::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use serrate_data::{Columns, Loader, LoaderBuilder, Result, Samples, Source};

pub fn seen(row: i64) -> Vec<i64> {
    (0..row % 4).map(|position| row * 10 + position).collect()
}

/// Columns `row`, `seen`, its weights `dwell`, and `note`. Some empty bags are null.
pub fn table(rows: Range<i64>) -> RecordBatch {
    let bags = || rows.clone().map(|row| (row % 8 != 0).then(|| seen(row)));
    let ids = bags().map(|bag| bag.map(|ids| ids.into_iter().map(Some)));
    let weights = bags().map(|bag| bag.map(|ids| ids.into_iter().map(|id| Some(id as f32 / 2.0))));
    let notes = rows.clone().map(|row| format!("row {row}"));
    RecordBatch::try_from_iter([
        ("row", Arc::new(Int64Array::from_iter_values(rows.clone())) as ArrayRef),
        ("seen", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(ids))),
        ("dwell", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(weights))),
        ("note", Arc::new(StringArray::from_iter_values(notes))),
    ])
    .unwrap()
}

pub fn columns() -> Columns<i64, f32> {
    Columns::new(["seen", "row"]).weights("seen", "dwell").pass_through(["note"])
}

pub fn loader(source: &Source, batch_size: usize) -> LoaderBuilder<i64, f32> {
    Loader::builder(source.clone(), columns(), batch_size).threads(2)
}

/// The numbers of a batch's rows, after checking that every column is that of its row.
pub fn rows_of(samples: &Samples<i64, f32>) -> Vec<i64> {
    let [bags, rows] = ["seen", "row"].map(|key| samples.sparse.feature(key).unwrap());
    let expected: Vec<_> = rows.ids().iter().map(|&row| seen(row)).collect();
    assert_eq!(bags.bags().unwrap().collect::<Vec<_>>(), expected);
    assert!(bags.ids().iter().map(|&id| id as f32 / 2.0).eq(bags.weights().iter().copied()));
    assert!(rows.weights().iter().all(|&weight| weight == 1.0));
    let notes = samples.dense.column(0).as_string::<i32>().iter().flatten();
    assert!(notes.eq(rows.ids().iter().map(|row| format!("row {row}"))));
    rows.ids().to_vec()
}

pub fn drain(batches: impl Iterator<Item = Result<Samples<i64, f32>>>) -> Vec<Vec<i64>> {
    batches.map(|samples| rows_of(&samples.unwrap())).collect()
}

pub fn batches(builder: LoaderBuilder<i64, f32>) -> Vec<Vec<i64>> {
    drain(builder.build().unwrap())
}

/// Row groups of `rows` rows, in pages of about 8.
pub fn groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(rows))
        .set_data_page_row_count_limit(8)
        .set_write_batch_size(8)
}

pub fn write_parquet(path: &Path, table: &RecordBatch, properties: WriterPropertiesBuilder) {
    let (file, properties) = (File::create(path).unwrap(), Some(properties.build()));
    let mut writer = ArrowWriter::try_new(file, table.schema(), properties).unwrap();
    writer.write(table).unwrap();
    writer.close().unwrap();
}

pub fn write_ipc(path: &Path, table: &RecordBatch, chunk: usize, codec: Option<CompressionType>) {
    let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
    let file = File::create(path).unwrap();
    let mut writer = FileWriter::try_new_with_options(file, &table.schema(), options).unwrap();
    chunks(table, chunk).iter().for_each(|chunk| writer.write(chunk).unwrap());
    writer.finish().unwrap();
}

pub fn stream(table: &RecordBatch, chunk: usize) -> Source {
    let (chunks, schema) = (chunks(table, chunk), table.schema());
    let start =
        move || RecordBatchIterator::new(chunks.clone().into_iter().map(Ok), schema.clone());
    Source::from_fn(move || Ok(start())).unwrap()
}

fn chunks(table: &RecordBatch, chunk: usize) -> Vec<RecordBatch> {
    let starts = (0..table.num_rows()).step_by(chunk);
    starts.map(|start| table.slice(start, chunk.min(table.num_rows() - start))).collect()
}

/// The first `rows` rows as a Parquet file, an IPC file and a stream, in blocks of `block`.
pub fn every_source(folder: &Path, rows: i64, block: usize) -> [Source; 3] {
    let (table, [parquet, ipc]) =
        (table(0..rows), ["parquet", "ipc"].map(|name| folder.join(name)));
    write_parquet(&parquet, &table, groups_of(block).set_offset_index_disabled(rows % 2 == 0));
    write_ipc(&ipc, &table, block, None);
    [Source::open(parquet).unwrap(), Source::open(ipc).unwrap(), stream(&table, block)]
}
