//! Sums of segments.

use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use fearless_simd::dispatch;
use serrate_core::scan::{Float, SUM_CHUNK, SUM_LANES, SegmentSumCall};
use serrate_core::{Element, Result, with_ints};

use crate::bags::explain;
use crate::output::Output;
use crate::parallel::ranges;
use crate::word::{Summary, Word};
use crate::{Cpu, Sink};

/// How values of one type are summed.
trait Adder: Sync {
    type Value: Element;
    type Partial: Add<Output = Self::Partial> + Copy + Default + Send;

    /// Sums `chunk`: a range of at most [`SUM_CHUNK`] values.
    fn chunk(&self, chunk: Range<usize>) -> Self::Partial;

    fn finish(&self, segment: usize, sum: Self::Partial) -> Result<Self::Value>;
}

struct Integers<'a, 'call, T>(SegmentSumCall<'call>, &'a [T]);

impl<T: Word> Adder for Integers<'_, '_, T> {
    type Value = T;
    type Partial = i128;

    #[inline(always)]
    fn chunk(&self, chunk: Range<usize>) -> i128 {
        let values = &self.1[chunk];
        Summary::of(values).sum(values)
    }

    #[inline(always)]
    fn finish(&self, segment: usize, sum: i128) -> Result<T> {
        match T::wrap(sum as i64) {
            wrapped if i128::from(wrapped.into()) == sum => Ok(wrapped),
            _ => self.0.check_sum(segment, sum).map(T::wrap),
        }
    }
}

struct Floats<'a, T>(&'a [T]);

impl<T: Float> Adder for Floats<'_, T> {
    type Value = T;
    type Partial = T::Wide;

    #[inline(always)]
    fn chunk(&self, chunk: Range<usize>) -> T::Wide {
        // No lane is ever -0, so adding +0 for the values past the end changes nothing.
        let (rounds, tail) = self.0[chunk.clone()].as_chunks::<SUM_LANES>();
        let mut lanes = [T::Wide::default(); SUM_LANES];
        for round in rounds {
            for (lane, value) in lanes.iter_mut().zip(round) {
                *lane = *lane + value.widen();
            }
        }
        let mut last = [T::default(); SUM_LANES];
        match self.0[chunk.end - tail.len()..].first_chunk::<SUM_LANES>() {
            Some(next) => {
                for (i, (last, &next)) in (0u8..).zip(last.iter_mut().zip(next)) {
                    *last = if i < tail.len() as u8 { next } else { T::default() };
                }
            }
            None => last[..tail.len()].copy_from_slice(tail),
        }
        for (lane, value) in lanes.iter_mut().zip(last) {
            *lane = *lane + value.widen();
        }
        for half in [16, 8, 4, 2, 1] {
            for i in 0..half {
                lanes[i] = lanes[i] + lanes[i + half];
            }
        }
        lanes[0]
    }

    #[inline(always)]
    fn finish(&self, _segment: usize, sum: T::Wide) -> Result<T> {
        Ok(T::narrow(sum))
    }
}

pub(super) fn of_integers<T: Word>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    values: &[T],
    sink: &mut dyn Sink,
) -> Result<()> {
    sum_segments(cpu, call, &Integers(call, values), sink)
}

pub(super) fn of_floats<T: Float>(
    cpu: &Cpu,
    call: SegmentSumCall<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    sum_segments(cpu, call, &Floats(call.values().as_slice::<T>()), sink)
}

fn sum_segments<A: Adder>(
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
        (first, dispatch!(cpu.level, _ => sum_each(call, adder, first, sums)))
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
fn sum_each<A: Adder>(
    call: SegmentSumCall<'_>,
    adder: &A,
    first: usize,
    sums: &mut [MaybeUninit<A::Value>],
) -> Result<()> {
    for (segment, out) in (first..).zip(sums) {
        let (Range { mut start, end }, mut sum) = (call.segment(segment), A::Partial::default());
        while start < end {
            sum = sum + adder.chunk(start..end.min(start + SUM_CHUNK));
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
        dispatch!(cpu.level, _ => for chunk in ranges(part.len(), SUM_CHUNK) {
            sums.push(adder.chunk(first + chunk.start..first + chunk.end));
        });
        sums
    });
    parts.into_iter().flatten().fold(A::Partial::default(), Add::add)
}
