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

/// Maps the pages of `space` in parallel, if it is large and has not been used before.
#[inline]
pub(crate) fn populate<T>(_cpu: &crate::Cpu, _space: &mut [MaybeUninit<T>]) {
    #[cfg(all(target_os = "linux", not(miri)))]
    if size_of_val(_space) >= linux::HUGE_PAGE {
        linux::populate(_cpu, _space);
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod linux {
    use std::mem::MaybeUninit;
    use std::sync::atomic::{AtomicBool, Ordering};

    pub const HUGE_PAGE: usize = 2 << 20;

    /// A multiple of every page size in use.
    const PAGE: usize = 64 << 10;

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

    pub fn populate<T>(cpu: &crate::Cpu, space: &mut [MaybeUninit<T>]) {
        let range = space.as_mut_ptr_range();
        let start = range.start.expose_provenance().next_multiple_of(PAGE);
        let (end, mut resident) = (range.end.addr() / PAGE * PAGE, 0u8);
        // SAFETY: the byte asked about lies within `space`, and takes one byte of answer.
        unsafe { libc::mincore((end - PAGE) as *mut _, 1, &raw mut resident) };
        if resident & 1 == 0 {
            cpu.for_each(start / HUGE_PAGE..end.div_ceil(HUGE_PAGE), |page| {
                let (from, to) = (start.max(page * HUGE_PAGE), end.min((page + 1) * HUGE_PAGE));
                // SAFETY: the pages lie within `space`, and mapping them changes no contents. An
                // older kernel refuses the advice, and the pages fault in later.
                unsafe { libc::madvise(from as *mut _, to - from, libc::MADV_POPULATE_WRITE) };
            });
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
