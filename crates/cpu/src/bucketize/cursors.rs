//! Handing out places: each id takes the next one of its bucket.

use fearless_simd::Level;

use super::Bucket;

/// What is done with the places.
pub(super) trait Put: Copy {
    /// Whether `put` has work to do once a call, and so is better given several ids.
    const LIKES_GROUPS: bool = false;

    /// Starts loading what the ids after number `index` will need. That one goes to `place`.
    fn look_ahead(self, index: usize, place: usize);

    /// Takes the `places` of the `N` ids from number `first` on, which are in `buckets`.
    ///
    /// # Safety
    ///
    /// They are as [`advance`] gives them, and the implementation's own conditions hold.
    unsafe fn put<const N: usize>(self, first: usize, buckets: [usize; N], places: [usize; N]);
}

/// Ids per step of a loop, and per look ahead.
const GROUP: usize = 4;

/// Takes the next place of each of `buckets` from its cursor, and gives each index to `put` once.
///
/// # Safety
///
/// Every bucket is below `cursors.len()`, and `put` can take these ids and places.
#[inline(never)]
pub(super) unsafe fn advance<B: Bucket>(
    level: Level,
    buckets: &[B],
    cursors: &mut [usize],
    put: impl Put,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match B::bytes_of(buckets).filter(|_| cursors.len() <= 8) {
            Some(buckets) => with_fast_shifts(
                level,
                #[inline(always)]
                move || in_register(buckets, cursors, put),
            ),
            // A store whose address comes from a cursor holds up the cursor loads after it.
            None => in_groups(0, buckets, true, put, |bucket| {
                let cursor = cursors.get_unchecked_mut(bucket);
                std::mem::replace(cursor, *cursor + 1)
            }),
        }
    }
}

/// x86 shifts by a variable in one instruction only from AVX2's generation on.
#[inline(always)]
fn with_fast_shifts(_level: Level, work: impl FnOnce()) {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(avx2) = _level.as_avx2() {
        return fearless_simd::Simd::vectorize(avx2, work);
    }
    work();
}

/// With few buckets, an id would often wait for the cursor that the one before it stored. So a
/// register counts a byte for each bucket, and the cursors catch up before a byte can overflow.
///
/// # Safety
///
/// As for [`advance`], and there are at most 8 cursors.
#[inline(always)]
unsafe fn in_register<P: Put>(buckets: &[u8], cursors: &mut [usize], put: P) {
    const RUN: usize = 256 - GROUP;
    for (number, run) in buckets.chunks(RUN).enumerate() {
        let mut counts = 0u64;
        // SAFETY: the caller's promise.
        unsafe {
            in_groups(number * RUN, run, P::LIKES_GROUPS, put, |bucket| {
                let taken = counts.wrapping_shr(8 * bucket as u32) as u8;
                counts += 1u64.wrapping_shl(8 * bucket as u32);
                cursors.get_unchecked(bucket) + usize::from(taken)
            });
        }
        for (cursor, taken) in cursors.iter_mut().zip(counts.to_le_bytes()) {
            *cursor += usize::from(taken);
        }
    }
}

/// Puts the ids from number `first` on at the `next` place of their `buckets`. If `together`, a
/// whole group takes its places before any of it is put.
///
/// # Safety
///
/// `put` can take these ids and places.
#[inline(always)]
unsafe fn in_groups<B: Bucket>(
    first: usize,
    buckets: &[B],
    together: bool,
    put: impl Put,
    mut next: impl FnMut(usize) -> usize,
) {
    let (groups, tail) = buckets.as_chunks::<GROUP>();
    for (number, group) in groups.iter().enumerate() {
        let (first, mut buckets, mut places) = (first + number * GROUP, [0; GROUP], [0; GROUP]);
        for i in 0..GROUP {
            buckets[i] = group[i].index();
            places[i] = next(buckets[i]);
            if i == 0 {
                put.look_ahead(first, places[0]);
            }
            if !together {
                // SAFETY: the caller's promise.
                unsafe { put.put(first + i, [buckets[i]], [places[i]]) };
            }
        }
        if together {
            // SAFETY: the caller's promise.
            unsafe { put.put(first, buckets, places) };
        }
    }
    for (i, bucket) in (first + groups.len() * GROUP..).zip(tail) {
        // SAFETY: the caller's promise.
        unsafe { put.put(i, [bucket.index()], [next(bucket.index())]) };
    }
}
