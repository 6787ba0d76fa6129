//! The routing rule, a tile of one feature's ids at a time.
//!
//! An id is placed by its range if it has a row, and else by its remainder. A tile is nearly
//! always all of one kind, so each kind has its own loop, and a mixed tile runs both.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use fearless_simd::{Level, Simd, dispatch};
use serrate_core::Divisor;
use serrate_core::bucketize::{Mode, Routing, Rule};

use super::search::search;
use super::{AHEAD, Bucket, TILE};
use crate::output::write_each;
use crate::rows::prefetch_all;
use crate::word::Word;

/// How the ids of a tile were placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placed {
    ByRange,
    ByRemainder,
    Mixed,
}

/// How an id and its bucket give the new id.
#[derive(Clone, Copy)]
pub(super) enum Renumber<'a, I> {
    /// The id, less the bucket times this.
    LessMultiple(I),
    /// The id, less the bucket's entry.
    LessCut(&'a [u64]),
    /// The bucket is the id's remainder, so what is left divides exactly: by a shift, and a
    /// product with the modular inverse of the divisor's odd part.
    Quotient { shift: u32, inverse: I },
}

impl<I: Word> Renumber<'_, I> {
    fn quotient(divisor: u64) -> Self {
        let (shift, odd) = (divisor.trailing_zeros(), divisor >> divisor.trailing_zeros());
        // An odd number is its own inverse in 3 bits, and each of Newton's steps doubles the bits.
        let step = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x)));
        Self::Quotient { shift, inverse: I::wrap((0..5).fold(odd, step) as i64) }
    }
}

/// One feature's rule, for ids of type `I`.
#[derive(Clone, Copy)]
pub(super) struct Router<'a, I> {
    rule: &'a Rule,
    /// Empty in [`Mode::Blocks`].
    cuts: &'a [u64],
    /// Ids in `first..first + rows` are placed by range.
    first: I,
    rows: I,
    /// What the others are divided by.
    modulus: Divisor,
}

/// Evaluates `$body` with `$divide` as the cheapest closure that divides `I`s up to `$end`.
macro_rules! with_division {
    ($divisor:expr, $end:expr, $divide:ident => $body:expr) => {{
        let divisor: Divisor = $divisor;
        if divisor.get().is_power_of_two() {
            let (shift, mask) = (divisor.get().ilog2(), I::of(divisor.get() as usize - 1));
            let $divide = |n: I| (n.shift_down(shift), n & mask);
            $body
        } else if I::BITS == 32 || $end.max(divisor.get()) <= u32::MAX.into() {
            let $divide = |n: I| {
                let (quotient, remainder) = divisor.div_rem32(n.bits() as u32);
                (I::wrap(quotient.into()), I::wrap(remainder.into()))
            };
            $body
        } else {
            let $divide = |n: I| {
                let (quotient, remainder) = divisor.div_rem(n.bits());
                (I::wrap(quotient as i64), I::wrap(remainder as i64))
            };
            $body
        }
    }};
}

impl<'a, I: Word> Router<'a, I> {
    #[inline(always)]
    pub fn new(routing: &'a Routing, feature: usize) -> Self {
        let rule = &routing.rules()[feature];
        let cuts = if rule.mode == Mode::Blocks { &[] } else { routing.cuts(rule) };
        let (first, modulus) = match rule.mode {
            Mode::Boundaries => (cuts[0], routing.bucket_divisor()),
            _ => (0, rule.blocks),
        };
        let (first, rows) = (I::wrap(first as i64), I::wrap((rule.limit - first) as i64));
        Self { rule, cuts, first, rows, modulus }
    }

    #[inline(always)]
    fn has_row(&self, id: I) -> bool {
        id.wrapping_sub(self.first).below(self.rows)
    }

    /// How many of `ids` have a row, and the bits that any of them has.
    #[inline(always)]
    fn survey(&self, ids: &[I]) -> (usize, u64) {
        let (mut with_rows, mut any) = (I::ZERO, I::ZERO);
        for ids in ids.chunks(128) {
            prefetch_all(ids, AHEAD..AHEAD + 128);
            for &id in ids {
                (with_rows, any) =
                    (with_rows.wrapping_add(I::of(self.has_row(id).into())), any | id);
            }
        }
        (with_rows.size(), any.bits())
    }

    #[inline(always)]
    fn remainder_is_bucket(&self) -> bool {
        self.rule.mode != Mode::HashedBoundaries && self.rule.blocks_per_bucket.get() == 1
    }

    /// Writes the bucket of each of `ids`, which is below the number of buckets.
    pub fn buckets<'o>(
        self,
        level: Level,
        ids: &[I],
        out: &'o mut [MaybeUninit<u32>; TILE],
    ) -> (Placed, &'o [u32]) {
        dispatch!(level, simd => self.find_buckets(simd, ids, out))
    }

    #[inline(always)]
    fn find_buckets<'o, S: Simd>(
        self,
        simd: S,
        ids: &[I],
        out: &'o mut [MaybeUninit<u32>; TILE],
    ) -> (Placed, &'o [u32]) {
        let (with_rows, bits) = self.survey(ids);
        let (level, rule) = (simd.level(), self.rule);
        let by_range = Locator { level, cuts: self.cuts, divisor: rule.span, end: rule.limit };
        if with_rows == ids.len() {
            return (Placed::ByRange, by_range.locate(ids, out));
        }
        if with_rows == 0 && self.remainder_is_bucket() {
            return with_division!(self.modulus, bits, divide => {
                (Placed::ByRemainder, write_each(out, ids.iter(), |&id| divide(id).1.bits() as u32))
            });
        }
        let mut remainders = [MaybeUninit::uninit(); TILE];
        let remainders = with_division!(self.modulus, bits, divide => {
            write_each(&mut remainders, ids.iter(), |&id| divide(id).1)
        });
        let cuts = if rule.mode == Mode::Boundaries { &[] } else { self.cuts };
        let by_remainder =
            Locator { level, cuts, divisor: rule.blocks_per_bucket, end: self.modulus.get() };
        if with_rows == 0 {
            return (Placed::ByRemainder, by_remainder.locate(remainders, out));
        }
        let (mut first, mut second) =
            ([MaybeUninit::uninit(); TILE], [MaybeUninit::uninit(); TILE]);
        let (ranges, others) =
            (by_range.locate(ids, &mut first), by_remainder.locate(remainders, &mut second));
        let choose = |(&id, (&range, &other))| if self.has_row(id) { range } else { other };
        (Placed::Mixed, write_each(out, ids.iter().zip(ranges.iter().zip(others)), choose))
    }

    /// Numbers, and how to make the new ids of them. A scatter renumbers for less than a pass of
    /// its own would cost, so the usual tiles come back as they are.
    #[inline(always)]
    pub fn renumber<'o, B: Bucket>(
        self,
        level: Level,
        placed: Placed,
        (ids, buckets): (&'o [I], &[B]),
        out: &'o mut [MaybeUninit<I>; TILE],
    ) -> (&'o [I], Renumber<'a, I>) {
        match placed {
            _ if self.rule.keep_ids => (ids, Renumber::LessMultiple(I::ZERO)),
            Placed::ByRange if self.cuts.is_empty() => (ids, Renumber::LessMultiple(self.span())),
            Placed::ByRange => (ids, Renumber::LessCut(self.cuts)),
            Placed::ByRemainder if self.remainder_is_bucket() => {
                (ids, Renumber::quotient(self.modulus.get()))
            }
            _ => (
                dispatch!(level, _ => self.fallback_ids(placed, ids, buckets, out)),
                Renumber::LessMultiple(I::ZERO),
            ),
        }
    }

    #[inline(always)]
    fn span(&self) -> I {
        I::wrap(self.rule.span.get() as i64)
    }

    #[inline(always)]
    fn fallback_ids<'o, B: Bucket>(
        self,
        placed: Placed,
        ids: &[I],
        buckets: &[B],
        out: &'o mut [MaybeUninit<I>; TILE],
    ) -> &'o [I] {
        let new_ids = with_division!(self.modulus, self.survey(ids).1, divide => {
            write_each(out, ids.iter(), |&id| divide(id).0)
        });
        let (all, span) = (new_ids.iter_mut().zip(ids.iter().zip(buckets)), self.span());
        let blend = |new_id: &mut I, id: I, base: I| {
            *new_id = select_unpredictable(self.has_row(id), id.wrapping_sub(base), *new_id);
        };
        if placed == Placed::Mixed && self.cuts.is_empty() {
            for (new_id, (&id, bucket)) in all {
                blend(new_id, id, I::of(bucket.index()).wrapping_mul(span));
            }
        } else if placed == Placed::Mixed {
            for (new_id, (&id, bucket)) in all {
                blend(new_id, id, I::wrap(self.cuts[bucket.index()] as i64));
            }
        }
        new_ids
    }
}

/// Finds the buckets of keys below `end`: by search if there are `cuts`, and else by `divisor`.
#[derive(Clone, Copy)]
struct Locator<'a> {
    level: Level,
    cuts: &'a [u64],
    divisor: Divisor,
    end: u64,
}

impl Locator<'_> {
    #[inline(never)]
    fn locate<'o, I: Word>(self, keys: &[I], out: &'o mut [MaybeUninit<u32>; TILE]) -> &'o [u32] {
        if !self.cuts.is_empty() {
            return search(self.level, self.cuts, keys, out);
        }
        dispatch!(self.level, _ => with_division!(self.divisor, self.end, divide => {
            write_each(out, keys.iter(), |&key| divide(key).0.bits() as u32)
        }))
    }
}
