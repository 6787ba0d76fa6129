//! Sums of segments.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use fearless_simd::{Simd, dispatch};
use serrate_core::scan::{SUM_CHUNK, SUM_LANES, SegmentSumCall};
use serrate_core::{Result, with_ints};

use super::adder::Adder;
use crate::bags::{BLOCK, explain};
use crate::output::{Output, assume_init, fill, write_each};
use crate::parallel::{last_where, ranges};
use crate::range::ascend;
use crate::segments::{are_sparse, common_size, list_longer, span};
use crate::word::Word;
use crate::{Cpu, Sink};

pub(super) fn sum_segments<A: Adder>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    adder: &A,
    sink: &mut dyn Sink,
) -> Result<()> {
    let offsets = call.offsets().ints();
    let last = offsets.len().checked_sub(1).map_or(0, |last| offsets.get(last) as usize);
    if !ascend(cpu, offsets) || last > call.offset_limit() {
        return Err(explain(call.check()));
    }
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
        let fits = |end| cost(call, end) - cost(call, first) <= share;
        let end = last_where(first + 1, call.segments(), fits);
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
    let mut bounds = [MaybeUninit::uninit(); BLOCK + 1];
    for (first, sums) in (first..).step_by(BLOCK).zip(sums.chunks_mut(BLOCK)) {
        let bounds = bounds_of(cpu, call, first..first + sums.len() + 1, &mut bounds);
        let mut left = [MaybeUninit::uninit(); BLOCK];
        let left = sum_short(cpu, adder, call.values().len(), bounds, sums, &mut left);
        dispatch!(cpu.level, simd => sum_each(simd, adder, first, bounds, left, sums))?;
    }
    Ok(())
}

/// Where the values of each of `segments` start.
#[inline(never)]
fn bounds_of<'o>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    segments: Range<usize>,
    out: &'o mut [MaybeUninit<i64>],
) -> &'o [i64] {
    let size = call.batch_size();
    with_ints!(call.offsets().ints().slice(segments), offsets => dispatch!(cpu.level, _ => {
        write_each(out, offsets.iter(), |offset| (offset.size() * size) as i64)
    }))
}

/// Sums the short segments between `bounds`, if a block of them can be summed faster than one by
/// one. Returns the segments that are left, in order.
fn sum_short<'o, A: Adder>(
    cpu: &Cpu,
    adder: &A,
    values: usize,
    bounds: &[i64],
    sums: &mut [MaybeUninit<A::Value>],
    left: &'o mut [MaybeUninit<u8>; BLOCK],
) -> &'o [u8] {
    if are_sparse(bounds) {
        fill(sums, bytemuck::Zeroable::zeroed());
        return list(cpu, bounds, 0, sums.len()..sums.len(), left);
    }
    if span(bounds) == sums.len() && dispatch!(cpu.level, _ => common_size(bounds)).is_some() {
        dispatch!(cpu.level, _ => adder.singles(bounds[0].size()..bounds[sums.len()].size(), sums));
        return &[];
    }
    let mut done = 0;
    if span(bounds) <= SUM_LANES * sums.len() {
        let roomy =
            bounds[..sums.len()].partition_point(|start| start.size() + SUM_LANES <= values);
        if dispatch!(cpu.level, simd => adder.first_rounds(simd, &bounds[..=roomy], sums)) {
            done = roomy;
        }
    }
    list(cpu, &bounds[..=done], SUM_LANES, done..sums.len(), left)
}

/// The segments between `bounds` that have more than `size` values, and then `others`.
#[inline(never)]
fn list<'o>(
    cpu: &Cpu,
    bounds: &[i64],
    size: usize,
    others: Range<usize>,
    out: &'o mut [MaybeUninit<u8>; BLOCK],
) -> &'o [u8] {
    let number = |segment| segment as u8;
    let mut count = dispatch!(cpu.level, simd => list_longer(simd, bounds, size, number, out));
    count += write_each(&mut out[count..], others, number).len();
    // SAFETY: these have just been written.
    unsafe { assume_init(&out[..count]) }
}

/// Sums `segments` of those between `bounds`, which are numbered from `first`.
#[inline(always)]
fn sum_each<S: Simd, A: Adder>(
    simd: S,
    adder: &A,
    first: usize,
    bounds: &[i64],
    segments: &[u8],
    sums: &mut [MaybeUninit<A::Value>],
) -> Result<()> {
    for i in segments.iter().map(|&i| usize::from(i)) {
        let (mut start, end, mut sum) =
            (bounds[i].size(), bounds[i + 1].size(), A::Partial::default());
        while start < end {
            sum = sum + adder.chunk(simd, start..end.min(start + SUM_CHUNK));
            start += SUM_CHUNK;
        }
        sums[i].write(adder.finish(first + i, sum)?);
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
