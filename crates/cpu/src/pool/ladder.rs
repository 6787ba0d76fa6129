//! Wide windows in a logarithmic number of passes.
//!
//! One pass replaces each position by the maximum of a few neighbouring taps, the next by the
//! maximum of a few of those, and so on. A window is then covered by a few such blocks, which may
//! overlap: 13 taps are the blocks of 4 that start at taps 0, 4, 8 and 9.

use serrate_core::Result;

use super::scratch::Buffer;
use super::sweep::{Loop, Run, Sweeper, VECTOR};

/// The most blocks that one pass joins.
const MAX_RADIX: usize = 4;
/// What a pass costs besides its loads, counted in loads.
pub(super) const PASS_COST: usize = 2;

/// The passes to make before the last one, which reads the blocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ladder {
    /// Taps in a block. To climb, it is a power of 4, or 3 times one.
    pub block: usize,
}

impl Ladder {
    /// No passes.
    pub const NONE: Self = Self { block: 1 };

    /// The cheapest ladder for windows of `kernel` taps, when a pass over the input takes `inputs`
    /// vectors and the last pass `outputs`.
    pub fn new(kernel: usize, inputs: usize, outputs: usize) -> Self {
        let mut block = 1;
        loop {
            let blocks = kernel.div_ceil(block);
            let radix = if blocks > 3 * 3 { MAX_RADIX } else { 3 };
            let saved = (blocks - blocks.div_ceil(radix)).saturating_mul(outputs);
            if blocks <= MAX_RADIX + 1 || saved <= (radix + PASS_COST).saturating_mul(inputs) {
                return Self { block };
            }
            block *= radix;
        }
    }

    /// Returns the block maxima of the first `len` bytes of `source`, whose taps are `step` bytes
    /// apart. Blocks that would run past `len` are left undefined. `source` holds a vector more
    /// than `len` if a pass could be shorter than one.
    pub fn climb<'a>(
        self,
        sweeper: Sweeper,
        source: &'a [u8],
        mut len: usize,
        step: usize,
        buffers: &'a mut [Buffer; 2],
    ) -> Result<&'a [u8]> {
        if self.block == 1 {
            return Ok(source);
        }
        let [done, next] = buffers.each_mut().map(|buffer| buffer.bytes(len + 2 * VECTOR));
        let (mut done, mut next) = (done?, next?);
        let mut block = 1;
        while block < self.block {
            let radix = MAX_RADIX.min(self.block / block);
            let taps: [usize; MAX_RADIX] = std::array::from_fn(|tap| tap * block * step);
            len -= taps[radix - 1];
            let from = if block == 1 { source } else { &*done };
            sweeper.sweep(
                from,
                &taps[..radix],
                [Loop::ONCE; 3],
                Run::Bytes(len),
                (&mut *next).into(),
            );
            (done, next) = (next, done);
            block *= radix;
        }
        Ok(done)
    }

    /// Sets `offsets` to those of the blocks that cover `taps` taps, `step` bytes apart. If there
    /// is less than a block of taps, the one block covers more.
    pub fn cover(self, taps: usize, step: usize, offsets: &mut Vec<usize>) {
        let last = taps.saturating_sub(self.block);
        offsets.clear();
        offsets.extend((0..taps).step_by(self.block).map(|tap| tap.min(last) * step));
    }
}
