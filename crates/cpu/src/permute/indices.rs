//! Kernels that read and write only indices.

use std::hint::{black_box, select_unpredictable};
use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::permute::{ExpandCall, InvertCall};
use serrate_core::{Ints, Result, with_ints};

use crate::bags::explain;
use crate::output::{Output, fill};
use crate::parallel::ranges;
use crate::range::ascend;
use crate::rows::count_with_slack;
use crate::word::{Summary, Word};
use crate::{Cpu, Sink};

/// Whether all of `indices` are in `0..end`.
pub(crate) fn all_below(cpu: &Cpu, indices: Ints<'_>, end: usize) -> bool {
    with_ints!(indices, indices => {
        let chunks = indices.chunks(cpu.chunk_len(indices.len(), 2));
        cpu.map(chunks, |chunk| dispatch!(cpu.level, _ => in_range(chunk, end))).iter().all(|&ok| ok)
    })
}

/// [`all_below`], on this thread and at the caller's SIMD level.
#[inline(always)]
pub(crate) fn in_range<P: Word>(indices: &[P], end: usize) -> bool {
    let last = P::wrap((end as i64 - 1).min(i64::MAX >> (64 - P::BITS)));
    indices.iter().fold(P::ZERO, |signs, &i| signs | i | last.wrapping_sub(i)) >= P::ZERO
}

/// Every task reads the whole permutation, and keeps the entries that land in its own share. That
/// costs less than threads trading the cache lines of one array.
pub(super) fn invert<P: Word>(
    cpu: &Cpu,
    call: InvertCall<'_>,
    permute: &[P],
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::<P>::new(sink, permute.len())?;
    let tasks = cpu.tasks(permute.len() * 16).min(cpu.parallel.threads()).clamp(1, 16);
    let share = permute.len().div_ceil(tasks).max(1);
    let whole = cpu.map(out.chunks_mut(share).enumerate(), |(task, out)| {
        let (inverse, mut elsewhere) = (fill(out, !P::ZERO), P::ZERO);
        // If the compiler knew that nothing reads `elsewhere`, it would branch around the store.
        let (start, len, elsewhere) =
            (inverse.as_mut_ptr(), inverse.len(), black_box(&raw mut elsewhere));
        for (i, &target) in permute.iter().enumerate() {
            let index = (Into::<i64>::into(target) as usize).wrapping_sub(task * share);
            let place = select_unpredictable(index < len, start.wrapping_add(index), elsewhere);
            // SAFETY: the place is within this task's share, or a local variable.
            unsafe { place.write(P::of(i)) };
        }
        // An entry that repeats, or is out of range, leaves a hole.
        dispatch!(cpu.level, _ => Summary::of(inverse).any >= P::ZERO)
    });
    if whole.contains(&false) {
        return Err(explain(call.check()));
    }
    // SAFETY: the shares cover the output, and each was filled.
    unsafe { out.finish() };
    Ok(())
}

pub(super) fn expand<P: Word>(
    cpu: &Cpu,
    call: ExpandCall<'_>,
    permute: &[P],
    sink: &mut dyn Sink,
) -> Result<()> {
    let (input, output) =
        (call.input_offsets().as_slice::<P>(), call.output_offsets().as_slice::<P>());
    let sizes_match = |segments: Range<usize>| {
        let outputs = output[segments.start..].iter().zip(&output[segments.start + 1..]);
        let wrong =
            permute[segments].iter().zip(outputs).fold(P::ZERO, |wrong, (from, (&start, &end))| {
                let size = input[from.size() + 1].wrapping_sub(input[from.size()]);
                // Sizes are not negative, so an end that has overflowed is.
                wrong | (start.wrapping_add(size) ^ end) | P::of((end < P::ZERO).into())
            });
        wrong == P::ZERO
    };
    let shares = ranges(permute.len(), cpu.chunk_len(permute.len(), 16));
    let valid = output[0] == P::ZERO
        && ascend(cpu, call.input_offsets().ints())
        && all_below(cpu, call.permute().ints(), permute.len())
        && !cpu.map(shares, sizes_match).contains(&false);
    if !valid {
        return Err(explain(call.check()));
    }
    call.check_output_size(output[permute.len()].into())?;

    let mut out = Output::<P>::new(sink, call.output_size())?;
    let share = out.len().div_ceil(cpu.tasks(size_of_val(&*out) + 8 * permute.len())).max(1);
    cpu.for_each(out.chunks_mut(share).enumerate(), |(task, out)| {
        dispatch!(cpu.level, _ => list_members(permute, input, output, task * share, out));
    });
    // SAFETY: the chunks cover the output, and `list_members` returns only once its own is full.
    unsafe { out.finish() };
    Ok(())
}

/// Fills `out` with the members from output position `at` on.
#[inline(always)]
fn list_members<P: Word>(
    permute: &[P],
    input: &[P],
    output: &[P],
    mut at: usize,
    mut out: &mut [MaybeUninit<P>],
) {
    let segment = output.partition_point(|start| start.size() <= at) - 1;
    let mut skip = at - output[segment].size();
    for (from, end) in permute[segment..].iter().zip(&output[segment + 1..]) {
        if end.size() > at {
            let len = out.len().min(end.size() - at);
            count_with_slack(out, input[from.size()].wrapping_add(P::of(skip)), len);
            (out, at, skip) = (&mut out[len..], at + len, 0);
            if out.is_empty() {
                return;
            }
        }
    }
    unreachable!("the last offset is the output's size");
}
