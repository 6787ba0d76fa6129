//! A file that many column readers share through one descriptor.

use std::fs::{File, Metadata};
use std::hash::Hasher;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

use super::spares::Spares;

/// What tells that a file was rewritten while a source held its row counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self { len: metadata.len(), modified: metadata.modified().ok() }
    }
}

/// An open file. Reads name their position, so clones do not disturb each other.
#[derive(Clone)]
pub(crate) struct SharedFile {
    file: Arc<File>,
    pub stamp: Stamp,
    pages: Spares<u8>,
}

impl SharedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { stamp: file.metadata()?.into(), file: Arc::new(file), pages: Spares::default() })
    }

    /// The same file, with Parquet pages read into `pages`.
    pub fn reading_into(&self, pages: &Spares<u8>) -> Self {
        Self { pages: pages.clone(), ..self.clone() }
    }

    /// The bytes of `range`, which may come from a damaged index.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.len_of(&range)?];
        self.reader(range.start).read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn len_of(&self, range: &Range<u64>) -> io::Result<usize> {
        if range.start > range.end || range.end > self.len() {
            let message = format!("truncated or damaged: bytes {range:?} of {}", self.len());
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
        Ok((range.end - range.start) as usize)
    }

    /// The first bytes, enough to tell the format.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        self.read(0..self.len().min(8))
    }

    /// The last `count` bytes.
    pub fn tail(&self, count: u64) -> io::Result<Vec<u8>> {
        self.read(self.len().saturating_sub(count)..self.len())
    }

    pub fn reader(&self, position: u64) -> Reader {
        Reader { file: Arc::clone(&self.file), position }
    }

    /// Hashes the length, the last `footer` bytes and evenly spaced samples. The samples cover
    /// the whole of a small file.
    pub fn digest(&self, footer: u64, hasher: &mut impl Hasher) -> io::Result<()> {
        const SAMPLES: u64 = 8;
        const SAMPLE_BYTES: u64 = 32 << 10;
        let stride = (self.len() / SAMPLES).max(SAMPLE_BYTES);
        hasher.write(&self.len().to_le_bytes());
        for start in (0..self.len()).step_by(stride as usize) {
            hasher.write(&self.read(start..self.len().min(start + SAMPLE_BYTES))?);
        }
        hasher.write(&self.tail(footer)?);
        Ok(())
    }
}

/// Reads a [`SharedFile`] from a position onwards.
pub(crate) struct Reader {
    file: Arc<File>,
    position: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.position)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.stamp.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Reader>;

    /// Parquet reads only page headers this way, and they are short.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(512, self.reader(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let len = self.len_of(&(start..start.saturating_add(length as u64)))?;
        Ok(self.pages.filled(len, |bytes| self.reader(start).read_exact(bytes))?)
    }
}
