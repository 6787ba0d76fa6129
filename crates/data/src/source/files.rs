//! The index of a set of files: their schema, their blocks of rows and a digest of their bytes.

use std::hash::Hasher;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use twox_hash::XxHash64;

use super::file::{SharedFile, Stamp};
use super::{ColumnReader, Projection, ipc, parquet};
use crate::error::guarded;
use crate::{Error, ErrorKind, Result, schema};

/// Parquet or IPC files of one schema. It holds no descriptor and no footer.
#[derive(Debug)]
pub(crate) struct Files {
    pub schema: SchemaRef,
    pub parts: Vec<Part>,
    /// In stored order, without the empty ones.
    pub blocks: Vec<Block>,
    pub rows: u64,
    pub digest: u64,
}

/// One file.
#[derive(Debug)]
pub(crate) struct Part {
    pub path: Arc<Path>,
    format: Format,
    stamp: Stamp,
}

/// A row group or record batch: rows that can be reached without reading those before them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub part: usize,
    /// Its place in the file's own index.
    pub index: usize,
    /// The rows before it in the file.
    pub first_row: u64,
    pub rows: u64,
}

impl Files {
    pub fn index(paths: &[PathBuf]) -> Result<Self> {
        let mut files = Self {
            schema: Arc::new(Schema::empty()),
            parts: Vec::new(),
            blocks: Vec::new(),
            rows: 0,
            digest: 0,
        };
        let mut hasher = XxHash64::with_seed(0);
        for path in paths {
            guarded(|| files.add(path, &mut hasher)).map_err(|error| error.in_file(&**path))?;
        }
        Ok(Self { digest: hasher.finish(), ..files })
    }

    fn add(&mut self, path: &Path, hasher: &mut XxHash64) -> Result<()> {
        let file = SharedFile::open(path)?;
        let format = Format::of(&file)?;
        let (schema, block_rows) = match format.footer(&file, &[])? {
            Footer::Parquet(footer) => (footer.schema(), footer.block_rows()?),
            Footer::Ipc(footer) => (footer.schema(), footer.block_rows(&file)?),
        };
        match self.parts.first() {
            None => self.schema = schema,
            Some(first) => {
                if let Some(difference) = schema::difference(&self.schema, &schema) {
                    let first = first.path.to_path_buf();
                    return Err(ErrorKind::SchemaMismatch { first, difference }.into());
                }
            }
        }
        file.digest(format.footer_len(&file)?, hasher)?;

        let (part, mut first_row) = (self.parts.len(), 0);
        for (index, rows) in block_rows.into_iter().enumerate().filter(|&(_, rows)| rows > 0) {
            let total = self.rows.checked_add(rows).filter(|&total| total <= i64::MAX as u64);
            self.rows = total.ok_or_else(|| Error::unreadable("its row count is damaged"))?;
            self.blocks.push(Block { part, index, first_row, rows });
            first_row += rows;
        }
        self.parts.push(Part { path: path.into(), format, stamp: file.stamp });
        Ok(())
    }
}

impl Part {
    /// Opens the file, provided that it is still the one that was indexed.
    pub fn open(&self) -> Result<SharedFile> {
        let file = SharedFile::open(&self.path)?;
        if file.stamp != self.stamp {
            return Err(Error::unreadable("the file changed after the source was opened"));
        }
        Ok(file)
    }

    pub fn footer(&self, file: &SharedFile, projection: &Projection) -> Result<Footer> {
        self.format.footer(file, &projection.names)
    }

    /// The rows that one read yields, when `wanted` would do and a run has `left`.
    pub fn chunk_rows(&self, wanted: usize, left: usize) -> usize {
        match self.format {
            Format::Parquet => wanted.min(left),
            Format::Ipc => left,
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Parquet,
    Ipc,
}

impl Format {
    /// Goes by the file's first and last bytes; part files often have no extension.
    fn of(file: &SharedFile) -> Result<Self> {
        let head = file.head()?;
        let (format, name) = match &head[..] {
            head if head.starts_with(parquet::MAGIC) => (Self::Parquet, "Parquet"),
            head if head.starts_with(ipc::MAGIC) => (Self::Ipc, "Arrow IPC"),
            head => return Err(Error::unreadable(Self::refusal(head))),
        };
        if file.tail(format.magic().len() as u64)? != format.magic() {
            return Err(Error::unreadable(format_args!("truncated: its {name} footer is missing")));
        }
        Ok(format)
    }

    fn refusal(head: &[u8]) -> &'static str {
        match head {
            [] => "the file is empty",
            [b'P', b'A', b'R', b'E', ..] => "encrypted Parquet is not supported",
            [b'F', b'E', b'A', b'1', ..] => "Feather 1 is not supported: save it as version 2",
            _ if head.starts_with(ipc::CONTINUATION) => {
                "an Arrow IPC stream has no index, so it can only be opened alone"
            }
            _ => "not a Parquet or Arrow IPC file",
        }
    }

    fn magic(self) -> &'static [u8] {
        match self {
            Self::Parquet => parquet::MAGIC,
            Self::Ipc => ipc::MAGIC,
        }
    }

    /// Both formats end with the footer, its length in four bytes, and the magic.
    fn footer_len(self, file: &SharedFile) -> Result<u64> {
        let trailer = file.tail(4 + self.magic().len() as u64)?;
        let length = trailer.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        Ok(u64::from(length) + trailer.len() as u64)
    }

    fn footer(self, file: &SharedFile, columns: &[String]) -> Result<Footer> {
        Ok(match self {
            Self::Parquet => Footer::Parquet(parquet::Footer::read(file)?),
            Self::Ipc => Footer::Ipc(ipc::Footer::read(file, columns)?),
        })
    }
}

/// A file's own index, parsed.
pub(crate) enum Footer {
    Parquet(parquet::Footer),
    Ipc(ipc::Footer),
}

impl Footer {
    /// A reader for each projected column, which yields `rows` of `block`, `chunk` at a time.
    pub fn readers(
        &self,
        file: &SharedFile,
        projection: &Projection,
        block: &Block,
        rows: Range<usize>,
        chunk: usize,
    ) -> Result<Vec<ColumnReader>> {
        match self {
            Self::Parquet(footer) => footer.readers(file, projection, block.index, rows, chunk),
            Self::Ipc(footer) => footer.readers(file, projection, block.index, rows),
        }
    }
}
