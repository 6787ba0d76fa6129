//! Pass two: moving a tile of ids, and what travels with them, to their places.
//!
//! Stores to different cache lines are what bounds it, so one loop moves everything that it can,
//! and stores a place only if that is an output.

use std::mem::MaybeUninit;

use fearless_simd::Level;

use super::cursors::{Put, advance};
use super::route::Renumber;
use super::{Bucket, TILE};
use crate::output::{Disjoint, write_slice};
use crate::rows::prefetch;
use crate::word::Word;

/// A tile's values, and the array that they go to.
#[derive(Clone, Copy)]
pub(super) struct Stream<'a, T> {
    pub values: &'a [T],
    pub out: Disjoint<'a, T>,
}

impl<T: Copy> Put for Stream<'_, T> {
    /// The processor follows too few streams by itself.
    #[inline(always)]
    fn look_ahead(self, index: usize, place: usize) {
        prefetch(self.values, index + TILE);
        self.out.prefetch_after(place);
    }

    /// Every id has a value, and the places are in bounds and this task's own.
    #[inline(always)]
    unsafe fn put<const N: usize>(self, first: usize, _: [usize; N], places: [usize; N]) {
        for (i, place) in places.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.out.write(place, *self.values.get_unchecked(first + i)) };
        }
    }
}

/// Ids, which go out as `renumber(id, bucket)`.
#[derive(Clone, Copy)]
struct Ids<'a, I, F> {
    stream: Stream<'a, I>,
    renumber: F,
}

impl<I: Word, F: Fn(I, usize) -> I + Copy> Put for Ids<'_, I, F> {
    #[inline(always)]
    fn look_ahead(self, index: usize, place: usize) {
        self.stream.look_ahead(index, place);
    }

    /// As for a [`Stream`].
    #[inline(always)]
    unsafe fn put<const N: usize>(self, first: usize, buckets: [usize; N], places: [usize; N]) {
        for i in 0..N {
            // SAFETY: the caller's promise.
            unsafe {
                let id = *self.stream.values.get_unchecked(first + i);
                self.stream.out.write(places[i], (self.renumber)(id, buckets[i]));
            }
        }
    }
}

/// Writes down each id's place.
#[derive(Clone, Copy)]
pub(super) struct Places<'a, P>(pub Disjoint<'a, P>);

impl<P: Word> Put for Places<'_, P> {
    #[inline(always)]
    fn look_ahead(self, index: usize, _: usize) {
        self.0.prefetch(index + TILE / 8);
    }

    /// There is room for every id.
    #[inline(always)]
    unsafe fn put<const N: usize>(self, first: usize, _: [usize; N], places: [usize; N]) {
        for (i, place) in places.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.0.write(first + i, P::of(place)) };
        }
    }
}

/// What travels with a tile's ids.
#[derive(Clone, Copy)]
pub(super) struct Extras<'a, I> {
    /// Weights of the usual size.
    pub weights: Option<Stream<'a, [u8; 4]>>,
    pub positions: Option<Stream<'a, I>>,
    pub order: Option<Places<'a, I>>,
    /// For [`scatter_rows`].
    pub places: Option<Places<'a, i64>>,
}

impl<I: Word> Put for &Extras<'_, I> {
    const LIKES_GROUPS: bool = true;

    /// Left to `put`, which tests for each extra anyway.
    #[inline(always)]
    fn look_ahead(self, _: usize, _: usize) {}

    /// The conditions of each extra hold.
    #[inline(always)]
    unsafe fn put<const N: usize>(self, first: usize, buckets: [usize; N], places: [usize; N]) {
        macro_rules! put_each {
            ($($extra:ident)*) => {$(
                if let Some(extra) = self.$extra {
                    extra.look_ahead(first, places[0]);
                    // SAFETY: the caller's promise.
                    unsafe { extra.put(first, buckets, places) };
                }
            )*};
        }
        put_each!(weights positions order places);
    }
}

impl<A: Put, B: Put> Put for (A, B) {
    const LIKES_GROUPS: bool = A::LIKES_GROUPS || B::LIKES_GROUPS;

    #[inline(always)]
    fn look_ahead(self, index: usize, place: usize) {
        self.0.look_ahead(index, place);
        self.1.look_ahead(index, place);
    }

    /// The conditions of both hold.
    #[inline(always)]
    unsafe fn put<const N: usize>(self, first: usize, buckets: [usize; N], places: [usize; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.put(first, buckets, places);
            self.1.put(first, buckets, places);
        }
    }
}

/// Fills `out` with the place of each of `buckets`.
///
/// # Safety
///
/// Every bucket is below `cursors.len()`.
pub(super) unsafe fn write_places<I: Word, B: Bucket>(
    level: Level,
    buckets: &[B],
    cursors: &mut [usize],
    out: &mut [MaybeUninit<I>],
) {
    assert_eq!(out.len(), buckets.len());
    // SAFETY: the caller's promise, and the assertion.
    unsafe { advance(level, buckets, cursors, Places(Disjoint::new(out))) }
}

/// Writes each id of `stream`, renumbered by `rule`, to its place; and so its `extras`.
///
/// # Safety
///
/// Every bucket has a cursor and any cut, and every id its values and room for its place. The
/// places are in bounds, and this task's own.
pub(super) unsafe fn scatter<I: Word, B: Bucket>(
    level: Level,
    (stream, rule): (Stream<'_, I>, Renumber<'_, I>),
    extras: &Extras<'_, I>,
    buckets: &[B],
    cursors: &mut [usize],
) {
    // SAFETY: the caller's promise.
    unsafe {
        match rule {
            Renumber::LessMultiple(span) => {
                let renumber =
                    move |id: I, bucket| id.wrapping_sub(I::of(bucket).wrapping_mul(span));
                scatter_all(level, Ids { stream, renumber }, extras, buckets, cursors);
            }
            Renumber::LessCut(cuts) => {
                let cut = move |bucket: usize| I::wrap(*cuts.get_unchecked(bucket) as i64);
                let renumber = move |id: I, bucket| id.wrapping_sub(cut(bucket));
                scatter_all(level, Ids { stream, renumber }, extras, buckets, cursors);
            }
            Renumber::Quotient { shift, inverse } => {
                let renumber = move |id: I, bucket| {
                    id.wrapping_sub(I::of(bucket)).shift_down(shift).wrapping_mul(inverse)
                };
                scatter_all(level, Ids { stream, renumber }, extras, buckets, cursors);
            }
        }
    }
}

/// The usual sets of extras have loops of their own, which test for none.
///
/// # Safety
///
/// As for [`scatter`].
unsafe fn scatter_all<I: Word, B: Bucket>(
    level: Level,
    ids: impl Put,
    extras: &Extras<'_, I>,
    buckets: &[B],
    cursors: &mut [usize],
) {
    // SAFETY: the caller's promise.
    unsafe {
        match (extras.weights, extras.order, extras.positions.is_some() || extras.places.is_some())
        {
            (None, None, false) => advance(level, buckets, cursors, ids),
            (Some(weights), None, false) => advance(level, buckets, cursors, (ids, weights)),
            (None, Some(order), false) => advance(level, buckets, cursors, (ids, order)),
            _ => advance(level, buckets, cursors, (ids, extras)),
        }
    }
}

/// Writes each row of `rows` to its place.
///
/// # Safety
///
/// The places are this task's own.
#[inline(never)]
pub(super) unsafe fn scatter_rows(
    rows: &[u8],
    row_bytes: usize,
    places: &[i64],
    out: Disjoint<'_, u8>,
) {
    // Two copies of a fixed size, which may overlap, cover any row of up to twice that size.
    #[inline(always)]
    unsafe fn in_halves<const N: usize>(
        rows: &[u8],
        size: usize,
        places: &[i64],
        out: Disjoint<'_, u8>,
    ) {
        for (row, place) in rows.chunks_exact(size).zip(places) {
            prefetch(row, 1024);
            out.prefetch_after(place.size() * size);
            // SAFETY: the caller's promise.
            let out = unsafe { out.slice(place.size() * size..(place.size() + 1) * size) };
            write_slice(&mut out[..N], &row[..N]);
            if size > N {
                write_slice(&mut out[size - N..], &row[size - N..][..N]);
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match row_bytes {
            0 => {}
            1 => in_halves::<1>(rows, 1, places, out),
            2..4 => in_halves::<2>(rows, row_bytes, places, out),
            4..8 => in_halves::<4>(rows, row_bytes, places, out),
            8..16 => in_halves::<8>(rows, row_bytes, places, out),
            16..32 => in_halves::<16>(rows, row_bytes, places, out),
            32..=64 => in_halves::<32>(rows, row_bytes, places, out),
            _ => {
                for (row, place) in rows.chunks_exact(row_bytes).zip(places) {
                    write_slice(
                        out.slice(place.size() * row_bytes..(place.size() + 1) * row_bytes),
                        row,
                    );
                }
            }
        }
    }
}
