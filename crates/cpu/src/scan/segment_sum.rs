//! Sums of segments.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use fearless_simd::{Simd, dispatch};
use serrate_core::scan::{SUM_CHUNK, SegmentSumCall};
use serrate_core::{Result, with_ints};

use super::adder::Adder;
use crate::bags::explain;
use crate::output::Output;
use crate::parallel::ranges;
use crate::{Cpu, Sink};

pub(super) fn sum_segments<A: Adder>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    adder: &A,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (offsets, segments) = (call.offsets().ints(), call.segments());
    let sorted = with_ints!(offsets, offsets => offsets.is_sorted());
    if !sorted || offsets.get(0) < 0 || offsets.get(segments) as usize > call.offset_limit() {
        return Err(explain(call.check()));
    }
    let mut out = Output::<A::Value>::new(sink, segments)?;

    // Tasks are runs of segments of about equal cost, which a segment adds a few values' worth to.
    let cost = |segment: usize| offsets.get(segment) as usize * call.batch_size() + 16 * segment;
    let share = cpu.chunk_len(cost(segments) - cost(0), size_of::<A::Value>());
    let (mut tasks, mut giants, mut rest, mut first) = (Vec::new(), Vec::new(), &mut out[..], 0);
    while first < segments {
        let (mut low, mut high) = (first, segments);
        while low < high {
            let end = (low + high).div_ceil(2);
            (low, high) =
                if cost(end) - cost(first) <= share { (end, high) } else { (low, end - 1) };
        }
        let count = (low - first).max(1);
        let sums;
        (sums, rest) = rest.split_at_mut(count);
        let giant = call.segment(first).len() > share.max(SUM_CHUNK).saturating_mul(2);
        if giant { &mut giants } else { &mut tasks }.push((first, sums));
        first += count;
    }

    let mut results = cpu.map(tasks, |(first, sums)| {
        (first, dispatch!(cpu.level, simd => sum_each(simd, call, adder, first, sums)))
    });
    for (segment, sum) in giants {
        let total = sum_giant(cpu, adder, call.segment(segment), share);
        results.push((segment, adder.finish(segment, total).map(|total| _ = sum[0].write(total))));
    }
    results.sort_by_key(|&(first, _)| first);
    results.into_iter().try_for_each(|(_, result)| result)?;
    // SAFETY: the tasks and giants cover the segments, and each that succeeded wrote all its sums.
    unsafe { out.finish() };
    Ok(())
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
    let mut end = call.segment(first).start;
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
