//! Chooses how to pool one shape, and cuts the output into tiles that fit in cache.

use std::ops::Range;

use fearless_simd::Level;
use serrate_core::pool::{Axis, CodeType, Geometry};

use super::ladder::{Ladder, PASS_COST};
use super::sweep::{Sweeper, VECTOR};

/// The bytes of the rows that a tile keeps between its passes: about a first-level cache.
const TILE_BYTES: usize = 32 << 10;
/// The size of a tile that keeps no rows, or must be tall for a ladder: part of the second level.
const LARGE_TILE_BYTES: usize = 128 << 10;
/// The most taps in a window that is pooled in one pass.
const MAX_FUSED_TAPS: usize = 64;
/// What it costs to find the greatest code in a vector, counted in loads.
const REDUCE_COST: usize = 6;

/// A box of outputs. It spans several images only if it holds the whole of each.
#[derive(Debug)]
pub(super) struct Tile {
    pub images: Range<usize>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// How the horizontal pass moves from window to window along a row.
#[derive(Clone, Copy, Debug)]
pub(super) enum Walk {
    /// With stride 1 the row is one run.
    Row,
    /// One vector holds several strided windows, and a shuffle packs their pixels.
    Packed { pixels: usize, positions: [u8; VECTOR / 2] },
    /// Each window is a run of one pixel.
    Pixel,
}

impl Walk {
    fn new(stride: usize, pixel: usize) -> Self {
        if stride == 1 {
            return Self::Row;
        }
        let step = stride.saturating_mul(pixel);
        let pixels = (VECTOR / 2 / pixel).min(VECTOR.saturating_sub(pixel) / step + 1);
        if pixels < 2 {
            return Self::Pixel;
        }
        let position = |byte: usize| (byte / pixel).min(pixels - 1) * step + byte % pixel;
        Self::Packed { pixels, positions: std::array::from_fn(|byte| position(byte) as u8) }
    }

    /// The vectors that a row of `outputs` pixels takes.
    pub fn vectors(self, outputs: usize, pixel: usize) -> usize {
        match self {
            Self::Row => (outputs * pixel).div_ceil(VECTOR),
            Self::Packed { pixels, .. } => outputs.div_ceil(pixels),
            Self::Pixel => outputs * pixel.div_ceil(VECTOR),
        }
    }
}

/// A pooling of `images` arrays of rows of pixels, whatever layout they came from.
#[derive(Debug)]
pub(super) struct Plan {
    pub sweeper: Sweeper,
    pub images: usize,
    pub rows: Axis,
    pub columns: Axis,
    /// Bytes in a pixel.
    pub pixel: usize,
    /// Whether both axes are pooled in one pass.
    pub fused: bool,
    /// Whether the horizontal pass loads each window as vectors, and finds their greatest code.
    pub reduces: bool,
    pub vertical: Ladder,
    pub walk: Walk,
    /// The images, rows and columns of a full tile.
    extent: [usize; 3],
    /// The tiles along each of those.
    counts: [usize; 3],
}

impl Plan {
    /// Plans a pooling of at least one image, for tasks that read about `task_bytes` each.
    pub fn new(level: Level, code: CodeType, geometry: &Geometry, task_bytes: usize) -> Self {
        let (mut images, mut pixel) = (geometry.images(), geometry.channels() * code.size());
        let [mut rows, mut columns] = [geometry.rows(), geometry.columns()].map(tidy);
        // An axis that is not pooled joins its neighbour, which makes the runs longer.
        if is_identity(&columns) && columns.input * pixel < VECTOR {
            pixel *= columns.input;
            (rows, columns) = (Axis::UNIT, rows);
        }
        // A window that is a whole plane is one run of codes.
        if pixel == code.size() && is_global(&rows) && is_global(&columns) {
            let mut plane = Axis::UNIT;
            plane.input = rows.input * columns.input;
            plane.kernel = plane.input;
            (rows, columns) = (Axis::UNIT, plane);
        }
        if is_identity(&rows) {
            images *= rows.input;
            rows = Axis::UNIT;
        }

        let vertical = ladder(&rows);
        let fused = pixel >= VECTOR && fusing_pays(&rows, &columns);
        let climbs = vertical.block > 1;
        let budget = task_bytes.min(if fused || climbs { LARGE_TILE_BYTES } else { TILE_BYTES });
        let extent = tile_extent(images, &rows, &columns, pixel, climbs, budget);
        let sizes = [images, rows.output, columns.output];
        Self {
            sweeper: Sweeper { level, code },
            images,
            rows,
            columns,
            pixel,
            fused,
            reduces: pixel == code.size() && reducing_pays(&columns, pixel),
            vertical,
            walk: Walk::new(columns.stride, pixel),
            extent,
            counts: std::array::from_fn(|axis| sizes[axis].div_ceil(extent[axis])),
        }
    }

    /// The number of tiles.
    pub fn tiles(&self) -> usize {
        self.counts.iter().product()
    }

    /// Tiles fill an unbroken part of the output in groups of this many.
    pub fn group(&self) -> usize {
        if self.extent[1] == 1 { 1 } else { self.counts[2] }
    }

    pub fn tile(&self, index: usize) -> Tile {
        let part = |axis: usize, at: usize, size: usize| {
            at * self.extent[axis]..size.min((at + 1) * self.extent[axis])
        };
        let band = index / self.counts[2];
        Tile {
            images: part(0, band / self.counts[1], self.images),
            rows: part(1, band % self.counts[1], self.rows.output),
            columns: part(2, index % self.counts[2], self.columns.output),
        }
    }

    /// The first output byte of a tile; after the last tile, the size of the output.
    pub fn start(&self, index: usize) -> usize {
        if index == self.tiles() {
            return self.images * self.rows.output * self.columns.output * self.pixel;
        }
        self.offset(&self.tile(index))
    }

    pub fn offset(&self, tile: &Tile) -> usize {
        let row = tile.images.start * self.rows.output + tile.rows.start;
        (row * self.columns.output + tile.columns.start) * self.pixel
    }
}

/// The images, rows and columns of a tile of about `budget` bytes.
fn tile_extent(
    images: usize,
    rows: &Axis,
    columns: &Axis,
    pixel: usize,
    climbs: bool,
    budget: usize,
) -> [usize; 3] {
    // Neighbouring tiles both work on what their windows share, so a tile is wider than that.
    let shared = |axis: &Axis| (axis.kernel - 1).saturating_mul(axis.dilation).min(axis.input);
    let fewest = |axis: &Axis| 2 * shared(axis) / axis.stride;

    // A ladder climbs whole rows, so they are cut only if most of a tile would be padding.
    let column_bytes = columns.stride.saturating_mul(pixel);
    let width = match climbs && columns.stride <= columns.input {
        true => columns.output,
        false => even(columns.output, (budget / column_bytes).max(fewest(columns))),
    };
    let read = ((width - 1) * columns.stride + shared(columns) + 1).min(columns.input);
    let row_bytes = (read * pixel).max(VECTOR);
    let (row_bytes, fewest_rows) = match climbs {
        true => (row_bytes * (rows.input / rows.output).max(1), fewest(rows)),
        false => (row_bytes, 1),
    };
    let height = even(rows.output, (budget / row_bytes).max(fewest_rows));
    let whole = height == rows.output && width == columns.output;
    [if whole { even(images, budget / (row_bytes * height)) } else { 1 }, height, width]
}

/// Resets a stride or dilation that is never applied.
fn tidy(mut axis: Axis) -> Axis {
    if axis.output == 1 {
        axis.stride = 1;
    }
    if axis.kernel == 1 {
        axis.dilation = 1;
    }
    axis
}

fn is_identity(axis: &Axis) -> bool {
    axis.kernel == 1 && axis.stride == 1 && axis.output == axis.input
}

fn is_global(axis: &Axis) -> bool {
    axis.output == 1 && axis.taps(0).count == axis.input
}

/// The most taps that any window has inside the input.
fn most_taps(axis: &Axis) -> usize {
    axis.kernel.min(axis.input.div_ceil(axis.dilation))
}

/// The ladder for an axis whose positions are a vector or more each.
fn ladder(axis: &Axis) -> Ladder {
    Ladder::new(most_taps(axis), axis.input, axis.output)
}

/// Whether loading every tap of each window is cheaper than pooling one axis after the other.
fn fusing_pays(rows: &Axis, columns: &Axis) -> bool {
    let (tall, wide) = (most_taps(rows), most_taps(columns));
    // The vertical pass covers this many columns for each output.
    let share = if columns.output == 1 { columns.input } else { columns.stride };
    let two_passes = (tall + PASS_COST).saturating_mul(share).saturating_add(wide);
    tall.saturating_mul(wide) <= two_passes.min(MAX_FUSED_TAPS)
        && [rows, columns].iter().all(|axis| ladder(axis).block == 1)
}

/// Whether windows of single codes are better loaded one by one than pooled at every position.
fn reducing_pays(columns: &Axis, code_bytes: usize) -> bool {
    let kernel = most_taps(columns);
    let one_by_one = (kernel * code_bytes).div_ceil(VECTOR) + REDUCE_COST;
    // A pass over the row for each rung of a ladder, unless each window is cheaper tap by tap.
    let per_vector = (4 + PASS_COST) * (kernel.ilog(4) as usize);
    let row_share = (columns.input / columns.output).max(1) * code_bytes;
    let together = (per_vector * row_share / VECTOR).min(kernel);
    columns.dilation == 1 && one_by_one < together
}

/// The size of the fewest equal parts of `total` that hold at most `most` each, and one at least.
fn even(total: usize, most: usize) -> usize {
    total.div_ceil(total.div_ceil(most.max(1)))
}
