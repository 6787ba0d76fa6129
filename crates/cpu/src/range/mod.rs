//! The range kernel.

mod offsets;

use std::mem::MaybeUninit;

use fearless_simd::{Simd, dispatch};
pub(crate) use offsets::{Built, Offsets, ascend, bag_at};
use serrate_core::range::{Bounds, RangeCall, RangeOps};
use serrate_core::{DType, Host, Ints, Result, with_ints};

use crate::bags::{BLOCK, explain};
use crate::output::Output;
use crate::segments::{common_size, count_from, count_up, span};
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
                let valid = ascend(self, starts) && starts.len().checked_sub(1).is_none_or(spans);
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
    // Writing alone is about twice as fast as moving.
    let work = size_of_val(&*out) / 2 + 16 * starts.len();
    let share = size.div_ceil(cpu.tasks(work)).max(1);
    cpu.for_each(out.chunks_mut(share).enumerate(), |(task, out)| {
        let bag = bag_at(starts, task * share);
        let skip = task * share - starts.get(bag) as usize;
        with_ints!(starts.slice(bag..starts.len()),
            starts => dispatch!(cpu.level, simd => count_in_bags(simd, starts, skip, out)));
    });
    // SAFETY: the chunks cover the output, and `count_in_bags` fills its own.
    unsafe { out.finish() };
    Ok(())
}

/// Fills `out` with positions, from `skip` values into the first bag. The last bag has no end.
#[inline(always)]
fn count_in_bags<S: Simd, O: Word, T: Word>(
    simd: S,
    starts: &[O],
    skip: usize,
    out: &mut [MaybeUninit<T>],
) {
    let (origin, room) = (starts[0].size() + skip, out.len());
    let whole = &starts[1..];
    let whole = &whole[..whole.partition_point(|start| start.size() - origin <= room)];
    let (head, mut out) =
        out.split_at_mut(whole.first().map_or(room, |start| start.size() - origin));
    count_from(T::of(skip), head);
    for first in (0..whole.len().saturating_sub(1)).step_by(BLOCK) {
        let block = &whole[first..whole.len().min(first + BLOCK + 1)];
        let size = span(block);
        match common_size(block) {
            Some(length) => repeat_range(length, &mut out[..size]),
            // SAFETY: the starts have been checked.
            None => unsafe { count_up(simd, block, |_| T::ZERO, out) },
        }
        out = &mut out[size..];
    }
    count_from(T::ZERO, out);
}

/// Fills `out` with bags of one `length`, by doubling what has been written.
#[inline(always)]
fn repeat_range<T: Word>(length: usize, out: &mut [MaybeUninit<T>]) {
    if length == 1 {
        return out.fill(MaybeUninit::new(T::ZERO));
    }
    count_from(T::ZERO, &mut out[..length]);
    let (mut done, mut run) = (length, length);
    while done < out.len() {
        let more = run.min(out.len() - done);
        out.copy_within(..more, done);
        done += more;
        // The source stays in the first-level cache.
        run = if done * size_of::<T>() <= 8192 { done } else { run };
    }
}
