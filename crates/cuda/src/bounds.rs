//! Bags given as lengths or as offsets, brought to one form. See `bounds.cuh`.

use std::ops::RangeInclusive;

use serrate_core::{Result, check, range};

use crate::Device;
use crate::abi::Ints;
use crate::faults::Fault;
use crate::job::Job;
use crate::lengths::LengthScan;

/// How many checks one [`Bounds`] uses.
pub(crate) const CHECKS: u64 = 3;
/// No end is too large.
pub(crate) const ANY_END: usize = i64::MAX as usize;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Bounds {
    pub offsets: Ints,
    pub bags: usize,
    min_end: usize,
    max_end: usize,
    check: u64,
    /// Whether the kernel that reads the offsets must check them.
    pub unchecked: u64,
}

impl Job<'_> {
    /// The offsets of bags that must end within `ends`. For lengths, it queues a scan.
    pub fn bounds(
        &mut self,
        bounds: range::Bounds<'_, Device>,
        ends: RangeInclusive<usize>,
        check: u64,
    ) -> Result<Bounds> {
        let (given, bags) = (self.ints(bounds.array())?, bounds.bags());
        let (min_end, max_end) = ends.into_inner();
        let mut result = Bounds { offsets: given, bags, min_end, max_end, check, unchecked: 1 };
        if let range::Bounds::Lengths(_) = bounds {
            let [offsets] = self.scratch([(bags + 1, 8)])?;
            let scan = self.length_scan(given, bags, offsets, check)?;
            // SAFETY: there is an offset for each length, and one more.
            unsafe {
                self.scan_lengths(LengthScan { min_total: min_end, max_total: max_end, ..scan })
            }?;
            (result.offsets, result.unchecked) = (Ints::i64(offsets), 0);
        }
        Ok(result)
    }
}

/// 1 for lengths and 0 for offsets, as a note for [`explain`].
pub(crate) fn note(bounds: range::Bounds<'_, Device>) -> u64 {
    matches!(bounds, range::Bounds::Lengths(_)).into()
}

/// Words a fault of bounds that had to end exactly at `what`, or else within the values.
pub(crate) fn explain(fault: &Fault, what: Option<&str>) -> Result<()> {
    let &Fault { value, limit, .. } = fault;
    match (fault.notes[0] == 1, fault.check % CHECKS, what) {
        (true, 0, _) => fault.negative("lengths"),
        (true, _, Some(what)) => check::sum_is("lengths", value, limit as usize, what),
        (true, _, None) if limit as usize == ANY_END => {
            check::fits("total", value, serrate_core::DType::I64).map(drop)
        }
        (true, _, None) => {
            check::sum_within("lengths", value, limit as usize, "the number of values")
        }
        (false, 0, _) => fault.offsets("offsets"),
        (false, 1, _) => range::RangeCall::<Device>::check_first_offset(value as i64),
        (false, _, Some(what)) => fault.at(check::equal("offsets", value, limit, what)),
        (false, _, None) => Fault { limit: limit + 1, ..*fault }.index("offsets"),
    }
}
