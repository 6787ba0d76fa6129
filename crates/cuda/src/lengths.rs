//! Mechanism: the scan that turns lengths into offsets and checks them. See `scan.cuh`.

use serrate_core::Result;

use crate::abi::{Divisor, Ints, TILE};
use crate::faults::Call;
use crate::job::Job;

/// How the tiles of a scan tell each other their sums. The default is for independent tiles.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Chain {
    tickets: u64,
    tiles: u64,
}

/// A scan of lengths. The default takes no blocks and does nothing.
///
/// It uses three checks: `check` for a negative length, then the total, then `claimed`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct LengthScan {
    pub lengths: Ints,
    pub count: usize,
    /// Receives every `stride`-th of the `count + 1` offsets, as `i64`.
    pub offsets: u64,
    pub stride: Divisor,
    pub claimed: Ints,
    pub min_total: usize,
    pub max_total: usize,
    pub check: u64,
    pub blocks: usize,
    pub chain: Chain,
}

impl LengthScan {
    /// Requires the lengths to sum to exactly `total`.
    pub fn summing_to(self, total: usize) -> Self {
        Self { min_total: total, max_total: total, ..self }
    }
}

#[repr(C)]
pub(crate) struct ScanLengths {
    call: Call,
    scan: LengthScan,
}

impl Job<'_> {
    pub fn chain(&mut self, tiles: usize) -> Result<Chain> {
        let tickets = self.zeroed(tiles + 1, 16)?;
        Ok(Chain { tickets, tiles: tickets + 16 })
    }

    /// A scan that keeps every offset, and accepts any total that fits in an `i64`.
    pub fn length_scan(
        &mut self,
        lengths: Ints,
        count: usize,
        offsets: u64,
        check: u64,
    ) -> Result<LengthScan> {
        let blocks = count / TILE + 1;
        Ok(LengthScan {
            lengths,
            count,
            offsets,
            stride: Divisor::by(1),
            max_total: i64::MAX as usize,
            check,
            blocks,
            chain: if blocks > 1 { self.chain(blocks)? } else { Chain::default() },
            ..LengthScan::default()
        })
    }

    /// Queues `scan` as a launch of its own.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    pub unsafe fn scan_lengths(&self, scan: LengthScan) -> Result<()> {
        let args = ScanLengths { call: self.call, scan };
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.launch(&crate::scan::SCAN_LENGTHS, scan.blocks, &args) }
    }
}
