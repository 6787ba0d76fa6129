//! Making fresh memory cheap to touch. On Linux its page faults can cost more than a kernel.

use std::mem::MaybeUninit;

/// Readies `space`, which is about to be written in full. Its contents do not change.
#[inline]
pub(crate) fn prepare<T>(_space: &mut [MaybeUninit<T>]) {
    #[cfg(all(target_os = "linux", not(miri)))]
    if size_of_val(_space) >= 128 << 10 {
        linux::keep_freed_memory();
        linux::advise_huge_pages(_space);
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod linux {
    use std::mem::MaybeUninit;
    use std::sync::atomic::{AtomicBool, Ordering};

    const HUGE_PAGE: usize = 2 << 20;

    /// One huge page is about ten times cheaper to fault in than the small ones it replaces.
    pub fn advise_huge_pages<T>(space: &mut [MaybeUninit<T>]) {
        let range = space.as_mut_ptr_range();
        let start = range.start.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        let bytes = range.end.addr().saturating_sub(start.addr()) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the pages lie within `space`, and this advice never changes their contents.
            unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }

    /// glibc keeps freed memory up to twice the largest block it has seen freed, and returns the
    /// rest to the system. A call with several outputs passes that, so each batch would fault them
    /// all in again. Freeing one untouched block, once, takes the limit to its 64 MiB ceiling. It
    /// does nothing if the program has set the limit itself.
    pub fn keep_freed_memory() {
        static DONE: AtomicBool = AtomicBool::new(false);
        if cfg!(target_env = "gnu") && !DONE.swap(true, Ordering::Relaxed) {
            // SAFETY: `free` takes whatever `malloc` returns, null included.
            unsafe { libc::free(std::hint::black_box(libc::malloc((32 << 20) - (64 << 10)))) };
        }
    }
}
