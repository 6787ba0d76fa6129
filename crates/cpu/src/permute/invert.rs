//! The inverse of a permutation.

use std::hint::{black_box, select_unpredictable};
use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::Result;
use serrate_core::permute::InvertCall;

use crate::bags::explain;
use crate::output::{Output, fill};
use crate::rows::prefetch_at;
use crate::word::Word;
use crate::{Cpu, Sink};

/// How many entries ahead a target is prefetched.
const AHEAD: usize = 32;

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
    let (start, cached) = (inverse.as_ptr(), size_of_val(inverse) <= 32 << 10);
    let mut place = |i: usize, target: P| {
        if let Some(entry) = inverse.get_mut(target.size()) {
            *entry = P::of(i);
        }
    };
    let early = if cached { 0 } else { permute.len().saturating_sub(AHEAD) };
    for (i, (&target, later)) in
        permute[..early].iter().zip(&permute[AHEAD.min(early)..]).enumerate()
    {
        prefetch_at(start.wrapping_add(later.size()));
        place(i, target);
    }
    let (groups, tail) = permute[early..].as_chunks::<4>();
    for (group, targets) in groups.iter().enumerate() {
        (0..4).for_each(|i| place(early + 4 * group + i, targets[i]));
    }
    (early + 4 * groups.len()..).zip(tail).for_each(|(i, &target)| place(i, target));
}

#[inline(never)]
fn place_own<P: Word>(permute: &[P], first: usize, inverse: &mut [P]) {
    let mut elsewhere = P::ZERO;
    // If the compiler knew that nothing reads `elsewhere`, it would branch around the store.
    let (start, len, elsewhere) =
        (inverse.as_mut_ptr(), inverse.len(), black_box(&raw mut elsewhere));
    let place = |target: P| {
        let index = target.size().wrapping_sub(first);
        select_unpredictable(index < len, start.wrapping_add(index), elsewhere)
    };
    for (i, &target) in permute.iter().enumerate() {
        if let Some(&later) = permute.get(i + AHEAD) {
            prefetch_at(place(later));
        }
        // SAFETY: the place is within this task's share, or a local variable.
        unsafe { place(target).write(P::of(i)) };
    }
}
