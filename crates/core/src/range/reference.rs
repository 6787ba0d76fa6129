//! The ranges, as plain loops.

use super::{RangeCall, RangeOps};
use crate::reference::{starts, zeros};
use crate::{Reference, Result, check};

impl RangeOps for Reference {
    fn run_range(&self, call: RangeCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (size, dtype) = (call.check()?, call.input().dtype());
        let mut bytes = zeros::<u8>(check::size("output", &[size, dtype.size()])?)?;
        let starts = match call {
            RangeCall::Offsets { starts, .. } => {
                starts.ints().iter().map(|start| start as usize).chain([size]).collect()
            }
            RangeCall::Lengths { lengths, .. } => starts(lengths.ints())?,
        };
        let mut write = |at: usize, position: usize| {
            let low_bytes = &position.to_le_bytes()[..dtype.size()];
            bytes[at * dtype.size()..][..dtype.size()].copy_from_slice(low_bytes);
        };
        // ANCHOR: range
        for bag in starts.windows(2) {
            for i in bag[0]..bag[1] {
                write(i, i - bag[0]);
            }
        }
        // ANCHOR_END: range
        out.store(&bytes)
    }
}
