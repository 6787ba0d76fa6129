//! Checking indices.

use fearless_simd::dispatch;
use serrate_core::{Ints, with_ints};

use crate::Cpu;
use crate::word::Word;

/// Whether all of `indices` are in `0..end`.
pub(crate) fn all_below(cpu: &Cpu, indices: Ints<'_>, end: usize) -> bool {
    with_ints!(indices, indices => {
        let chunks = indices.chunks(cpu.chunk_len(indices.len(), 2));
        cpu.all(chunks, |chunk| dispatch!(cpu.level, _ => in_range(chunk, end)))
    })
}

/// [`all_below`], on this thread and at the caller's SIMD level.
#[inline(always)]
pub(crate) fn in_range<P: Word>(indices: &[P], end: usize) -> bool {
    let last = P::wrap((end as i64 - 1).min(i64::MAX >> (64 - P::BITS)));
    indices.iter().fold(P::ZERO, |signs, &i| signs | i | last.wrapping_sub(i)) >= P::ZERO
}
