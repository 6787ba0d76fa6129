//! The scans, as plain loops.

use std::ops::Add;

use super::{CumsumCall, Float, SUM_CHUNK, SUM_LANES, ScanOps, SegmentSumCall};
use crate::reference::zeros;
use crate::{Element, Reference, Result, with_float};

impl ScanOps for Reference {
    fn run_cumsum(&self, call: CumsumCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let values = call.values().array();
        with_float!(values.dtype(),
            T => {
                let sums = running_sums(call, |i| values.as_slice::<T>()[i], T::add)?;
                out.store(bytemuck::cast_slice(&sums))
            },
            _ => {
                let sums = running_sums(call, |i| values.ints().get(i), i64::wrapping_add)?;
                out.store_ints(values.dtype(), &sums)
            }
        )
    }

    fn run_segment_sum(&self, call: SegmentSumCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let values = call.values();
        with_float!(values.dtype(),
            T => {
                let mut sums = zeros::<T>(call.segments())?;
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = float_sum(&values.as_slice()[call.segment(i)]);
                }
                out.store(bytemuck::cast_slice(&sums))
            },
            _ => {
                let mut sums = zeros(call.segments())?;
                for (i, sum) in sums.iter_mut().enumerate() {
                    let segment = values.ints().slice(call.segment(i));
                    *sum = call.check_sum(i, segment.iter().map(i128::from).sum())?;
                }
                out.store_ints(values.dtype(), &sums)
            }
        )
    }
}

fn running_sums<T: Element>(
    call: CumsumCall<'_>,
    value: impl Fn(usize) -> T,
    add: impl Fn(T, T) -> T,
) -> Result<Vec<T>> {
    let (width, mut out) = (call.values().width(), zeros(call.output_len())?);
    // ANCHOR: cumsum
    let returned = call.kind().sums(width);
    for (row, out) in out.chunks_mut(returned.len().max(1)).enumerate() {
        let mut sum = T::zeroed();
        for count in 1..returned.end {
            sum = add(sum, value(row * width + count - 1));
            out[count - returned.start] = sum;
        }
    }
    // ANCHOR_END: cumsum
    Ok(out)
}

// ANCHOR: float_sum
fn float_sum<T: Float>(values: &[T]) -> T {
    let mut sum = T::Wide::default();
    for chunk in values.chunks(SUM_CHUNK) {
        let mut lanes = [T::Wide::default(); SUM_LANES];
        for (i, value) in chunk.iter().enumerate() {
            lanes[i % SUM_LANES] = lanes[i % SUM_LANES] + value.widen();
        }
        for half in [16, 8, 4, 2, 1] {
            for i in 0..half {
                lanes[i] = lanes[i] + lanes[i + half];
            }
        }
        sum = sum + lanes[0];
    }
    T::narrow(sum)
}
// ANCHOR_END: float_sum
