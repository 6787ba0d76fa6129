//! Working memory, kept per thread so that a call neither allocates nor faults pages in.

use std::cell::Cell;

use serrate_core::Result;
use serrate_core::reference::zeros;

/// A thread keeps its scratch between calls only up to this many bytes.
const KEPT_BYTES: usize = 4 << 20;
const CACHE_LINE: usize = 64;

/// Initialised bytes that start on a cache line.
#[derive(Default)]
pub(super) struct Buffer(Vec<u8>);

impl Buffer {
    /// The first `len` bytes. They keep their contents unless the buffer has to grow.
    pub fn bytes(&mut self, len: usize) -> Result<&mut [u8]> {
        if self.0.len() < len + CACHE_LINE {
            self.0 = zeros(len + CACHE_LINE)?;
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(&mut self.0[skip..skip + len])
    }
}

/// Everything that pooling a tile writes, but for the output.
#[derive(Default)]
pub(super) struct Scratch {
    /// Rows pooled vertically, with padding between them.
    pub padded: Buffer,
    pub pass: PassScratch,
}

/// What the pooling of one axis uses and then forgets.
#[derive(Default)]
pub(super) struct PassScratch {
    /// A copy of rows that are narrower than a vector, with room to read or write past the last.
    pub staged: Buffer,
    /// The results of alternate ladder passes.
    pub blocks: [Buffer; 2],
    /// The tap offsets of one sweep.
    pub offsets: Vec<usize>,
}

impl Scratch {
    /// Lends this thread's scratch to `work`.
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static KEPT: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let result = work(&mut scratch);
        if scratch.size() <= KEPT_BYTES {
            // A thread that is ending has nowhere to keep it.
            let _ = KEPT.try_with(|kept| kept.set(Some(scratch)));
        }
        result
    }

    fn size(&self) -> usize {
        let PassScratch { staged, blocks: [even, odd], offsets } = &self.pass;
        let buffers = [&self.padded, staged, even, odd];
        let bytes: usize = buffers.iter().map(|buffer| buffer.0.len()).sum();
        bytes + offsets.capacity() * size_of::<usize>()
    }
}
