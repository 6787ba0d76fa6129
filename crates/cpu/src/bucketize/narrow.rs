//! Routing the common tile in one pass: every id has a row, and every row a 31-bit number.

use std::mem::MaybeUninit;

use fearless_simd::{
    Simd, SimdBase, SimdFloat, SimdInt, SimdMask, SimdNarrow, SimdSplit, f32x16, i32x16, i64x8,
    u8x32,
};
use serrate_core::bucketize::{Mode, Routing, Rule};

use super::AHEAD;
use super::search::{LINEAR_BUCKETS, cuts_up_to};
use crate::output::write_slice;
use crate::rows::prefetch_all;
use crate::word::Word;

const STEP: usize = 32;

/// Whether [`route`] can take this rule.
#[inline(always)]
pub(super) fn applies(routing: &Routing, rule: &Rule) -> bool {
    let most_buckets = if rule.mode == Mode::Blocks { 256 } else { LINEAR_BUCKETS };
    (1..=i32::MAX as u64).contains(&rule.limit) && routing.buckets() <= most_buckets
}

/// Writes the bucket of each of `ids`, unless one has no row: then it returns false.
#[inline(always)]
pub(super) fn route<S: Simd, I: Word>(
    simd: S,
    routing: &Routing,
    rule: &Rule,
    ids: &[I],
    out: &mut [MaybeUninit<u8>],
) -> bool {
    let last = rule.limit as i32 - 1;
    if rule.mode != Mode::Blocks {
        let cuts = routing.cuts(rule);
        let inner = &cuts[1..routing.buckets()];
        return each_step(
            simd,
            ids,
            [cuts[0] as i32, last],
            out,
            #[inline(always)]
            |keys| cuts_up_to(simd, inner, keys),
        );
    }
    // Rounded down by more than a float's errors, so the estimate is the quotient or one less.
    let span = rule.span.get() as i32;
    let reciprocal = (1.0 - 8.0 * f32::EPSILON) / span as f32;
    each_step(
        simd,
        ids,
        [0, last],
        out,
        #[inline(always)]
        |[low, high]| [divide(low, span, reciprocal), divide(high, span, reciprocal)],
    )
}

/// Writes each of `buckets` as a byte, unless one is not below `end`: then it returns false.
#[inline(always)]
pub(super) fn copy<S: Simd, I: Word>(
    simd: S,
    buckets: &[I],
    end: usize,
    out: &mut [MaybeUninit<u8>],
) -> bool {
    each_step(simd, buckets, [0, end as i32 - 1], out, std::convert::identity)
}

#[inline(always)]
fn divide<S: Simd>(keys: i32x16<S>, span: i32, reciprocal: f32) -> i32x16<S> {
    let estimate: i32x16<S> = (keys.to_float::<f32x16<S>>() * reciprocal).to_int();
    estimate - (keys - estimate * span).simd_ge(span).to_vector()
}

#[inline(always)]
fn each_step<S: Simd, I: Word>(
    simd: S,
    ids: &[I],
    [first, last]: [i32; 2],
    out: &mut [MaybeUninit<u8>],
    buckets: impl Fn([i32x16<S>; 2]) -> [i32x16<S>; 2],
) -> bool {
    // Rules out most tiles of hashes before any work.
    if !ids[0].below(I::wrap(i64::from(last) + 1)) {
        return false;
    }
    let (mut short, mut spill) = ([ids[0]; STEP], [MaybeUninit::uninit(); STEP]);
    let (steps, space) = if ids.len() < STEP {
        short[..ids.len()].copy_from_slice(ids);
        (&short[..], &mut spill[..])
    } else {
        (ids, &mut out[..ids.len()])
    };
    let mut range = Range::new(simd, first);
    for at in (0..steps.len()).step_by(STEP) {
        // The last step overlaps the one before it.
        let at = at.min(steps.len() - STEP);
        let ids = &steps[at..at + STEP];
        prefetch_all(ids, AHEAD..AHEAD + STEP);
        let [low, high] = buckets([range.narrow(&ids[..16]), range.narrow(&ids[16..])]);
        let (low, high) = low.saturating_narrow(high).cast_unsigned().split();
        let bytes: u8x32<S> = low.narrow(high);
        write_slice(&mut space[at..at + STEP], bytes.as_slice());
    }
    if ids.len() < STEP {
        out[..ids.len()].copy_from_slice(&spill[..ids.len()]);
    }
    range.is_within(first, last)
}

/// The extremes of the ids seen so far.
struct Range<S: Simd> {
    bits: i64x8<S>,
    least: i32x16<S>,
    most: i32x16<S>,
}

impl<S: Simd> Range<S> {
    #[inline(always)]
    fn new(simd: S, first: i32) -> Self {
        let first = i32x16::splat(simd, first);
        Self { bits: i64x8::splat(simd, 0), least: first, most: first }
    }

    /// Takes in 16 ids, and returns their low halves.
    #[inline(always)]
    fn narrow<I: Word>(&mut self, ids: &[I]) -> i32x16<S> {
        let simd = self.bits.simd;
        let keys = if I::BITS == 32 {
            i32x16::from_slice(simd, bytemuck::cast_slice(ids))
        } else {
            let ids: &[i64] = bytemuck::cast_slice(ids);
            let (low, high) =
                (i64x8::from_slice(simd, &ids[..8]), i64x8::from_slice(simd, &ids[8..]));
            self.bits |= low | high;
            low.narrow(high)
        };
        (self.least, self.most) = (self.least.min(keys), self.most.max(keys));
        keys
    }

    #[inline(always)]
    fn is_within(&self, first: i32, last: i32) -> bool {
        let outside = self.least.simd_lt(first) | self.most.simd_gt(last);
        outside.all_false() && (self.bits >> 32).simd_eq(0).all_true()
    }
}
