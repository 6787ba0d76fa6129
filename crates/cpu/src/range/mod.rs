//! The range kernel.

mod offsets;

use std::mem::MaybeUninit;

use fearless_simd::{Simd, SimdBase, dispatch};
pub(crate) use offsets::{Built, Offsets, ascend, bag_at};
use serrate_core::range::{Bounds, RangeCall, RangeOps};
use serrate_core::{DType, Host, Ints, Result, with_ints};

use crate::bags::{BLOCK, explain};
use crate::output::{Output, write_slice};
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
    let work = size_of_val(&*out).saturating_mul(2) + 16 * starts.len();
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
    count_from(skip, head);
    for first in (0..whole.len().saturating_sub(1)).step_by(BLOCK) {
        let block = &whole[first..whole.len().min(first + BLOCK + 1)];
        let (bags, size) = (block.len() - 1, block[block.len() - 1].size() - block[0].size());
        let length = block[1].wrapping_sub(block[0]);
        let differences = || {
            let pairs = block.iter().zip(&block[1..]);
            pairs.fold(O::ZERO, |any, (&start, &end)| any | (end.wrapping_sub(start) ^ length))
        };
        if length.size().wrapping_mul(bags) == size && differences() == O::ZERO {
            repeat_range(length.size(), &mut out[..size]);
        } else if size * size_of::<T>() <= 16 * bags {
            count_in_steps::<S, O, T, 1>(simd, block, out);
        } else {
            count_in_steps::<S, O, T, 4>(simd, block, out);
        }
        out = &mut out[size..];
    }
    count_from(0, out);
}

/// Fills `out` with bags of one `length`, by doubling what has been written.
#[inline(always)]
fn repeat_range<T: Word>(length: usize, out: &mut [MaybeUninit<T>]) {
    if length == 1 {
        return out.fill(MaybeUninit::new(T::ZERO));
    }
    count_from(0, &mut out[..length]);
    let (mut done, mut run) = (length, length);
    while done < out.len() {
        let more = run.min(out.len() - done);
        out.copy_within(..more, done);
        done += more;
        // The source stays in the first-level cache.
        run = if done * size_of::<T>() <= 8192 { done } else { run };
    }
}

/// Writes the bags between `offsets` to the start of `out`, and may overwrite the rest of it.
///
/// Bags are rounded up to whole steps of `VECTORS`, so a short one takes no branch on its length.
#[inline(always)]
fn count_in_steps<S: Simd, O: Word, T: Word, const VECTORS: usize>(
    simd: S,
    offsets: &[O],
    out: &mut [MaybeUninit<T>],
) {
    let (lanes, origin) = (T::Vector::<S>::LEN, offsets[0].size());
    let (first, stride) = (T::Vector::from_fn(simd, T::of), T::Vector::splat(simd, T::of(lanes)));
    let mut start = 0;
    for end in offsets[1..].iter().map(|end| end.size() - origin) {
        if end + VECTORS * lanes > out.len() {
            count_from(0, &mut out[start..end]);
        } else {
            let mut next = first;
            loop {
                // SAFETY: offsets never decrease and the loop stops at `end`, so `start <= end`,
                // and a whole step after `end` is in bounds.
                let step = unsafe { out.get_unchecked_mut(start..start + VECTORS * lanes) };
                for out in step.chunks_exact_mut(lanes) {
                    write_slice(out, next.as_slice());
                    next += stride;
                }
                start += VECTORS * lanes;
                if start >= end {
                    break;
                }
            }
        }
        start = end;
    }
}

#[inline(always)]
fn count_from<T: Word>(first: usize, out: &mut [MaybeUninit<T>]) {
    let mut next = T::of(first);
    for out in out {
        out.write(next);
        next = next.wrapping_add(T::of(1));
    }
}
