//! Kernels that read and write only indices.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::permute::{ExpandCall, InvertCall};
use serrate_core::{Ints, Result, with_ints};

use crate::bags::explain;
use crate::output::{Disjoint, Output, assume_init, fill};
use crate::word::Word;
use crate::{Cpu, Sink};

/// Whether all of `indices` are in `0..end`.
pub(crate) fn all_below(cpu: &Cpu, indices: Ints<'_>, end: usize) -> bool {
    #[inline(always)]
    fn in_range<P: Word>(indices: &[P], end: usize) -> bool {
        let last = P::wrap((end as i64 - 1).min(i64::MAX >> (64 - P::BITS)));
        let signs = indices.iter().fold(P::ZERO, |signs, &i| signs | i | last.wrapping_sub(i));
        signs >= P::ZERO
    }
    with_ints!(indices, indices => {
        let chunks = indices.chunks(cpu.chunk_len(indices.len(), 2));
        cpu.map(chunks, |chunk| dispatch!(cpu.level, _ => in_range(chunk, end))).iter().all(|&ok| ok)
    })
}

pub(super) fn invert<P: Word>(
    cpu: &Cpu,
    call: InvertCall<'_>,
    permute: &[P],
    sink: &mut dyn Sink,
) -> Result<()> {
    if !all_below(cpu, call.permute().ints(), permute.len()) {
        return Err(explain(call.check()));
    }
    let mut out = Output::<P>::new(sink, permute.len())?;
    // Threads that scatter into one small array spend their time trading its cache lines.
    let chunk = cpu.chunk_len(permute.len(), 1);
    cpu.for_each(out.chunks_mut(chunk), |out| _ = fill(out, !P::ZERO));
    let places = Disjoint::new(&mut out);
    cpu.for_each(permute.chunks(chunk).enumerate(), |(task, targets)| {
        for (i, target) in (task * chunk..).zip(targets) {
            // SAFETY: `place` checks bounds, and every concurrent access is this one. A bad
            // permutation makes tasks meet, which is why the store is a shared one.
            unsafe { P::of(i).store_shared(places.place(target.size())) };
        }
    });
    // SAFETY: the fill above wrote every entry.
    let inverse = unsafe { assume_init(&out) };
    // An entry that repeats leaves a hole.
    if !all_below(cpu, serrate_core::Input::array(inverse).ints(), inverse.len()) {
        return Err(explain(call.check()));
    }
    // SAFETY: as above.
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
    let size = |offsets: &[P], segment: usize| offsets[segment + 1].wrapping_sub(offsets[segment]);
    let valid = input[0] >= P::ZERO
        && output[0] == P::ZERO
        && input.is_sorted()
        && output.is_sorted()
        && all_below(cpu, call.permute().ints(), permute.len())
        && permute.iter().enumerate().all(|(i, from)| size(output, i) == size(input, from.size()));
    if !valid {
        return Err(explain(call.check()));
    }
    call.check_output_size(output[permute.len()].into())?;

    let mut out = Output::<P>::new(sink, call.output_size())?;
    let share = cpu.chunk_len(out.len(), size_of::<P>());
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
    let mut segment = output.partition_point(|start| start.size() <= at) - 1;
    while !out.is_empty() {
        let first = input[permute[segment].size()].wrapping_add(P::of(at - output[segment].size()));
        let len = out.len().min(output[segment + 1].size() - at);
        crate::rows::count_with_slack(out, first, len);
        (out, at, segment) = (&mut out[len..], at + len, segment + 1);
    }
}
