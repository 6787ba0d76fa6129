//! The scan kernels.

mod adder;
mod cumsum;
mod rounds;
mod segment_sum;

use serrate_core::scan::{CumsumCall, ScanOps, SegmentSumCall};
use serrate_core::{Result, with_float, with_ints};

use adder::{Floats, Integers};
pub(crate) use cumsum::running_sums;
use segment_sum::sum_segments;

use crate::Cpu;

impl ScanOps for Cpu {
    fn run_cumsum(&self, call: CumsumCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let values = call.values().array();
        with_float!(values.dtype(),
            T => cumsum::of_floats::<T>(self, call, out),
            _ => with_ints!(values.ints(), values => cumsum::of_integers(self, call, values, out)),
        )
    }

    fn run_segment_sum(&self, call: SegmentSumCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let values = call.values();
        with_float!(values.dtype(),
            T => sum_segments(self, call, &Floats(values.as_slice::<T>()), out),
            _ => with_ints!(values.ints(), values => sum_segments(self, call, &Integers(call, values), out)),
        )
    }
}
