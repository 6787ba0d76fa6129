//! The range kernel.

mod offsets;

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
pub(crate) use offsets::{Built, Offsets, bag_at};
use serrate_core::range::{Bounds, RangeCall, RangeOps};
use serrate_core::{DType, Host, Ints, Result, with_ints};

use crate::bags::explain;
use crate::output::Output;
use crate::word::Word;
use crate::{Cpu, Sink};

impl RangeOps for Cpu {
    fn run_range(&self, call: RangeCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let invalid = || explain(call.check().map(drop));
        let built;
        let (starts, size) = match call {
            RangeCall::Offsets { starts, size, .. } => {
                let starts = starts.ints();
                let spans = |last| starts.get(0) == 0 && starts.get(last) as usize <= size;
                let valid =
                    offsets::ascend(self, starts) && starts.len().checked_sub(1).is_none_or(spans);
                valid.then_some((starts, size)).ok_or_else(invalid)?
            }
            RangeCall::Lengths { lengths, total, .. } => {
                built = Offsets::new(self, Bounds::Lengths(lengths))?.ok_or_else(invalid)?;
                (built.ints(), RangeCall::<Host>::check_total(built.end() as i128, total)?)
            }
        };
        match call.input().dtype() {
            DType::I32 => write_ranges::<i32>(self, starts, size, out),
            _ => write_ranges::<i64>(self, starts, size, out),
        }
    }
}

fn write_ranges<T: Word>(
    cpu: &Cpu,
    starts: Ints<'_>,
    size: usize,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::<T>::new(sink, size)?;
    let share = size.div_ceil(cpu.tasks(size_of_val(&*out) + 16 * starts.len())).max(1);
    cpu.for_each(out.chunks_mut(share).enumerate(), |(task, out)| {
        let (bag, mean) = (bag_at(starts, task * share), size / starts.len());
        let skip = task * share - starts.get(bag) as usize;
        with_ints!(starts.slice(bag..starts.len()), starts => dispatch!(cpu.level, _ => match mean {
            0..=1 => count_in_bags::<_, T, 4>(starts, skip, out),
            2..=3 => count_in_bags::<_, T, 8>(starts, skip, out),
            _ => count_in_bags::<_, T, 32>(starts, skip, out),
        }));
    });
    // SAFETY: the chunks cover the output, and `count_in_bags` fills its own.
    unsafe { out.finish() };
    Ok(())
}

/// Fills `out` with positions, from `skip` values into the first bag. The last bag has no end.
///
/// A bag of up to `STEP` values is one store with no branch; the next overwrites the excess.
#[inline(always)]
fn count_in_bags<O: Word, T: Word, const STEP: usize>(
    starts: &[O],
    skip: usize,
    out: &mut [MaybeUninit<T>],
) {
    let (origin, room) = (starts[0].size() + skip, out.len());
    let place = |start: &O| start.size().wrapping_sub(origin).min(room);
    let mut at = starts.get(1).map_or(room, place);
    count_from(skip, &mut out[..at]);
    let steps: [_; STEP] = std::array::from_fn(|i| MaybeUninit::new(T::of(i)));
    for end in starts.iter().skip(2).map(place) {
        if let Some(step) = out[at..].first_chunk_mut::<STEP>() {
            *step = steps;
            if end > at + STEP {
                count_from(STEP, &mut out[at + STEP..end]);
            }
        } else if at < room {
            count_from(0, &mut out[at..end]);
        } else {
            return;
        }
        at = end;
    }
    count_from(0, &mut out[at..]);
}

#[inline(always)]
fn count_from<T: Word>(first: usize, out: &mut [MaybeUninit<T>]) {
    let mut next = T::of(first);
    for out in out {
        out.write(next);
        next = next.wrapping_add(T::of(1));
    }
}
