//! Running sums.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::{Simd, SimdBase, dispatch};
use serrate_core::scan::{CumsumCall, Float};
use serrate_core::{Element, Result};

use crate::bags::explain;
use crate::output::{Output, assume_init, write_slice};
use crate::word::{Summary, Word};
use crate::{Cpu, Sink};

/// The rows of `values` from `first` on, each with the part of `out` for its sums of one value or
/// more, and cut to that part's length. The leading zeros are written.
#[inline(always)]
fn rows<'a, T: Element>(
    call: CumsumCall<'_>,
    values: &'a [T],
    first: usize,
    out: &'a mut [MaybeUninit<T>],
) -> impl Iterator<Item = (&'a [T], &'a mut [MaybeUninit<T>])> {
    let width = call.values().width();
    let sums = call.kind().sums(width);
    (first..).zip(out.chunks_mut(sums.len().max(1))).map(move |(row, out)| {
        let (zero, out) = out.split_at_mut(1 - sums.start);
        zero.fill(MaybeUninit::new(T::zeroed()));
        (&values[row * width..][..out.len()], out)
    })
}

/// Shares whole rows among tasks: `task` gets the number of its first row, and its output.
fn for_each_share<T: Element>(
    cpu: &Cpu,
    call: CumsumCall<'_>,
    out: &mut [MaybeUninit<T>],
    task: impl Fn(usize, &mut [MaybeUninit<T>]) + Sync,
) {
    let width = call.kind().sums(call.values().width()).len().max(1);
    let share = cpu.chunk_len(out.len() / width, width.saturating_mul(2 * size_of::<T>()));
    cpu.for_each(out.chunks_mut(share * width).enumerate(), |(i, out)| task(i * share, out));
}

/// Floats are added strictly in order, so only rows run in parallel.
pub(super) fn of_floats<T: Float>(
    cpu: &Cpu,
    call: CumsumCall<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::<T>::new(sink, call.output_len())?;
    for_each_share(cpu, call, &mut out, |first, out| {
        for (values, out) in rows(call, call.values().array().as_slice(), first, out) {
            let mut sum = T::zeroed();
            for (out, &value) in out.iter_mut().zip(values) {
                sum = *out.write(sum + value);
            }
        }
    });
    // SAFETY: `rows` wrote each row's leading zero, and the loop the rest of it.
    unsafe { out.finish() };
    Ok(())
}

pub(super) fn of_integers<T: Word>(
    cpu: &Cpu,
    call: CumsumCall<'_>,
    values: &[T],
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut out = Output::<T>::new(sink, call.output_len())?;
    let (width, overflowed) = (call.values().width(), AtomicBool::new(false));
    let note = |fits: bool| _ = fits || overflowed.swap(true, Ordering::Relaxed);
    let share = cpu.chunk_len(width, size_of::<T>());
    if width.div_ceil(share) <= call.values().count() {
        for_each_share(cpu, call, &mut out, |first, out| {
            dispatch!(cpu.level, simd => for (values, out) in rows(call, values, first, out) {
                note(running_sums(simd, T::ZERO, values, out));
            });
        });
    } else {
        // Few, long rows: sum each share first, to know what the next one starts from.
        for (values, out) in rows(call, values, 0, &mut out) {
            let sum = |values| dispatch!(cpu.level, _ => Summary::of(values).wrapped_sum);
            let mut firsts = cpu.map(values.chunks(share), sum);
            firsts
                .iter_mut()
                .fold(T::ZERO, |first, sum| first.wrapping_add(std::mem::replace(sum, first)));
            cpu.for_each(
                values.chunks(share).zip(out.chunks_mut(share)).zip(firsts),
                |((values, out), first)| {
                    note(dispatch!(cpu.level, simd => running_sums(simd, first, values, out)));
                },
            );
        }
    }
    if overflowed.into_inner() {
        return Err(explain(call.check()));
    }
    // SAFETY: `rows` wrote each row's leading zero, and `running_sums` the rest of it.
    unsafe { out.finish() };
    Ok(())
}

/// Fills `out` with the sums of `first` and the `values` up to each, as `T`s.
///
/// Returns whether no addition overflowed.
#[inline(always)]
pub(crate) fn running_sums<S: Simd, V: Word, T: Word>(
    simd: S,
    first: T,
    values: &[V],
    out: &mut [MaybeUninit<T>],
) -> bool {
    assert_eq!(values.len(), out.len());
    let (mut sum, mut signs, mut done) = (first, first, 0);
    if values.len() >= 32 {
        (sum, signs, done) = whole_vectors(simd, first, values, out);
    }
    for (&value, out) in values[done..].iter().zip(&mut out[done..]) {
        let value = T::wrap(value.into());
        sum = *out.write(sum.wrapping_add(value));
        signs = signs | value | sum;
    }
    // Among terms that are not negative, an overflow shows as a negative sum.
    if signs >= T::ZERO {
        return true;
    }
    // SAFETY: the vectors and the loop have written every sum.
    let terms = unsafe { assume_init(out) }
        .iter()
        .zip(values)
        .map(|(&sum, &value)| (sum, T::wrap(value.into())));
    // In general, it is a sum whose sign differs from both of its terms'.
    terms.fold(T::ZERO, |signs, (sum, value)| {
        signs | ((sum ^ value) & (sum ^ sum.wrapping_sub(value)))
    }) >= T::ZERO
}

/// Returns the last sum, the bits of all terms and sums, and how many it wrote.
///
/// Each sum is the one a vector earlier plus a window of values. Overlapping loads add up the
/// windows, which is cheaper than shifting across lanes.
#[inline(always)]
fn whole_vectors<S: Simd, V: Word, T: Word>(
    simd: S,
    first: T,
    values: &[V],
    out: &mut [MaybeUninit<T>],
) -> (T, T, usize) {
    let lanes = T::Vector::<S>::LEN;
    let (mut sums, mut signs) = (T::Vector::splat(simd, first), T::Vector::splat(simd, first));
    let mut earlier = T::Vector::splat(simd, T::ZERO);
    let mut padded = [V::ZERO; 16];
    padded[lanes..2 * lanes].copy_from_slice(&values[..lanes]);
    // The values of the vector being summed, after those of the one before it.
    let (mut pair, mut done) = (&padded[..2 * lanes], 0);
    loop {
        let load = |back: usize| {
            T::Vector::from_fn(simd, |lane| T::wrap(pair[lanes - back + lane].into()))
        };
        let mut half_window = load(0) + load(1);
        if lanes == 8 {
            half_window += load(2) + load(3);
        }
        let other_half = if lanes == 8 {
            earlier.slide::<4>(half_window)
        } else {
            earlier.slide::<2>(half_window)
        };
        (sums, earlier) = (sums + (half_window + other_half), half_window);
        signs |= sums | load(0);
        write_slice(&mut out[done..][..lanes], sums.as_slice());
        done += lanes;
        match values.get(done - lanes..done + lanes) {
            Some(next) => pair = next,
            None => return (sums.as_slice()[lanes - 1], signs.reduce_min(), done),
        }
    }
}
