//! Where rows come from: files, folders and streams.

mod file;
pub(crate) mod files;
mod folder;
mod integers;
mod ipc;
mod parquet;
mod snappy;
mod spares;

use std::fmt;
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{ArrayRef, RecordBatchReader};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{ArrowError, SchemaRef};

use self::file::SharedFile;
use self::files::Files;
use self::spares::Spares;
use crate::error::guarded;
use crate::{Error, ErrorKind, Result, schema};

/// A table of rows to load: Parquet or Arrow IPC files, or any [`RecordBatchReader`].
///
/// The counterpart of a PyTorch `Dataset`. Opening files reads their footers and closes them
/// again. Clones are cheap and share that work.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) rows: Rows,
    /// The file or folder that errors about the whole source name.
    pub(crate) path: Option<Arc<Path>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Rows {
    Files(Arc<Files>),
    Stream(Arc<Stream>),
}

impl Source {
    /// Opens a Parquet file, an Arrow IPC (Feather) file or stream, or a folder of part files.
    ///
    /// A folder is searched to any depth, and its parts are read in order of their paths. Names
    /// that start with `_` or `.`, `.crc` files and files of no bytes are passed over.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path: Arc<Path> = path.as_ref().into();
        let head = SharedFile::open(&path).and_then(|file| file.head());
        let source = if head.is_ok_and(|head| head.starts_with(ipc::CONTINUATION)) {
            let path = Arc::clone(&path);
            Self::from_fn(move || {
                StreamReader::try_new(BufReader::new(SharedFile::open(&path)?.reader(0)), None)
            })
        } else {
            Self::open_all([&path])
        };
        Ok(Self { path: Some(Arc::clone(&path)), ..source.map_err(|e| e.in_file(&*path))? })
    }

    /// Opens several files or folders of one schema as one table, in the order given.
    ///
    /// An Arrow IPC stream cannot be among them; [`open`](Self::open) takes one alone.
    pub fn open_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut parts = Vec::new();
        for path in paths {
            match path.as_ref() {
                path if path.is_dir() => parts.extend(folder::data_files(path)?),
                path => parts.push(path.to_owned()),
            }
        }
        let first = parts.first().ok_or_else(|| Error::setting("paths", "empty", "one or more"))?;
        let path = Some(first.as_path().into());
        Ok(Self { rows: Rows::Files(Arc::new(Files::index(&parts)?)), path })
    }

    /// Wraps a reader, which can serve one epoch of one loader.
    pub fn from_reader(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::stream(Box::new(reader), None)
    }

    /// Wraps a function that starts the same rows afresh, once for each epoch.
    pub fn from_fn<R: RecordBatchReader + Send + 'static>(
        start: impl Fn() -> Result<R, ArrowError> + Send + Sync + 'static,
    ) -> Result<Self> {
        let start = move || guarded(|| Ok(Box::new(start()?) as BoxedReader));
        Ok(Self::stream(start()?, Some(Box::new(start))))
    }

    fn stream(reader: BoxedReader, restart: Option<Restart>) -> Self {
        let stream = Stream { schema: reader.schema(), unread: Mutex::new(Some(reader)), restart };
        Self { rows: Rows::Stream(Arc::new(stream)), path: None }
    }

    /// The columns and their types.
    pub fn schema(&self) -> &SchemaRef {
        match &self.rows {
            Rows::Files(files) => &files.schema,
            Rows::Stream(stream) => &stream.schema,
        }
    }

    /// The number of rows, which a stream does not know.
    pub fn rows(&self) -> Option<u64> {
        match &self.rows {
            Rows::Files(files) => Some(files.rows),
            Rows::Stream(_) => None,
        }
    }
}

pub(crate) type BoxedReader = Box<dyn RecordBatchReader + Send>;
type Restart = Box<dyn Fn() -> Result<BoxedReader> + Send + Sync>;

/// Rows that can only be read from the first to the last.
pub(crate) struct Stream {
    pub schema: SchemaRef,
    unread: Mutex<Option<BoxedReader>>,
    restart: Option<Restart>,
}

impl Stream {
    /// Checks that the rows can be read `passes` more times.
    pub fn check_passes(&self, passes: u64) -> Result<()> {
        let unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner).is_some();
        if self.restart.is_none() && passes > u64::from(unread) {
            return Err(Self::spent());
        }
        Ok(())
    }

    /// A reader at the first row.
    pub fn start(&self) -> Result<BoxedReader> {
        let unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner).take();
        unread.map_or_else(|| self.restart.as_ref().ok_or_else(Self::spent)?(), Ok)
    }

    /// Checks a batch against the schema that the first reader promised.
    pub fn check_schema(&self, found: &SchemaRef) -> Result<()> {
        schema::difference(&self.schema, found).map_or(Ok(()), |difference| {
            Err(ErrorKind::SchemaMismatch { first: "the stream".into(), difference }.into())
        })
    }

    fn spent() -> Error {
        let needed = "made by Source::from_fn to be read more than once";
        Error::setting("source", "a single reader", needed)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// The columns to decode, and the memory that decoding them reuses.
#[derive(Debug)]
pub(crate) struct Projection {
    pub names: Vec<String>,
    /// One for each column of ids or weights.
    spares: Vec<Spares<i64>>,
    pages: Spares<u8>,
}

impl Projection {
    /// The first `sparse` columns hold ids or weights. The rest keep their Arrow types.
    pub fn new(names: Vec<String>, sparse: usize) -> Self {
        let spares = (0..sparse).map(|_| Spares::default()).collect();
        Self { names, spares, pages: Spares::default() }
    }

    pub fn sparse(&self) -> usize {
        self.spares.len()
    }
}

type Chunks = Box<dyn Iterator<Item = Result<ArrayRef>> + Send>;

/// One column of a run of rows, decoded a chunk at a time.
pub(crate) struct ColumnReader {
    /// Proportional to the time it takes, so that the slowest column can start first.
    pub cost: u64,
    pub chunks: Chunks,
}
