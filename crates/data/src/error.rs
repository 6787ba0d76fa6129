//! The crate's error type.

use std::fmt;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and in which file. It displays as one line.
#[derive(Debug)]
pub struct Error {
    path: Option<PathBuf>,
    kind: Box<ErrorKind>,
}

/// The causes of an [`Error`].
///
/// A `row` counts from 0 within the file, stream or array that holds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message spells out its fields")]
pub enum ErrorKind {
    /// The operating system refused to open or read a file, or to start a thread.
    #[error(transparent)]
    Io(std::io::Error),
    /// The data is truncated, damaged, or in no format that can be read.
    #[error("{0}")]
    Unreadable(String),
    /// One part of a data set has other columns than the first.
    #[error("its schema differs from that of {}: {difference}", first.display())]
    SchemaMismatch { first: PathBuf, difference: String },
    /// No column has this name.
    #[error("no column {column:?}; the columns are {available}")]
    UnknownColumn { column: String, available: String },
    /// Several columns have this name.
    #[error("several columns are named {column:?}")]
    AmbiguousColumn { column: String },
    /// A column's type cannot hold ids, or weights.
    #[error("column {column:?} is {found}, not {needed}; the columns are {available}")]
    ColumnType { column: String, found: String, needed: &'static str, available: String },
    /// A list holds a null.
    #[error("column {column:?}, row {row}: the list holds a null")]
    NullInList { column: String, row: u64 },
    /// A value does not fit the type asked for.
    #[error("column {column:?}, row {row}: {value} does not fit {target}")]
    OutOfRange { column: String, row: u64, value: String, target: &'static str },
    /// A row has more or fewer weights than ids.
    #[error("column {column:?}, row {row}: {weights} weights for the {ids} ids of {feature:?}")]
    WeightCount { column: String, row: u64, weights: usize, feature: String, ids: usize },
    /// A setting is out of range.
    #[error("{argument} is {value}, but must be {needed}")]
    Setting { argument: &'static str, value: String, needed: String },
    /// A saved position belongs to other data or other settings.
    #[error(
        "cannot resume: the state was saved with {what} {saved}, and this loader has {current}"
    )]
    Resume { what: &'static str, saved: String, current: String },
    /// A batch broke a rule of `serrate-core`.
    #[error(transparent)]
    Batch(serrate_core::Error),
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The file or folder at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Blames `path`, unless a file is blamed already.
    pub(crate) fn in_file<'a>(mut self, path: impl Into<Option<&'a Path>>) -> Self {
        self.path = self.path.or_else(|| path.into().map(Path::to_owned));
        self
    }

    /// Renumbers the row at fault, from its place in an array to its place in the source.
    pub(crate) fn map_row(mut self, renumber: impl FnOnce(u64) -> u64) -> Self {
        if let ErrorKind::NullInList { row, .. }
        | ErrorKind::OutOfRange { row, .. }
        | ErrorKind::WeightCount { row, .. } = &mut *self.kind
        {
            *row = renumber(*row);
        }
        self
    }

    pub(crate) fn unreadable(cause: impl fmt::Display) -> Self {
        let lines = cause.to_string();
        ErrorKind::Unreadable(lines.lines().collect::<Vec<_>>().join(" ")).into()
    }

    pub(crate) fn setting(
        argument: &'static str,
        value: impl fmt::Display,
        needed: impl Into<String>,
    ) -> Self {
        let (value, needed) = (value.to_string(), needed.into());
        ErrorKind::Setting { argument, value, needed }.into()
    }
}

/// Runs a decoder on bytes from outside. Arrow and Parquet panic on some kinds of damage.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::unreadable(format_args!("the decoder panicked: {text}")))
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        self.kind.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { path: None, kind: Box::new(kind) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        ErrorKind::Io(error).into()
    }
}

impl From<serrate_core::Error> for Error {
    fn from(error: serrate_core::Error) -> Self {
        ErrorKind::Batch(error).into()
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::unreadable(error)
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        Self::unreadable(error)
    }
}
