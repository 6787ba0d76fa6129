//! The segmented copy: ranges of a source's rows, written back to back.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::{Result, Rows, check};

use super::take::AHEAD;
use crate::bags::BLOCK;
use crate::output::{Output, write_each, write_slice};
use crate::rows::{copy_with_slack, prefetch};
use crate::segments::{bits_where, set_bits};
use crate::word::Word;
use crate::{Cpu, Sink};

/// A range of rows. `O` is as narrow as the source allows.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Span<O> {
    start: O,
    end: O,
}

impl<O: Word> Span<O> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.end.wrapping_sub(self.start).size()
    }
}

/// Spans, with the output row at which every [`BLOCK`]th one starts, and then their total.
pub(super) struct Spans<'a, O> {
    pub spans: &'a [Span<O>],
    pub block_starts: &'a [usize],
}

impl<O: Word> Spans<'_, O> {
    /// Copies the spans of `source`. Tasks take equal shares of the output, whatever the skew.
    pub fn copy(&self, cpu: &Cpu, source: Rows<'_>, sink: &mut dyn Sink) -> Result<()> {
        let (rows, row_bytes) =
            (self.block_starts[self.block_starts.len() - 1], source.row_bytes());
        let mut out = Output::new(sink, check::size("output", &[rows, row_bytes])?)?;
        if !out.is_empty() {
            let share = rows.div_ceil(cpu.tasks(2 * out.len() + 64 * self.spans.len()));
            let (source, typical) = (source.array().bytes(), self.typical_length() * row_bytes);
            cpu.for_each(out.chunks_mut(share * row_bytes).enumerate(), |(task, out)| {
                let (spans, out) = self.enter(task * share, source, row_bytes, out);
                dispatch!(cpu.level, _ => match typical {
                    _ if rows < self.spans.len() / 4 => copy_sparse_spans(spans, source, row_bytes, out),
                    0..=32 => copy_spans::<O, 32>(spans, source, row_bytes, out),
                    33..=64 => copy_spans::<O, 64>(spans, source, row_bytes, out),
                    _ => copy_spans::<O, 128>(spans, source, row_bytes, out),
                });
            });
        }
        // SAFETY: the chunks cover the output, and a copy returns only once its own is full.
        unsafe { out.finish() };
        Ok(())
    }

    /// A length that most spans are within, from a sample. A few long ones would sway a mean.
    fn typical_length(&self) -> usize {
        const SAMPLE: usize = 16;
        let (mut longest, mut second) = (0, 0);
        for span in self.spans.iter().step_by((self.spans.len() / SAMPLE) | 1).take(SAMPLE) {
            (longest, second) = (longest.max(span.len()), second.max(span.len().min(longest)));
        }
        second
    }

    /// Writes the length of each span.
    pub fn write_lengths<L: Word>(&self, cpu: &Cpu, sink: &mut dyn Sink) -> Result<()> {
        let mut out = Output::<L>::new(sink, self.spans.len())?;
        let share = cpu.chunk_len(out.len(), size_of::<L>() + size_of::<Span<O>>());
        cpu.for_each(out.chunks_mut(share).zip(self.spans.chunks(share)), |(out, spans)| {
            dispatch!(cpu.level, _ => _ = write_each(out, spans.iter(), |span| L::of(span.len())));
        });
        // SAFETY: the chunks cover the output, and each has as many spans as entries.
        unsafe { out.finish() };
        Ok(())
    }

    /// Copies the rest of the span that holds output `row`; returns the later spans, and their room.
    fn enter<'o>(
        &self,
        row: usize,
        source: &[u8],
        row_bytes: usize,
        out: &'o mut [MaybeUninit<u8>],
    ) -> (&[Span<O>], &'o mut [MaybeUninit<u8>]) {
        let block = self.block_starts.partition_point(|&start| start <= row) - 1;
        let (mut index, mut skip) = (block * BLOCK, row - self.block_starts[block]);
        while skip >= self.spans[index].len() {
            skip -= self.spans[index].len();
            index += 1;
        }
        let (start, len) = (self.spans[index].start, self.spans[index].len());
        let (head, rest) = out.split_at_mut(out.len().min((len - skip) * row_bytes));
        write_slice(head, &source[(start.size() + skip) * row_bytes..][..head.len()]);
        (&self.spans[index + 1..], rest)
    }
}

/// Where most spans are empty, those that are not are found 64 at a time.
#[inline(always)]
fn copy_sparse_spans<O: Word>(
    spans: &[Span<O>],
    source: &[u8],
    row_bytes: usize,
    mut out: &mut [MaybeUninit<u8>],
) {
    let mut groups = spans.chunks(64);
    while !out.is_empty() {
        let spans = groups.next().expect("the spans cover the output");
        for span in set_bits(bits_where(spans, |span| span.start != span.end)).map(|i| spans[i]) {
            let len = out.len().min(span.len() * row_bytes);
            copy_with_slack::<128>(out, &source[span.start.size() * row_bytes..], len);
            out = &mut out[len..];
        }
    }
}

#[inline(always)]
fn copy_spans<O: Word, const STEP: usize>(
    spans: &[Span<O>],
    source: &[u8],
    row_bytes: usize,
    mut out: &mut [MaybeUninit<u8>],
) {
    let mut index = 0;
    while !out.is_empty() {
        if let Some(next) = spans.get(index + AHEAD) {
            for line in 0..=STEP / 64 {
                prefetch(source, next.start.size() * row_bytes + 64 * line);
            }
        }
        let (start, len) = (spans[index].start, out.len().min(spans[index].len() * row_bytes));
        copy_with_slack::<STEP>(out, &source[start.size() * row_bytes..], len);
        (out, index) = (&mut out[len..], index + 1);
    }
}
