//! A permutation of segments, as one of their members.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use serrate_core::Result;
use serrate_core::permute::ExpandCall;

use super::in_range;
use crate::bags::{BLOCK, explain};
use crate::output::{Output, assume_init, write_slice};
use crate::parallel::{last_where, ranges};
use crate::range::ascend;
use crate::segments::{common_size, count_from, count_up};
use crate::word::Word;
use crate::{Cpu, Sink};

pub(super) fn expand<P: Word>(
    cpu: &Cpu,
    call: ExpandCall<'_>,
    permute: &[P],
    sink: &mut dyn Sink,
) -> Result<()> {
    let (input, output) =
        (call.input_offsets().as_slice::<P>(), call.output_offsets().as_slice::<P>());
    let valid = output[0] == P::ZERO
        && output[permute.len()].size() == call.output_size()
        && ascend(cpu, call.input_offsets().ints())
        && ascend(cpu, call.output_offsets().ints());
    if !valid {
        return Err(explain(call.check()));
    }
    // Sizes that do not match could ask for any amount of memory.
    let mut out = Output::<P>::new(sink, call.output_size())
        .map_err(|error| call.check().err().unwrap_or(error))?;

    // Tasks take equal shares of the segments and the members together, whatever the skew.
    let job = Job { permute, input, output };
    let (whole, mut rest, mut from) = (job.cost(permute.len()), &mut out[..], (0, 0));
    let tasks = ranges(whole, cpu.chunk_len(whole, size_of::<P>())).map(|share| {
        let to = job.reached_at(share.end);
        let (segment, member) = std::mem::replace(&mut from, to);
        let out = rest.split_off_mut(..to.1 - member).unwrap_or_default();
        (segment..permute.len().min(to.0 + 1), member, out)
    });
    let run = |(segments, at, out)| dispatch!(cpu.level, simd => job.run(simd, segments, at, out));
    if !cpu.all(tasks, run) {
        return Err(explain(call.check()));
    }
    // SAFETY: the tasks cover the output, and each that succeeds fills its own part.
    unsafe { out.finish() };
    Ok(())
}

/// A segment takes about as long as writing this many members.
const SEGMENT_COST: usize = 8;

/// Both lists of offsets ascend.
#[derive(Clone, Copy)]
struct Job<'a, P> {
    permute: &'a [P],
    input: &'a [P],
    output: &'a [P],
}

impl<P: Word> Job<'_, P> {
    /// The work before a segment.
    fn cost(self, segment: usize) -> usize {
        self.output[segment].size() + SEGMENT_COST * segment
    }

    /// The segment and the output position that work of this `cost` gets to.
    fn reached_at(self, cost: usize) -> (usize, usize) {
        let segment = last_where(0, self.permute.len(), |segment| self.cost(segment) <= cost);
        let end = self.output[self.permute.len().min(segment + 1)].size();
        (segment, end.min(cost - SEGMENT_COST * segment))
    }

    /// Fills `out` with the members from position `at` on, which `segments` cover. Returns false if
    /// one of those is out of range, or has another size in the output.
    #[inline(always)]
    fn run<S: Simd>(
        self,
        simd: S,
        segments: Range<usize>,
        at: usize,
        out: &mut [MaybeUninit<P>],
    ) -> bool {
        let mut firsts = [MaybeUninit::uninit(); BLOCK];
        for first in segments.clone().step_by(BLOCK) {
            let block = first..segments.end.min(first + BLOCK);
            let offsets = &self.output[block.start..=block.end];
            let Some(firsts) = self.firsts(&self.permute[block], offsets, &mut firsts) else {
                return false;
            };
            if offsets[0].size() < at || offsets[firsts.len()].size() > at + out.len() {
                clipped(firsts, offsets, at, out);
                continue;
            }
            let out = &mut out[offsets[0].size() - at..];
            if common_size(offsets) == Some(1) {
                write_slice(&mut out[..firsts.len()], firsts);
            } else {
                // SAFETY: the offsets ascend.
                unsafe { count_up(simd, offsets, |i| firsts[i], out) };
            }
        }
        true
    }

    /// The first member of each of `segments`, if they exist and their sizes match `offsets`.
    #[inline(always)]
    fn firsts<'o>(
        self,
        segments: &[P],
        offsets: &[P],
        out: &'o mut [MaybeUninit<P>; BLOCK],
    ) -> Option<&'o [P]> {
        if !in_range(segments, self.permute.len()) {
            return None;
        }
        let mut pairs = [MaybeUninit::<[P; 2]>::uninit(); BLOCK];
        for (pair, segment) in pairs.iter_mut().zip(segments) {
            // SAFETY: the segment is in range, and there is one more offset than segments.
            pair.write(unsafe { self.input.as_ptr().add(segment.size()).cast::<[P; 2]>().read() });
        }
        // SAFETY: these have just been written.
        let pairs = unsafe { assume_init(&pairs[..segments.len()]) };
        let mut wrong = P::ZERO;
        for ((out, &[first, last]), (&start, &end)) in
            out.iter_mut().zip(pairs).zip(offsets.iter().zip(&offsets[1..]))
        {
            wrong |= last.wrapping_sub(*out.write(first)) ^ end.wrapping_sub(start);
        }
        // SAFETY: as above.
        (wrong == P::ZERO).then(|| unsafe { assume_init(&out[..segments.len()]) })
    }
}

/// Writes the members of the segments between `offsets` that lie in `out`, which starts at `at`.
#[inline(always)]
fn clipped<P: Word>(firsts: &[P], offsets: &[P], at: usize, out: &mut [MaybeUninit<P>]) {
    for (first, (start, end)) in firsts.iter().zip(offsets.iter().zip(&offsets[1..])) {
        let (from, to) = (start.size().max(at), end.size().min(at + out.len()));
        if from < to {
            let first = first.wrapping_add(P::of(from - start.size()));
            count_from(first, &mut out[from - at..to - at]);
        }
    }
}
