// A few bytes of quantized codes that a thread loads, compares and stores as one.
#pragma once
#include "common.cuh"

using i8 = signed char;

// The order of serrate_core::pool::CodeType.
enum CodeType : u64 { CODE_U8, CODE_I8, CODE_I32 };

// 16 or 4 bytes of codes, or 1 code of one byte, which is held as an i32.
template <class Code, u32 SIZE>
struct Piece {
  static constexpr u32 BYTES = SIZE;
  static constexpr u32 WORDS = (BYTES + 3) / 4;
  static constexpr bool IS_SIGNED = Code(-1) < 0;
  static constexpr bool IS_PACKED = sizeof(Code) == 1 && BYTES > 1;
  static constexpr u32 LEAST_WORD = !IS_SIGNED         ? 0
                                    : IS_PACKED        ? 0x80808080
                                    : sizeof(Code) > 1 ? 0x80000000
                                                       : 0xFFFFFF80;
  u32 words[WORDS];

  // The maximum of no codes.
  DEVICE static Piece least() {
    Piece piece;
    UNROLL for (u32 i = 0; i < WORDS; i++) piece.words[i] = LEAST_WORD;
    return piece;
  }

  // `at` is aligned to BYTES, here and in `store`.
  DEVICE static Piece load(const u8* at) {
    if constexpr (BYTES == 16) {
      const uint4 vector = *reinterpret_cast<const uint4*>(at);
      return {{vector.x, vector.y, vector.z, vector.w}};
    } else if constexpr (BYTES == 4) {
      return {{*reinterpret_cast<const u32*>(at)}};
    } else {
      return {{u32(i32(Code(*at)))}};
    }
  }

  DEVICE void store(u8* at) const {
    if constexpr (BYTES == 16) {
      *reinterpret_cast<uint4*>(at) = {words[0], words[1], words[2], words[3]};
    } else if constexpr (BYTES == 4) {
      *reinterpret_cast<u32*>(at) = words[0];
    } else {
      *at = words[0];
    }
  }

  // Keeps the greater of each pair of codes.
  DEVICE void raise(Piece other) {
    UNROLL for (u32 i = 0; i < WORDS; i++) {
      const u32 a = words[i], b = other.words[i];
      if constexpr (IS_PACKED) {
        words[i] = IS_SIGNED ? __vmaxs4(a, b) : __vmaxu4(a, b);
      } else {
        words[i] = greatest<i32>(a, b);
      }
    }
  }

  // Gives every lane the maximum over the warp.
  DEVICE void raise_across_warp() {
    NO_UNROLL for (u32 half = 16; half; half /= 2) {
      Piece other;
      UNROLL for (u32 i = 0; i < WORDS; i++) other.words[i] = shuffle_xor(words[i], half);
      raise(other);
    }
  }

  // The maximum of `count` pieces, `step` bytes apart. Up to three loads are in flight at once.
  template <class Step, class Load>
  DEVICE static Piece maximum(const u8* first, u32 count, Step step, Load load) {
    if (count == 0) return least();
    Piece best = load(first);
    NO_UNROLL for (u32 left = count - 1; left; left -= left > 1 ? 2 : 1) {
      const Piece next = load(first += step);
      if (left > 1) best.raise(load(first += step));
      best.raise(next);
    }
    return best;
  }
};

// Calls `body` with a piece of this code type and size. A piece of i32 is 4 bytes at least.
template <class Code, class Body>
DEVICE void with_size(u64 bytes, Body body) {
  if (bytes == 16) {
    body(Piece<Code, 16>{});
  } else if (bytes == 4 || sizeof(Code) == 4) {
    body(Piece<Code, 4>{});
  } else if constexpr (sizeof(Code) == 1) {
    body(Piece<Code, 1>{});
  }
}

template <class Body>
DEVICE void with_piece(CodeType code, u64 bytes, Body body) {
  switch (code) {
    case CODE_U8:
      return with_size<u8>(bytes, body);
    case CODE_I8:
      return with_size<i8>(bytes, body);
    default:
      return with_size<i32>(bytes, body);
  }
}
