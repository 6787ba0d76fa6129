//! Pools one tile: down the columns into padded rows, then along those rows.

use std::mem::MaybeUninit;
use std::ops::Range;

use serrate_core::Result;
use serrate_core::pool::Axis;

use super::ladder::Ladder;
use super::plan::{Plan, Tile, Walk};
use super::scratch::{PassScratch, Scratch};
use super::span::{Span, stretches};
use super::sweep::{Loop, Run, VECTOR};
use crate::output::write_slice;

type Output = [MaybeUninit<u8>];

/// Rows of bytes, `pitch` apart. If a pixel is less than a vector, a spare vector follows the last.
#[derive(Clone, Copy)]
struct Rows<'a> {
    bytes: &'a [u8],
    count: usize,
    pitch: usize,
    len: usize,
}

/// The padding that [`Scratch::padded`] holds. Rows never overwrite it, so it is written only
/// when a tile needs another.
#[derive(Default)]
struct Padding {
    span: Span,
    len: usize,
}

impl Plan {
    /// Writes every byte of `out`, which is the part of the output that `tiles` fill.
    pub fn pool(&self, input: &[u8], tiles: Range<usize>, out: &mut Output) -> Result<()> {
        let base = self.start(tiles.start);
        Scratch::with(|scratch| {
            let mut padding = Padding::default();
            for tile in tiles.map(|index| self.tile(index)) {
                let input = &input[tile.images.start * self.image_bytes()..];
                let out = &mut out[self.offset(&tile) - base..];
                if self.fused {
                    self.fused_pass(&tile, input, &mut scratch.pass.offsets, out);
                } else {
                    self.two_passes(&tile, input, scratch, &mut padding, out)?;
                }
            }
            Ok(())
        })
    }

    fn row_bytes(&self) -> usize {
        self.columns.input * self.pixel
    }

    fn image_bytes(&self) -> usize {
        self.rows.input * self.row_bytes()
    }

    fn out_row_bytes(&self) -> usize {
        self.columns.output * self.pixel
    }

    /// Reads each window straight from the input, which is cheapest for small ones.
    fn fused_pass(&self, tile: &Tile, input: &[u8], offsets: &mut Vec<usize>, out: &mut Output) {
        let (pixel, row, out_row) = (self.pixel, self.row_bytes(), self.out_row_bytes());
        for down in stretches(&self.rows, tile.rows.clone()) {
            for across in stretches(&self.columns, tile.columns.clone()) {
                offsets.clear();
                for y in 0..down.taps.count {
                    let start = y * self.rows.dilation * row;
                    offsets.extend(
                        (0..across.taps.count).map(|x| start + x * self.columns.dilation * pixel),
                    );
                }
                let loops = [
                    Loop::new(tile.images.len(), self.image_bytes(), self.rows.output * out_row),
                    Loop::new(down.count, self.rows.stride.saturating_mul(row), out_row),
                    Loop::new(across.count, self.columns.stride.saturating_mul(pixel), pixel),
                ];
                let source = &input[down.taps.first * row + across.taps.first * pixel..];
                let target = &mut out[down.offset * out_row + across.offset * pixel..];
                self.sweeper.sweep(source, offsets, loops, Run::Bytes(pixel), target.into());
            }
        }
    }

    fn two_passes(
        &self,
        tile: &Tile,
        input: &[u8],
        scratch: &mut Scratch,
        padding: &mut Padding,
        out: &mut Output,
    ) -> Result<()> {
        let Scratch { padded, pass } = scratch;
        let pixel = self.pixel;
        let count = tile.images.len() * tile.rows.len();
        let span = Span::new(&self.columns, &tile.columns);
        if span.inside.is_empty() {
            let loops = [Loop::ONCE, Loop::ONCE, Loop::new(count, 0, self.out_row_bytes())];
            let run = Run::Bytes(tile.columns.len() * pixel);
            self.sweeper.sweep(&[], &[], loops, run, out.into());
            return Ok(());
        }
        let input = &input[span.inside.start * pixel..];
        let (before, inside, after) =
            (span.before * pixel, span.inside.len() * pixel, span.after * pixel);
        let len = before + inside + after;

        // Sequences that need no padding are read where they lie.
        let slack = if pixel < VECTOR { VECTOR } else { 0 };
        let in_place = Rows { bytes: input, count, pitch: self.row_bytes(), len };
        let rows =
            if self.rows == Axis::UNIT && len == inside && in_place.end() + slack <= input.len() {
                in_place
            } else {
                // The padding after one row is also the padding before the next.
                let pitch = (inside + before.max(after)).next_multiple_of(VECTOR);
                let bytes = padded.bytes(before + count * pitch + VECTOR)?;
                if len > inside && (padding.span != span || padding.len < bytes.len()) {
                    bytes.as_chunks_mut().0.fill(self.sweeper.least());
                }
                *padding = Padding { span: span.clone(), len: bytes.len() };
                self.pool_down(tile, input, inside, &mut bytes[before..], pitch, pass)?;
                Rows { bytes, count, pitch, len }
            };
        self.pool_across(rows, span.kernel, tile.columns.len(), out, pass)
    }

    /// Pools `len` bytes of each input row vertically, into rows `pitch` apart.
    fn pool_down(
        &self,
        tile: &Tile,
        input: &[u8],
        len: usize,
        target: &mut [u8],
        pitch: usize,
        PassScratch { staged, blocks, offsets }: &mut PassScratch,
    ) -> Result<()> {
        let (row, image) = (self.row_bytes(), self.image_bytes());
        let step = self.rows.dilation.saturating_mul(row);
        let Range { start: top, end: bottom } = Span::new(&self.rows, &tile.rows).inside;
        let extent = (tile.images.len() - 1) * image + (bottom - top).saturating_sub(1) * row + len;
        let mut input = &input[top * row..];
        if len < VECTOR && input.len() < extent + VECTOR {
            let copy = staged.bytes(extent + VECTOR)?;
            copy[..extent].copy_from_slice(&input[..extent]);
            input = copy;
        }

        let fits = (self.vertical.block - 1) * self.rows.dilation < bottom - top;
        let ladder = if fits { self.vertical } else { Ladder::NONE };
        let climbed = ladder.climb(self.sweeper, input, extent, step, blocks)?;
        for down in stretches(&self.rows, tile.rows.clone()) {
            // An edge can leave a window less than a block.
            let (ladder, source) = if down.taps.count < ladder.block {
                (Ladder::NONE, input)
            } else {
                (ladder, climbed)
            };
            ladder.cover(down.taps.count, step, offsets);
            let loops = [
                Loop::ONCE,
                Loop::new(tile.images.len(), image, tile.rows.len() * pitch),
                Loop::new(down.count, self.rows.stride.saturating_mul(row), pitch),
            ];
            let source = &source[down.taps.first.saturating_sub(top) * row..];
            let target = &mut target[down.offset * pitch..];
            self.sweeper.sweep(source, offsets, loops, Run::Bytes(len), target.into());
        }
        Ok(())
    }

    /// Pools padded rows horizontally, into `width` pixels of each output row.
    fn pool_across(
        &self,
        rows: Rows,
        kernel: usize,
        width: usize,
        out: &mut Output,
        PassScratch { staged, blocks, offsets }: &mut PassScratch,
    ) -> Result<()> {
        let (pixel, len) = (self.pixel, width * self.pixel);
        let [step, stride] =
            [self.columns.dilation, self.columns.stride].map(|n| n.saturating_mul(pixel));
        let across = Loop::new(width, stride, pixel);
        let out_row = self.out_row_bytes();
        if self.reduces {
            let window = kernel * pixel;
            Ladder { block: VECTOR }.cover(window, 1, offsets);
            let loops = [Loop::ONCE, Loop::new(rows.count, rows.pitch, out_row), across];
            self.sweeper.sweep(rows.bytes, offsets, loops, Run::Reduced(window), out.into());
            return Ok(());
        }

        let ladder = Ladder::new(
            kernel,
            rows.end().div_ceil(VECTOR),
            rows.count * self.walk.vectors(width, pixel),
        );
        let source = ladder.climb(self.sweeper, rows.bytes, rows.end(), step, blocks)?;
        ladder.cover(kernel, step, offsets);

        let (along, run) = match &self.walk {
            Walk::Row => (Loop::ONCE, Run::Bytes(len)),
            Walk::Packed { pixels, positions } => (
                Loop::new(width.div_ceil(*pixels), pixels * stride, pixels * pixel),
                Run::Picked(positions),
            ),
            Walk::Pixel => (across, Run::Bytes(pixel)),
        };
        let loops = |pitch| [Loop::ONCE, Loop::new(rows.count, rows.pitch, pitch), along];
        if matches!(run, Run::Bytes(VECTOR..)) {
            self.sweeper.sweep(source, offsets, loops(out_row), run, out.into());
            return Ok(());
        }
        // Short runs spill onto the next, and the last would spill onto another tile's output.
        let finished = staged.bytes(rows.count * len + VECTOR)?;
        self.sweeper.sweep(source, offsets, loops(len), run, (&mut *finished).into());
        let piece = if len == out_row { rows.count * len } else { len };
        for (from, to) in
            finished[..rows.count * len].chunks(piece).zip(out.chunks_mut(piece.max(out_row)))
        {
            write_slice(&mut to[..piece], from);
        }
        Ok(())
    }
}

impl Rows<'_> {
    /// One past the last byte of the last row.
    fn end(&self) -> usize {
        (self.count - 1) * self.pitch + self.len
    }
}
