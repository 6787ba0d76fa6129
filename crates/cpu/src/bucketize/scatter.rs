//! Pass two: moving a tile of ids, and what travels with them, to their places.

use std::mem::MaybeUninit;

use super::route::Bases;
use super::{Bucket, TILE};
use crate::output::{Disjoint, assume_init, fill, write_each, write_slice};
use crate::rows::{count_with_slack, prefetch, with_row_size};
use crate::word::Word;

const GROUP: usize = 8;

/// Hides the cache misses of a scatter: the processor follows too few streams by itself.
///
/// `index` is a constant within a group, so that the tests cost nothing.
#[inline(always)]
fn look_ahead<T, U>(next_tile: &[T], index: usize, out: Disjoint<'_, U>, place: usize) {
    if index.is_multiple_of(GROUP) {
        prefetch(next_tile, TILE + index);
    }
    if index.is_multiple_of(4) {
        out.prefetch_after(place);
    }
}

/// Takes the next place of each of `buckets` from its cursor, and calls `put(index, place)`.
///
/// A store whose address comes from a cursor holds up the cursor loads after it. Taking places a
/// group at a time, before any of the group's stores, is about three times as fast.
///
/// # Safety
///
/// Every bucket is below `cursors.len()`.
#[inline(always)]
unsafe fn advance<B: Bucket>(
    buckets: &[B],
    cursors: &mut [usize],
    mut put: impl FnMut(usize, usize),
) {
    let mut next = |bucket: B| {
        // SAFETY: the caller's promise.
        let cursor = unsafe { cursors.get_unchecked_mut(bucket.index()) };
        std::mem::replace(cursor, *cursor + 1)
    };
    let (groups, tail) = buckets.as_chunks::<GROUP>();
    for (number, group) in groups.iter().enumerate() {
        let mut places = [0; GROUP];
        for i in 0..GROUP {
            places[i] = next(group[i]);
        }
        for (i, place) in places.into_iter().enumerate() {
            put(number * GROUP + i, place);
        }
    }
    for (i, &bucket) in tail.iter().enumerate() {
        put(groups.len() * GROUP + i, next(bucket));
    }
}

/// Fills `out` with the place of each of `buckets`.
///
/// # Safety
///
/// Every bucket is below `cursors.len()`.
#[inline(never)]
pub(super) unsafe fn write_places<I: Word, B: Bucket>(
    buckets: &[B],
    cursors: &mut [usize],
    out: &mut [MaybeUninit<I>],
) {
    assert_eq!(out.len(), buckets.len());
    // SAFETY: the caller's promise; `advance` gives each index of `buckets` once.
    unsafe {
        advance(buckets, cursors, |i, place| _ = out.get_unchecked_mut(i).write(I::of(place)))
    }
}

/// Writes each of `ids`, less its bucket's base, to its place. They were made from the tile
/// `source`. If `RECORD`, it also returns the places.
///
/// # Safety
///
/// Every bucket has a cursor and a base, and the places are this task's own.
#[inline(never)]
pub(super) unsafe fn scatter_ids<'a, I: Word, B: Bucket, const RECORD: bool>(
    source: &[I],
    (ids, bases): (&[I], Bases<'_, I>),
    buckets: &[B],
    cursors: &mut [usize],
    out: Disjoint<'_, I>,
    places: &'a mut [MaybeUninit<usize>; TILE],
) -> &'a [usize] {
    assert!(ids.len() == buckets.len() && ids.len() <= TILE);
    // SAFETY: the caller's promise; `advance` gives each index of `buckets` once, and no other.
    unsafe {
        let bucket = |i: usize| buckets.get_unchecked(i).index();
        let mut put = |i: usize, place: usize, base: I| {
            look_ahead(source, i, out, place);
            out.write(place, ids.get_unchecked(i).wrapping_sub(base));
            if RECORD {
                places.get_unchecked_mut(i).write(place);
            }
        };
        match bases {
            Bases::Zero => advance(buckets, cursors, |i, place| put(i, place, I::ZERO)),
            Bases::Every(span) => advance(buckets, cursors, |i, place| {
                put(i, place, I::of(bucket(i)).wrapping_mul(span));
            }),
            Bases::At(cuts) => advance(buckets, cursors, |i, place| {
                put(i, place, I::wrap(*cuts.get_unchecked(bucket(i)) as i64));
            }),
        }
        assume_init(&places[..if RECORD { ids.len() } else { 0 }])
    }
}

/// Writes each row of `rows` to its place. They are, or were made from, the tile `source`.
///
/// # Safety
///
/// The places are this task's own, and in bounds.
#[inline(never)]
pub(super) unsafe fn scatter_rows(
    source: &[u8],
    rows: &[u8],
    row_bytes: usize,
    places: &[usize],
    out: Disjoint<'_, u8>,
) {
    with_row_size!(row_bytes,
        N => {
            let ((rows, _), out) = (rows.as_chunks::<N>(), out.rows::<N>());
            let ((groups, tail), source) = (rows.as_chunks::<GROUP>(), source.as_chunks::<N>().0);
            for (number, (rows, places)) in groups.iter().zip(places.as_chunks::<GROUP>().0).enumerate() {
                for i in 0..GROUP {
                    look_ahead(source, number * GROUP + i, out, places[i]);
                    // SAFETY: the caller's promise.
                    unsafe { out.write(places[i], rows[i]) };
                }
            }
            for (row, &place) in tail.iter().zip(&places[groups.len() * GROUP..]) {
                // SAFETY: the caller's promise.
                unsafe { out.write(place, *row) };
            }
        },
        _ => for (row, &place) in rows.chunks_exact(row_bytes.max(1)).zip(places) {
            // SAFETY: the caller's promise.
            write_slice(unsafe { out.slice(place * row_bytes..(place + 1) * row_bytes) }, row);
        },
    );
}

/// Walks the bags, for the position of each id in its own.
#[derive(Clone, Copy)]
pub(super) struct Positions {
    pub bag: usize,
    pub position: usize,
}

impl Positions {
    /// The positions of the next `count` ids.
    #[inline(always)]
    pub fn next<'a, L: Word, I: Word>(
        &mut self,
        lengths: &[L],
        count: usize,
        out: &'a mut [MaybeUninit<I>; TILE],
    ) -> &'a [I] {
        const STEP: usize = 16;
        let carried = (lengths[self.bag].size() - self.position).min(count);
        let (mut bag, mut done, mut position) = (self.bag, carried, self.position + carried);
        // Where each id's bag starts in the tile. One store covers a short bag, and overshoots.
        let mut starts = [MaybeUninit::uninit(); TILE + STEP];
        while done < count {
            bag += 1;
            position = lengths[bag].size().min(count - done);
            fill(&mut starts[done..][..STEP], done as u16);
            if position > STEP {
                fill(&mut starts[done..][..position], done as u16);
            }
            done += position;
        }
        count_with_slack(out, I::of(self.position), carried);
        *self = Self { bag, position };
        // SAFETY: the loop wrote the starts after the carried ids, and so the positions are whole.
        unsafe {
            let later = (carried as u16..count as u16).zip(assume_init(&starts[carried..count]));
            write_each(&mut out[carried..], later, |(i, start)| I::of((i - start).into()));
            assume_init(&out[..count])
        }
    }
}
