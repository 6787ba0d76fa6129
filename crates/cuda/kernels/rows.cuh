// Mechanism: moving rows of any type, as units of 1 to 16 bytes.
#pragma once
#include "segments.cuh"

// As a source, these stand for no write, and for the padding value.
constexpr u64 SKIP = ~0ull;
constexpr u64 PADDING = ~1ull;

struct Move {
  const char* from;
  char* to;
  u64 unit;       // The widest access that the row size and both addresses allow.
  Divisor width;  // Units in a row.
  u64 size;       // Units in the output.
  u64 blocks;     // Tiles of units in the output.

  // Copies unit `sources[i]` to unit `target(i)`, with up to 64 bytes of loads in flight.
  template <class Target>
  DEVICE void copy(const u64 (&sources)[ITEMS], Target target, uint4 padding = {}) const {
    auto copy_as = [&](auto blank) {
      using Unit = decltype(blank);
      constexpr u32 BATCH = sizeof(Unit) == 16 ? ITEMS / 2 : ITEMS;
      Unit units[ITEMS];
      UNROLL for (u32 first = 0; first < ITEMS; first += BATCH) {
        UNROLL for (u32 i = first; i < first + BATCH; i++) {
          units[i] = sources[i] < PADDING ? reinterpret_cast<const Unit*>(from)[sources[i]] : blank;
        }
        UNROLL for (u32 i = first; i < first + BATCH; i++) {
          if (sources[i] != SKIP) reinterpret_cast<Unit*>(to)[target(i)] = units[i];
        }
      }
    };
    switch (unit) {
      case 1: return copy_as(u8(padding.x));
      case 2: return copy_as(u16(padding.x));
      case 4: return copy_as(padding.x);
      case 8: return copy_as(u64(padding.y) << 32 | padding.x);
      default: return copy_as(padding);
    }
  }

  // Writes a tile of the output. `pick(rows)` replaces each of a thread's output rows by the row
  // to copy there, PADDING or SKIP. Items past the end of the tile repeat its last row.
  template <class Pick>
  DEVICE void gather_items(Tile tile, Pick pick, uint4 padding = {}) const {
    if (!tile.size) return;
    auto split = [&](u32 i) { return width.divide(tile.first + least(striped(i), tile.size - 1)); };
    u64 sources[ITEMS];
    FOR_ITEMS(i) sources[i] = split(i).quotient;
    pick(sources);
    FOR_ITEMS(i) {
      if (sources[i] < PADDING) sources[i] = sources[i] * width.value + split(i).remainder;
      if (striped(i) >= tile.size) sources[i] = SKIP;
    }
    copy(sources, [&](u32 i) { return tile.first + striped(i); }, padding);
  }

  // The same, where `source(row)` picks for one row.
  template <class Source>
  DEVICE void gather(Tile tile, Source source) const {
    gather_items(tile, [&](u64(&rows)[ITEMS]) { FOR_ITEMS(i) rows[i] = source(rows[i]); });
  }

  // The rows that a non-empty tile of units touches.
  DEVICE Tile rows_of(Tile tile) const {
    Tile rows = tile;
    rows.first = width.divide(tile.first).quotient;
    rows.size = width.divide(tile.first + tile.size - 1).quotient - rows.first + 1;
    return rows;
  }

  // Mechanism: the segmented gather. Output segment `s` of `count` begins at row `start(s)`, and
  // is a copy of the rows from `source(s)` on. Both must have been checked.
  template <class Start, class Source>
  DEVICE void gather_segments(Tile tile, u64 count, Start start, Source source) const {
    SHARED(Owners, shifts);
    const Tile rows = rows_of(tile);
    shifts.find(count, rows, start, [&](u64 s) { return source(s) - start(s); });
    if (shifts.is_one_segment() && copy_whole(tile, tile.first + shifts[0] * width.value)) return;
    gather(tile, [&](u64 row) { return row + shifts[row - rows.first]; });
  }

 private:
  // Copies a full tile of narrow units 16 bytes at a time, if its source is aligned for that.
  DEVICE bool copy_whole(Tile tile, u64 source) const {
    const char* start = from + source * unit;
    if (tile.size < TILE || unit == 16 || reinterpret_cast<u64>(start) % 16) return false;
    const u32 count = TILE / 16 * unit;
    uint4 vectors[ITEMS / 2] = {};
    UNROLL for (u32 i = 0; i < ITEMS / 2; i++) {
      if (striped(i) < count) vectors[i] = reinterpret_cast<const uint4*>(start)[striped(i)];
    }
    uint4* target = reinterpret_cast<uint4*>(to + tile.first * unit);
    UNROLL for (u32 i = 0; i < ITEMS / 2; i++) {
      if (striped(i) < count) target[striped(i)] = vectors[i];
    }
    return true;
  }
};
