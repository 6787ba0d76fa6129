//! How a range of outputs along one axis meets the input and its edges.

use std::ops::Range;

use serrate_core::pool::{Axis, Taps};

/// The part of an axis that a range of outputs reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Span {
    /// The input positions from the first tap to the last. Empty if all of them are padding.
    pub inside: Range<usize>,
    /// Padding positions read before `inside`.
    pub before: usize,
    /// Padding positions read after `inside`.
    pub after: usize,
    /// The kernel size, less the leading and trailing taps that are padding for all these outputs.
    pub kernel: usize,
}

impl Span {
    /// Dropping taps keeps `before` and `after` within the distance from the first window to the
    /// last, however large the kernel is.
    pub fn new(axis: &Axis, outputs: &Range<usize>) -> Self {
        let (first, last) = (axis.start(outputs.start), axis.start(outputs.end - 1));
        let (size, dilation) = (axis.input as i64, axis.dilation as i64);
        let skipped = axis.taps_before(outputs.end - 1, 0) as i64;
        let end = axis.taps_before(outputs.start, axis.input) as i64;
        if skipped >= end {
            return Self::default();
        }
        let (low, high) = (first + skipped * dilation, last + (end - 1) * dilation + 1);
        Self {
            inside: low.max(0) as usize..high.min(size) as usize,
            before: (-low).max(0) as usize,
            after: (high - size).max(0) as usize,
            kernel: (end - skipped) as usize,
        }
    }
}

/// Consecutive outputs whose windows are one shape, a stride apart.
pub(super) struct Stretch {
    /// The first output, counted from the start of the range that was split.
    pub offset: usize,
    pub count: usize,
    /// The taps of the first output.
    pub taps: Taps,
}

/// Splits `outputs` into one stretch of whole windows and a stretch for each clipped one.
pub(super) fn stretches(axis: &Axis, outputs: Range<usize>) -> impl Iterator<Item = Stretch> {
    let mut next = outputs.start;
    std::iter::from_fn(move || {
        let left = outputs.end.checked_sub(next).filter(|&left| left > 0)?;
        let taps = axis.taps(next);
        let mut count = 1;
        if taps.count == axis.kernel {
            let room = axis.input - 1 - (taps.first + (axis.kernel - 1) * axis.dilation);
            count = left.min(room / axis.stride + 1);
        }
        let offset = next - outputs.start;
        next += count;
        Some(Stretch { offset, count, taps })
    })
}
