//! Sums of equally long runs of floats, in a fixed order.

use std::mem::MaybeUninit;

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use serrate_core::DType;
use serrate_core::scan::Float;

use crate::output::write_slice;

/// Fills `out` with the sum of two or more `terms`, which are aligned and at least as long.
#[inline(always)]
pub(crate) fn sum_terms<'a>(
    dtype: DType,
    terms: impl Iterator<Item = &'a [u8]> + Clone,
    out: &mut [MaybeUninit<u8>],
) {
    match dtype {
        DType::F32 => sum_in_steps::<f32, 8>(terms, out),
        DType::F64 => sum_in_steps::<f64, 4>(terms, out),
        DType::BF16 => sum_in_steps::<bf16, 16>(terms, out),
        _ => sum_f16(terms, out),
    }
}

#[inline(always)]
fn sum_in_steps<'a, T: Float, const LANES: usize>(
    terms: impl Iterator<Item = &'a [u8]> + Clone,
    out: &mut [MaybeUninit<u8>],
) {
    let mut at = 0;
    while out.len() - at >= 32 * size_of::<T>() {
        at += sum_step::<T, 32>(terms.clone(), at, out);
    }
    while out.len() - at >= LANES * size_of::<T>() {
        at += sum_step::<T, LANES>(terms.clone(), at, out);
    }
    while at < out.len() {
        at += sum_step::<T, 1>(terms.clone(), at, out);
    }
}

/// Sums `LANES` elements from byte `at` on, in registers. Returns their size.
#[inline(always)]
fn sum_step<'a, T: Float, const LANES: usize>(
    mut terms: impl Iterator<Item = &'a [u8]>,
    at: usize,
    out: &mut [MaybeUninit<u8>],
) -> usize {
    let (size, mut sums) = (size_of::<T>(), [T::Wide::default(); LANES]);
    let first = &terms.next().expect("a sum has terms")[at..at + LANES * size];
    for (sum, value) in sums.iter_mut().zip(first.chunks_exact(size)) {
        *sum = pod_read_unaligned::<T>(value).widen();
    }
    for term in terms {
        for (sum, value) in sums.iter_mut().zip(term[at..at + LANES * size].chunks_exact(size)) {
            *sum = *sum + pod_read_unaligned::<T>(value).widen();
        }
    }
    for (out, sum) in out[at..at + LANES * size].chunks_exact_mut(size).zip(sums) {
        write_slice(out, bytes_of(&T::narrow(sum)));
    }
    LANES * size
}

/// `half` converts slices with the processor's own instructions, but single values one call each.
fn sum_f16<'a>(terms: impl Iterator<Item = &'a [u8]> + Clone, out: &mut [MaybeUninit<u8>]) {
    const TILE: usize = 64;
    let (mut sums, mut wide, mut narrow) = ([0.0; TILE], [0.0; TILE], [f16::ZERO; TILE]);
    for (tile, out) in out.chunks_mut(2 * TILE).enumerate() {
        let count = out.len() / 2;
        let (sums, wide, narrow) = (&mut sums[..count], &mut wide[..count], &mut narrow[..count]);
        for (i, term) in terms.clone().enumerate() {
            let term: &[f16] = cast_slice(&term[2 * TILE * tile..][..out.len()]);
            if i == 0 {
                term.convert_to_f32_slice(sums);
            } else {
                term.convert_to_f32_slice(wide);
                sums.iter_mut().zip(&*wide).for_each(|(sum, value)| *sum += value);
            }
        }
        narrow.convert_from_f32_slice(sums);
        write_slice(out, cast_slice(narrow));
    }
}
