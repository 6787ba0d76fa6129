//! The inverse of a permutation.

use std::hint::{black_box, select_unpredictable};
use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::Result;
use serrate_core::permute::InvertCall;

use crate::bags::explain;
use crate::output::{Output, fill};
use crate::word::Word;
use crate::{Cpu, Sink};

/// Every task reads the whole permutation, and keeps the entries that land in its own share. That
/// costs less than threads trading the cache lines of one array.
pub(super) fn invert<P: Word>(
    cpu: &Cpu,
    call: InvertCall<'_>,
    permute: &[P],
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::<P>::new(sink, permute.len())?;
    let whole = match cpu.tasks(permute.len() * 8) {
        1 => invert_share(cpu, permute, 0, &mut out),
        tasks => {
            let share = permute.len().div_ceil(tasks.min(cpu.parallel.threads()).clamp(1, 16));
            let shares = out.chunks_mut(share).enumerate();
            cpu.all(shares, |(task, out)| invert_share(cpu, permute, task * share, out))
        }
    };
    if !whole {
        return Err(explain(call.check()));
    }
    // SAFETY: the shares cover the output, and each was filled.
    unsafe { out.finish() };
    Ok(())
}

/// Fills `out` with the inverse from entry `first` on, and returns whether it has no hole. An entry
/// that repeats, or is out of range, leaves one.
fn invert_share<P: Word>(
    cpu: &Cpu,
    permute: &[P],
    first: usize,
    out: &mut [MaybeUninit<P>],
) -> bool {
    let inverse = fill(out, !P::ZERO);
    if inverse.len() == permute.len() {
        place_all(permute, inverse);
    } else {
        place_own(permute, first, inverse);
    }
    dispatch!(cpu.level, _ => inverse.iter().fold(P::ZERO, |signs, &i| signs | i) >= P::ZERO)
}

#[inline(never)]
fn place_all<P: Word>(permute: &[P], inverse: &mut [P]) {
    for (i, target) in permute.iter().enumerate() {
        if let Some(entry) = inverse.get_mut(target.size()) {
            *entry = P::of(i);
        }
    }
}

#[inline(never)]
fn place_own<P: Word>(permute: &[P], first: usize, inverse: &mut [P]) {
    let mut elsewhere = P::ZERO;
    // If the compiler knew that nothing reads `elsewhere`, it would branch around the store.
    let (start, len, elsewhere) =
        (inverse.as_mut_ptr(), inverse.len(), black_box(&raw mut elsewhere));
    for (i, target) in permute.iter().enumerate() {
        let index = target.size().wrapping_sub(first);
        let place = select_unpredictable(index < len, start.wrapping_add(index), elsewhere);
        // SAFETY: the place is within this task's share, or a local variable.
        unsafe { place.write(P::of(i)) };
    }
}
