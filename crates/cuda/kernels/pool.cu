// Quantized max pooling, of images of rows of pixels. src/pool.rs chooses the kernel and its tiles.
#include "pieces.cuh"

// A window along one axis: serrate_core::pool::Axis.
struct Axis {
  i64 input;
  Divisor output;
  i64 kernel;
  i64 stride;
  i64 padding;
  Divisor dilation;

  DEVICE i64 start(u64 window) const { return i64(window) * stride - padding; }

  DEVICE u32 taps_before(u64 window, i64 position) const {
    const u64 distance = greatest<i64>(position - start(window), 0);
    return least<u64>(dilation.divide(distance + dilation.value - 1).quotient, kernel);
  }

  struct Taps {
    u64 first;
    u32 count;
  };
  // The taps inside the input of window `index`, where many such axes are laid end to end.
  DEVICE Taps taps(u64 index) const {
    const auto [outer, window] = output.divide(index);
    const u32 skipped = taps_before(window, 0), count = taps_before(window, input) - skipped;
    return {count ? outer * input + start(window) + skipped * dilation.value : 0, count};
  }
};

// Division of a number by another, both at most TILE_BYTES.
struct SmallDivisor {
  u32 value;
  u32 magic;

  DEVICE u32 quotient(u32 n) const { return __umulhi(2 * n, magic); }
};

constexpr u32 TILE_BYTES = 16 << 10;

struct PoolTiles {
  const u8* input;
  u8* output;
  CodeType code;
  Axis rows;
  Axis columns;
  u64 pixel_bytes;
  // The output rows of all the images.
  u64 output_rows;
  Divisor tiles_across;
  // A tile's rows, at most THREADS, and its columns.
  u32 tile_rows;
  u32 tile_columns;
  // The bytes that are loaded from the input at once. Single bytes are gathered into words.
  u32 load_bytes;
  // The bytes that are stored to the output at once.
  u32 store_bytes;
  // The pieces in a row of the tile, after each pass.
  SmallDivisor padded_pieces;
  SmallDivisor output_pieces;
  // Output pieces come in groups, whose windows start `group_step` bytes apart.
  SmallDivisor group;
  u32 group_step;
  u32 pitch;
};

struct TileMemory {
  // Rows pooled vertically, with their padding. Unaligned words read a little past the last.
  alignas(16) u8 padded[TILE_BYTES + 16];
  u64 first_row[THREADS];
  u32 taps[THREADS];
};

// Pools input rows vertically, from byte `origin` of each, into the tile's padded rows.
template <class Code, u32 BYTES>
DEVICE void pool_down(const PoolTiles& args, TileMemory& tile, u32 rows, i64 origin,
                      Piece<Code, BYTES>) {
  using Stored = Piece<Code, BYTES == 1 ? 4 : BYTES>;
  const i64 row_bytes = args.columns.input * args.pixel_bytes;
  const u64 step = args.rows.dilation.value * row_bytes;
  NO_UNROLL for (u32 i = threadIdx.x; i < rows * args.padded_pieces.value; i += THREADS) {
    const u32 row = args.padded_pieces.quotient(i);
    const i64 at = origin + (i - row * args.padded_pieces.value) * Stored::BYTES;
    const auto load = [&](const u8* from) {
      if constexpr (BYTES == 1) {
        u32 word = 0;
        UNROLL for (u32 byte = 0; byte < 4; byte++) {
          word |= u32(at + byte < row_bytes ? from[byte] : u8(Stored::LEAST_WORD)) << 8 * byte;
        }
        return Stored{{word}};
      } else {
        return Stored::load(from);
      }
    };
    Stored best = Stored::least();
    if (at >= 0 && at < row_bytes) {
      const u8* first = args.input + tile.first_row[row] * row_bytes + at;
      best = Stored::maximum(first, tile.taps[row], step, load);
    }
    best.store(tile.padded + i * Stored::BYTES);
  }
}

// Pools the padded rows horizontally, from byte `skew` of each, into `width` bytes of each row of
// `output`.
template <class Code, u32 BYTES>
DEVICE void pool_across(const PoolTiles& args, const TileMemory& tile, u32 rows, u32 skew,
                        u8* output, u32 width, Piece<Code, BYTES>) {
  using Stored = Piece<Code, BYTES>;
  const u64 row_bytes = args.columns.output.value * args.pixel_bytes;
  const u32 step = args.columns.dilation.value * args.pixel_bytes;
  const auto load = [&](const u8* from) {
    if constexpr (BYTES == 4 && sizeof(Code) == 1) {
      // At stride 1, a word may hold several pixels, and so start at any byte.
      const u32 offset = from - tile.padded;
      const u32* words = reinterpret_cast<const u32*>(tile.padded) + offset / 4;
      return Stored{{__funnelshift_r(words[0], words[1], 8 * offset)}};
    } else {
      return Stored::load(from);
    }
  };
  NO_UNROLL for (u32 i = threadIdx.x; i < rows * args.output_pieces.value; i += THREADS) {
    const u32 row = args.output_pieces.quotient(i), piece = i - row * args.output_pieces.value;
    if (piece * BYTES >= width) continue;
    const u32 group = args.group.quotient(piece), within = piece - group * args.group.value;
    const u32 at = row * args.pitch + skew + group * args.group_step + within * BYTES;
    Stored::maximum(tile.padded + at, args.columns.kernel, step, load)
        .store(output + row * row_bytes + piece * BYTES);
  }
}

// A block pools one tile of outputs along both axes, through shared memory.
KERNEL(pool_tiles, PoolTiles) {
  SHARED(TileMemory, tile);
  const auto [band, across] = args.tiles_across.divide(blockIdx.x);
  const u64 top = band * args.tile_rows, left = across * args.tile_columns;
  const u32 rows = least<u64>(args.tile_rows, args.output_rows - top);
  const u32 columns = least<u64>(args.tile_columns, args.columns.output.value - left);
  if (threadIdx.x < rows) {
    const auto [first, count] = args.rows.taps(top + threadIdx.x);
    tile.first_row[threadIdx.x] = first;
    tile.taps[threadIdx.x] = count;
  }
  __syncthreads();

  // Padded rows start a whole number of pieces into the input's rows.
  const i64 start = args.columns.start(left) * i64(args.pixel_bytes);
  const u32 skew = start & (greatest(args.load_bytes, 4u) - 1);
  with_piece(args.code, args.load_bytes,
             [&](auto piece) { pool_down(args, tile, rows, start - skew, piece); });
  __syncthreads();

  u8* output = args.output + (top * args.columns.output.value + left) * args.pixel_bytes;
  with_piece(args.code, args.store_bytes, [&](auto piece) {
    pool_across(args, tile, rows, skew, output, columns * args.pixel_bytes, piece);
  });
}

struct PoolAxis {
  const u8* input;
  u8* output;
  CodeType code;
  Axis axis;
  u64 piece_bytes;
  // The pieces at each position of the axis, and in the whole output.
  Divisor pieces;
  u64 output_pieces;
  // The threads that share a window: 1 or 32.
  u64 lanes;
};

// Pools along one axis, straight from the input. It takes windows of any size.
KERNEL(pool_axis, PoolAxis) {
  const u32 shift = args.lanes == 1 ? 0 : 5, member = lane() & (args.lanes - 1);
  with_piece(args.code, args.piece_bytes, [&](auto piece) {
    using Stored = decltype(piece);
    const u64 step = args.axis.dilation.value * args.pieces.value * Stored::BYTES;
    FOR_GRID(i, args.output_pieces << shift) {
      const auto [window, within] = args.pieces.divide(i >> shift);
      const auto [first, count] = args.axis.taps(window);
      Stored best = Stored::least();
      if (member < count) {
        const u8* from = args.input + (first * args.pieces.value + within) * Stored::BYTES;
        best = Stored::maximum(from + member * step, ((count - member - 1) >> shift) + 1,
                               step << shift, [](const u8* at) { return Stored::load(at); });
      }
      if (shift) best.raise_across_warp();
      if (member == 0) best.store(args.output + (i >> shift) * Stored::BYTES);
    }
  });
}
