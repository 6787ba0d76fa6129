//! The source that the command line names, and its id columns.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_csv::ReaderBuilder;
use arrow_csv::reader::Format;
use serrate_core::keyed::KeyedBatch;
use serrate_data::arrow_array::{RecordBatch, RecordBatchIterator};
use serrate_data::arrow_schema::ArrowError;
use serrate_data::{Columns, Source, to_record_batch};

pub fn open(paths: &[PathBuf], delimiter: Option<char>) -> Result<Source> {
    let has = |path: &Path, name| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(name));
    match paths {
        [] => click_log(),
        [path] if delimiter.is_some() || has(path, "csv") || has(path, "tsv") => {
            let delimiter = delimiter.unwrap_or(if has(path, "tsv") { '\t' } else { ',' });
            text(path, delimiter).with_context(|| path.display().to_string())
        }
        [path] => Ok(Source::open(path)?),
        paths => Ok(Source::open_all(paths)?),
    }
}

/// The columns asked for, or else every one that can hold ids.
pub fn columns(source: &Source, asked: &[String]) -> Result<Vec<String>> {
    if !asked.is_empty() {
        return Ok(asked.to_vec());
    }
    let empty = RecordBatch::new_empty(Arc::clone(source.schema()));
    let (mut names, mut refusal) = (Vec::new(), None);
    for (position, field) in source.schema().fields().iter().enumerate() {
        match Columns::new([field.name()]).convert(&empty.project(&[position])?) {
            Ok(_) => names.push(field.name().clone()),
            Err(_) => refusal = refusal.or(Some(field.name())),
        }
    }
    if names.is_empty() {
        // Asking for one of them gives the error that lists them all.
        let checked = Columns::new(refusal).convert(&empty);
        checked.context("no column holds ids")?;
    }
    Ok(names)
}

fn text(path: &Path, delimiter: char) -> Result<Source> {
    ensure!(delimiter.is_ascii(), "the delimiter is {delimiter:?}, but must be ASCII");
    let format = Format::default().with_header(true).with_delimiter(delimiter as u8);
    let schema = Arc::new(format.infer_schema(File::open(path)?, None)?.0);
    let path = path.to_owned();
    Ok(Source::from_fn(move || {
        let builder = ReaderBuilder::new(Arc::clone(&schema)).with_format(format.clone());
        builder.with_batch_size(8192).build(File::open(&path)?)
    })?)
}

/// A log in which low ids are the popular ones, as they are when ids are given out by frequency.
fn click_log() -> Result<Source> {
    const BATCHES: u64 = 32;
    let schema = clicks(0)?.schema();
    Ok(Source::from_fn(move || {
        let batch = |seed| clicks(seed).map_err(|error| ArrowError::ExternalError(error.into()));
        Ok(RecordBatchIterator::new((0..BATCHES).map(batch), Arc::clone(&schema)))
    })?)
}

fn clicks(seed: u64) -> serrate_data::Result<RecordBatch> {
    // The name, the rows of the table and the lengths of the bags.
    let features = [
        ("user", 5e6, 1..=1),
        ("item", 2e7, 1..=1),
        ("history", 2e7, 0..=60),
        ("query", 3e5, 0..=6),
    ];
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut lengths, mut ids) = (Vec::new(), Vec::new());
    for (_, rows, bag) in &features {
        for _ in 0..8192 {
            let length = random.i32(bag.clone());
            lengths.push(length);
            ids.extend((0..length).map(|_| (rows * random.f64().powi(4)) as i64));
        }
    }
    let batch = KeyedBatch::new(features.map(|feature| feature.0), lengths, ids)?;
    to_record_batch(batch.keys(), batch.as_batch())
}
