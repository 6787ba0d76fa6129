// Arrays of numbers whose type is a run-time argument.
#pragma once
#include "common.cuh"

enum NumberType : u64 { I32, I64, F16, BF16, F32, F64 };

DEVICE u16 float_to_bfloat(float value) {
  const u32 bits = __float_as_uint(value);
  if (value != value) return bits >> 16 | 0x40;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Sums are kept in i128 for the integers, in double for f64, and in float for the rest.
struct Numbers {
  void* data;
  NumberType type;

  // Calls `body` with a zero of the type that sums are kept in.
  template <class Body>
  DEVICE void with_sum_type(Body body) const {
    if (type <= I64) return body(i128(0));
    with_float_type(body);
  }
  template <class Body>
  DEVICE void with_float_type(Body body) const {
    if (type == F64) return body(0.0);
    body(0.0f);
  }

  // Calls `body(words, widen)` with the array as words, and the conversion of a word to a sum.
  template <class Body>
  DEVICE void with_words(i128, Body body) const {
    if (type == I32) return body(static_cast<const i32*>(data), [](i32 x) { return i128(x); });
    body(static_cast<const i64*>(data), [](i64 x) { return i128(x); });
  }
  template <class Body>
  DEVICE void with_words(double, Body body) const {
    body(static_cast<const double*>(data), [](double x) { return x; });
  }
  template <class Body>
  DEVICE void with_words(float, Body body) const {
    if (type == F32) return body(static_cast<const float*>(data), [](float x) { return x; });
    body(static_cast<const u16*>(data), [&](u16 x) { return widen(x); });
  }

  // Sets `out[at]` to the sum of the elements at `term(0..count)`, for floats. No terms give zero
  // and one a copy; several are added left to right, and rounded once.
  template <class Term>
  DEVICE void add_terms(u64 count, Term term, Numbers out, u64 at) const {
    with_float_type([&](auto zero) {
      with_words(zero, [&](const auto* words, auto widen) {
        auto word = count ? words[term(0)] : 0;
        if (count <= 1) return out.copy_word(at, words, word);
        auto sum = widen(word);
        _Pragma("unroll 2") for (u64 k = 1; k < count; k++) sum += widen(words[term(k)]);
        out.store(at, sum);
      });
    });
  }

  // Stores a sum and returns what was stored, or for integers the sum itself.
  DEVICE i128 store(u64 i, i128 sum) const { return ints().set(i, u64(sum)), sum; }
  DEVICE double store(u64 i, double sum) const { return static_cast<double*>(data)[i] = sum; }
  DEVICE float store(u64 i, float sum) const {
    if (type == F32) return static_cast<float*>(data)[i] = sum;
    return widen(static_cast<u16*>(data)[i] = type == F16 ? float_to_half(sum) : float_to_bfloat(sum));
  }

  DEVICE bool holds(i128 sum) const { return ints().holds(sum); }
  DEVICE Ints ints() const { return {data, type == I32 ? 4ull : 8ull}; }

 private:
  template <class Word, class Value>
  DEVICE void copy_word(u64 i, const Word*, Value word) const {
    static_cast<Word*>(data)[i] = word;
  }
  DEVICE float widen(u16 bits) const {
    return type == F16 ? half_to_float(bits) : __uint_as_float(u32(bits) << 16);
  }
};
