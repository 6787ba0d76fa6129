//! Quantized max pooling.

use serrate_core::Result;
use serrate_core::pool::{self, CodeType, Geometry, MaxPoolCall, PoolOps};

use crate::abi::{Divisor, THREADS, grid, kernels};
use crate::job::Job;
use crate::{Cuda, Device};

kernels!("pool": POOL_TILES = pool_tiles(PoolTiles), POOL_AXIS = pool_axis(PoolAxis));

/// The shared memory for a tile's rows.
const TILE_BYTES: usize = 16 << 10;
/// Wide rows are cut so that a tile has about this many, whose windows share cached input.
const TILE_ROWS: usize = 4;
/// Small inputs get shorter tiles, to make up to this many blocks while each thread has work.
const FULL_GRID: usize = 512;
/// From this many taps, it pays for a warp to share a window that few threads would read.
const WIDE_WINDOW: usize = 64;

#[repr(C)]
struct Axis {
    input: usize,
    output: Divisor,
    kernel: usize,
    stride: usize,
    padding: usize,
    dilation: Divisor,
}

impl From<pool::Axis> for Axis {
    fn from(axis: pool::Axis) -> Self {
        let pool::Axis { input, kernel, stride, padding, .. } = axis;
        let (output, dilation) = (Divisor::by(axis.output), Divisor::by(axis.dilation));
        Self { input, output, kernel, stride, padding, dilation }
    }
}

/// Division of a number by another, both at most [`TILE_BYTES`].
#[repr(C)]
struct SmallDivisor {
    value: u32,
    magic: u32,
}

impl SmallDivisor {
    fn by(value: usize) -> Self {
        Self { value: value as u32, magic: (1 << 31) / value as u32 + 1 }
    }
}

/// An input and the place of its result.
#[derive(Clone, Copy)]
#[repr(C)]
struct Arrays {
    input: u64,
    output: u64,
    code: u64,
}

impl Arrays {
    fn new(input: u64, output: u64, code: CodeType) -> Self {
        let code = match code {
            CodeType::U8 => 0,
            CodeType::I8 => 1,
            CodeType::I32 => 2,
        };
        Self { input, output, code }
    }
}

#[repr(C)]
struct PoolTiles {
    arrays: Arrays,
    rows: Axis,
    columns: Axis,
    pixel_bytes: usize,
    output_rows: usize,
    tiles_across: Divisor,
    tile_rows: u32,
    tile_columns: u32,
    load_bytes: u32,
    store_bytes: u32,
    padded_pieces: SmallDivisor,
    output_pieces: SmallDivisor,
    group: SmallDivisor,
    group_step: u32,
    pitch: u32,
}

#[repr(C)]
struct PoolAxis {
    arrays: Arrays,
    axis: Axis,
    piece_bytes: usize,
    pieces: Divisor,
    output_pieces: usize,
    lanes: usize,
}

/// The largest piece that tiles runs of `bytes` from `address`.
fn piece_bytes(address: u64, bytes: usize) -> usize {
    match (address | bytes as u64).trailing_zeros() {
        4.. => 16,
        2.. => 4,
        _ => 1,
    }
}

impl PoolTiles {
    /// The launch and its number of blocks, unless the window is too wide for a tile.
    fn new(arrays: Arrays, geometry: &Geometry, pixel: usize) -> Option<(Self, usize)> {
        let (rows, columns) = (geometry.rows(), geometry.columns());
        let load_bytes = piece_bytes(arrays.input, columns.input * pixel);
        let padded_piece = load_bytes.max(4);
        let skew = if pixel.is_multiple_of(padded_piece) { 0 } else { padded_piece - 1 };

        // Neighbouring tiles both load what their windows share, so a tile is wider than that.
        let span = (columns.kernel - 1).checked_mul(columns.dilation)? + 1;
        let fitting = |bytes: usize| {
            let spare = ((bytes - skew) / pixel).checked_sub(span)?;
            Some(columns.output.min(spare / columns.stride + 1))
        };
        let fewest = columns.output.min(span.div_ceil(columns.stride));
        let most = (fitting(TILE_BYTES / TILE_ROWS).filter(|&most| most >= 4 * fewest))
            .or(fitting(TILE_BYTES).filter(|&most| most >= fewest))?;
        // Wide windows far apart would leave most of a block's threads without an output.
        if columns.kernel >= WIDE_WINDOW && columns.stride * pixel >= 32 && pixel < 16 {
            return None;
        }
        let mut width = columns.output.div_ceil(columns.output.div_ceil(most));
        if width < columns.output && width.next_multiple_of(4) <= most {
            width = width.next_multiple_of(4);
        }
        let pitch =
            (((width - 1) * columns.stride + span) * pixel + skew).next_multiple_of(padded_piece);

        // A piece lies within a pixel, except that at stride 1 a word may hold several.
        let within_pixel = piece_bytes(arrays.output, pixel).min(padded_piece);
        let (store_bytes, group, group_step) = if within_pixel == 1 && columns.stride == 1 {
            let word =
                piece_bytes(arrays.output, (columns.output * pixel) | (width * pixel)).min(4);
            (word, 1, word)
        } else {
            (within_pixel, pixel / within_pixel, columns.stride.min(TILE_BYTES) * pixel)
        };

        let output_rows = geometry.images() * rows.output;
        let across = columns.output.div_ceil(width);
        let busy_rows = (THREADS * padded_piece).div_ceil(pitch);
        let height =
            (output_rows * across / FULL_GRID).max(busy_rows).min(THREADS).min(TILE_BYTES / pitch);
        let args = Self {
            arrays,
            rows: rows.into(),
            columns: columns.into(),
            pixel_bytes: pixel,
            output_rows,
            tiles_across: Divisor::by(across),
            tile_rows: height as u32,
            tile_columns: width as u32,
            load_bytes: load_bytes as u32,
            store_bytes: store_bytes as u32,
            padded_pieces: SmallDivisor::by(pitch / padded_piece),
            output_pieces: SmallDivisor::by(width * pixel / store_bytes),
            group: SmallDivisor::by(group),
            group_step: group_step as u32,
            pitch: pitch as u32,
        };
        Some((args, output_rows.div_ceil(height) * across))
    }
}

/// Queues the pooling of the middle axis of an `[outer, axis.input, inner]` array of bytes.
///
/// # Safety
///
/// `arrays` are of this call, and have that shape before and after pooling.
unsafe fn pool_axis(
    job: &Job<'_>,
    arrays: Arrays,
    outer: usize,
    axis: pool::Axis,
    inner: usize,
) -> Result<()> {
    let piece_bytes = piece_bytes(arrays.input | arrays.output, inner);
    let pieces = inner / piece_bytes;
    let output_pieces = outer * axis.output * pieces;
    let lanes = if pieces < 32 && axis.kernel.min(axis.input) >= WIDE_WINDOW { 32 } else { 1 };
    let (axis, pieces) = (axis.into(), Divisor::by(pieces));
    let args = PoolAxis { arrays, axis, piece_bytes, pieces, output_pieces, lanes };
    // SAFETY: the caller vouches for the shapes, and the kernel clips each window to its axis.
    unsafe { job.launch(&POOL_AXIS, grid(output_pieces * lanes), &args) }
}

impl PoolOps for Cuda {
    fn run_max_pool(&self, call: MaxPoolCall<'_, Device>, out: Self::Out<'_>) -> Result<()> {
        let (geometry, code) = (call.geometry(), call.code());
        let (rows, columns) = (geometry.rows(), geometry.columns());
        let pixel = geometry.channels() * code.size();
        // Any codes are valid, so there are no faults to explain.
        self.job(
            |_| Ok(()),
            [0; 2],
            |job| {
                let mut input = job.input(call.input())?;
                let output = job.output(out, geometry.output_len(), code.size())?;
                if let Some((args, blocks)) =
                    PoolTiles::new(Arrays::new(input, output, code), geometry, pixel)
                {
                    // SAFETY: the call has checked the input against the geometry, which also sized the
                    // output. A tile's rows fit its shared memory, and are clipped to the input.
                    return unsafe { job.launch(&POOL_TILES, blocks, &args) };
                }

                let (output_rows, row_bytes) =
                    (geometry.images() * rows.output, columns.input * pixel);
                if rows != pool::Axis::UNIT {
                    let [pooled] = job.scratch([(output_rows, row_bytes)])?;
                    let arrays = Arrays::new(input, pooled, code);
                    // SAFETY: the input has the geometry's shape, and the scratch a row per output row.
                    unsafe { pool_axis(job, arrays, geometry.images(), rows, row_bytes) }?;
                    input = pooled;
                }
                // SAFETY: `input` now has a row for each row of the output.
                unsafe {
                    pool_axis(job, Arrays::new(input, output, code), output_rows, columns, pixel)
                }
            },
        )
    }
}
