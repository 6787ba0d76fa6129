//! Snappy pages, decompressed in parallel and into reused memory.
//!
//! Snappy is what pyarrow and Spark write by default, and takes much of the time of reading it.
//! One column often holds half the ids, so threads must share more than whole columns.

use std::collections::VecDeque;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use rayon::prelude::*;

use super::spares::Spares;

/// Snappy's longest copy makes 64 bytes out of 3.
const BEST_RATIO: usize = 22;

/// Decompresses the pages of a reader that was told that they are not compressed.
pub(super) struct SnappyPages<R> {
    stored: R,
    spares: Spares<u8>,
    /// How many pages are decompressed together.
    together: usize,
    ready: VecDeque<Ready>,
}

/// A page, with what the reader said of it before it was taken.
struct Ready {
    page: Page,
    metadata: PageMetadata,
    starts_record: bool,
}

impl<R: PageReader> SnappyPages<R> {
    pub fn new(stored: R, spares: Spares<u8>, together: usize) -> Self {
        Self { stored, spares, together, ready: VecDeque::new() }
    }

    fn refill(&mut self) -> Result<()> {
        while self.ready.len() < self.together
            && let Some(metadata) = self.stored.peek_next_page()?
        {
            let starts_record = self.stored.at_record_boundary()?;
            let Some(page) = self.stored.get_next_page()? else { break };
            let is_dictionary = page.is_dictionary_page();
            self.ready.push_back(Ready { page, metadata, starts_record });
            if is_dictionary {
                break; // The pages after it may be about to be skipped.
            }
        }
        let spares = &self.spares;
        self.ready.par_iter_mut().try_for_each(|ready| decompress(&mut ready.page, spares))
    }
}

fn decompress(page: &mut Page, spares: &Spares<u8>) -> Result<()> {
    let (bytes, plain): (&mut Bytes, _) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, def_levels_byte_len.saturating_add(*rep_levels_byte_len) as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let damaged = || ParquetError::General("a Snappy page is damaged".to_owned());
    let (levels, packed) = bytes.split_at_checked(plain).ok_or_else(damaged)?;
    if packed.is_empty() {
        return Ok(());
    }
    let len = snap::raw::decompress_len(packed).ok();
    let len = len.filter(|len| len / BEST_RATIO <= packed.len()).ok_or_else(damaged)?;
    *bytes = spares.filled(plain + len, |out| {
        out[..plain].copy_from_slice(levels);
        let written = snap::raw::Decoder::new().decompress(packed, &mut out[plain..]);
        written.map(drop).map_err(|_| damaged())
    })?;
    Ok(())
}

impl<R: PageReader> PageReader for SnappyPages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if self.ready.is_empty() {
            self.refill().inspect_err(|_| self.ready.clear())?;
        }
        Ok(self.ready.pop_front().map(|ready| ready.page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match self.ready.front() {
            Some(ready) => Ok(Some(ready.metadata.clone())),
            None => self.stored.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.ready.pop_front().map_or_else(|| self.stored.skip_next_page(), |_| Ok(()))
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        match self.ready.front() {
            Some(ready) => Ok(ready.starts_record),
            None => self.stored.at_record_boundary(),
        }
    }
}

impl<R: PageReader> Iterator for SnappyPages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
