//! Moving rows of bytes whose size is known only at run time.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::output::write_slice;

/// Evaluates `$fixed` with the constant `$N` equal to `$bytes`, if that is a common row size.
macro_rules! with_row_size {
    ($bytes:expr, $N:ident => $fixed:expr, _ => $other:expr $(,)?) => {
        $crate::rows::with_row_size!(@ $bytes, $N, $fixed, $other, 1 2 4 8 16 32)
    };
    (@ $bytes:expr, $N:ident, $fixed:expr, $other:expr, $($size:literal)*) => {
        match $bytes {
            $($size => {
                const $N: usize = $size;
                $fixed
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_row_size;

/// Starts loading the cache line of `slice[index]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch<T>(slice: &[T], index: usize) {
    prefetch_at(slice.as_ptr().wrapping_add(index));
}

/// Starts loading the cache lines of `slice[range]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch_all<T>(slice: &[T], range: Range<usize>) {
    range.step_by(64 / size_of::<T>()).for_each(|index| prefetch(slice, index));
}

/// Starts loading the cache line at any address, on processors where stable Rust can.
#[inline(always)]
pub(crate) fn prefetch_at<T>(_address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, whatever the address, and x86-64 always has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Copies `len` bytes from the start of `source` to the start of `out`.
///
/// A short copy is rounded up to whole `STEP`s where both slices have room, which spares it a
/// call and most of its branches. So callers write `out` from left to right.
#[inline(always)]
pub(crate) fn copy_with_slack<const STEP: usize>(
    out: &mut [MaybeUninit<u8>],
    source: &[u8],
    len: usize,
) {
    const SHORT: usize = 1024;
    if len > SHORT || len + STEP > out.len().min(source.len()) {
        return write_slice(&mut out[..len], &source[..len]);
    }
    let mut done = 0;
    loop {
        // SAFETY: `done <= len`, and both slices have `len + STEP` bytes.
        unsafe {
            let step = source.as_ptr().add(done).cast::<[u8; STEP]>().read();
            out.as_mut_ptr().add(done).cast::<[u8; STEP]>().write(step);
        }
        done += STEP;
        if done >= len {
            break;
        }
        // Keeps the compiler from turning the loop back into a call of `memcpy`.
        done = std::hint::black_box(done);
    }
}
