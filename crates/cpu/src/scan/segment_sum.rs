//! Sums of segments.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use fearless_simd::{Simd, dispatch};
use serrate_core::Result;
use serrate_core::scan::{SUM_CHUNK, SegmentSumCall};

use super::adder::Adder;
use crate::output::Output;
use crate::parallel::ranges;
use crate::{Cpu, Sink};

pub(super) fn sum_segments<A: Adder>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    adder: &A,
    sink: &mut dyn Sink,
) -> Result<()> {
    call.check()?;
    let mut out = Output::<A::Value>::new(sink, call.segments())?;
    let whole = cost(call, call.segments()) - cost(call, 0);
    match cpu.chunk_len(whole, size_of::<A::Value>()) {
        share if share < whole => sum_in_shares(cpu, call, adder, share, &mut out),
        _ => sum_run(cpu, call, adder, 0, &mut out),
    }?;
    // SAFETY: the runs and giants cover the segments, and each that succeeded wrote all its sums.
    unsafe { out.finish() };
    Ok(())
}

/// The work before a segment, in values. Each segment adds its own overhead.
fn cost(call: SegmentSumCall<'_>, segment: usize) -> usize {
    call.offsets().ints().get(segment) as usize * call.batch_size() + 64 * segment
}

/// Sums runs of segments that cost about `share` in parallel, and then each giant segment.
fn sum_in_shares<A: Adder>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    adder: &A,
    share: usize,
    mut out: &mut [MaybeUninit<A::Value>],
) -> Result<()> {
    let (mut runs, mut giants, mut first) = (Vec::new(), Vec::new(), 0);
    while first < call.segments() {
        let (mut end, mut most) = (first + 1, call.segments());
        while end < most {
            let middle = (end + most).div_ceil(2);
            let fits = cost(call, middle) - cost(call, first) <= share;
            (end, most) = if fits { (middle, most) } else { (end, middle - 1) };
        }
        let sums;
        (sums, out) = out.split_at_mut(end - first);
        let giant = call.segment(first).len() > share.max(SUM_CHUNK).saturating_mul(2);
        if giant { &mut giants } else { &mut runs }.push((first, sums));
        first = end;
    }

    let mut results =
        cpu.map(runs, |(first, sums)| (first, sum_run(cpu, call, adder, first, sums)));
    for (segment, sum) in giants {
        let total = sum_giant(cpu, adder, call.segment(segment), share);
        results.push((segment, adder.finish(segment, total).map(|total| _ = sum[0].write(total))));
    }
    results.sort_by_key(|&(first, _)| first);
    results.into_iter().try_for_each(|(_, result)| result)
}

/// Sums the segments from `first` on.
#[inline(never)]
fn sum_run<A: Adder>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    adder: &A,
    first: usize,
    sums: &mut [MaybeUninit<A::Value>],
) -> Result<()> {
    dispatch!(cpu.level, simd => sum_each(simd, call, adder, first, sums))
}

#[inline(always)]
fn sum_each<S: Simd, A: Adder>(
    simd: S,
    call: SegmentSumCall<'_>,
    adder: &A,
    first: usize,
    sums: &mut [MaybeUninit<A::Value>],
) -> Result<()> {
    let offsets = call.offsets().ints();
    let mut end = offsets.get(first) as usize * call.batch_size();
    for (segment, out) in (first..).zip(sums) {
        let (mut start, mut sum) = (end, A::Partial::default());
        end = offsets.get(segment + 1) as usize * call.batch_size();
        while start < end {
            sum = sum + adder.chunk(simd, start..end.min(start + SUM_CHUNK));
            start += SUM_CHUNK;
        }
        out.write(adder.finish(segment, sum)?);
    }
    Ok(())
}

/// Sums the chunks of one segment in parallel, and then their sums in order.
fn sum_giant<A: Adder>(cpu: &Cpu, adder: &A, segment: Range<usize>, share: usize) -> A::Partial {
    let parts = cpu.map(ranges(segment.len(), share.next_multiple_of(SUM_CHUNK)), |part| {
        let (first, mut sums) = (segment.start + part.start, Vec::new());
        dispatch!(cpu.level, simd => for chunk in ranges(part.len(), SUM_CHUNK) {
            sums.push(adder.chunk(simd, first + chunk.start..first + chunk.end));
        });
        sums
    });
    parts.into_iter().flatten().fold(A::Partial::default(), Add::add)
}
