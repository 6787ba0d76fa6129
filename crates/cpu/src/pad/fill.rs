//! The segmented fill: runs of one repeated element.

use std::mem::MaybeUninit;

use crate::output::write_slice;
use crate::rows::copy_with_slack;

/// Short runs are copied from a prepared one of about this many bytes.
const RUN: usize = 1024;

/// The bytes that one step of a short fill writes.
const STEP: usize = 128;

static ZEROS: [u8; RUN + STEP] = [0; RUN + STEP];

/// An element to fill with.
pub(crate) struct Fill {
    /// Whole elements, and `STEP` bytes more.
    run: std::borrow::Cow<'static, [u8]>,
    /// The element's only byte value, if it has just one.
    byte: Option<u8>,
    element_size: usize,
}

impl Fill {
    pub const ZERO: Self =
        Self { run: std::borrow::Cow::Borrowed(&ZEROS), byte: Some(0), element_size: 1 };

    pub fn new(element: &[u8]) -> Self {
        if element.iter().all(|&byte| byte == 0) {
            return Self::ZERO;
        }
        let count = RUN.div_ceil(element.len());
        let mut run = element.repeat(count + STEP.div_ceil(element.len()));
        run.truncate(count * element.len() + STEP);
        let byte = element.iter().all(|&byte| byte == element[0]).then_some(element[0]);
        Self { run: run.into(), byte, element_size: element.len() }
    }

    /// `N` bytes of the fill, if they are whole elements.
    #[inline(always)]
    pub fn vector<const N: usize>(&self) -> Option<[u8; N]> {
        self.run.first_chunk().copied().filter(|_| N.is_multiple_of(self.element_size))
    }

    /// Fills the first `len` bytes of `out`. Like [`copy_with_slack`], it may write past them.
    #[inline(always)]
    pub fn write(&self, out: &mut [MaybeUninit<u8>], len: usize) {
        if len <= RUN {
            return copy_with_slack::<STEP>(out, &self.run, len);
        }
        self.write_long(&mut out[..len]);
    }

    fn write_long(&self, out: &mut [MaybeUninit<u8>]) {
        if let Some(byte) = self.byte {
            return out.fill(MaybeUninit::new(byte));
        }
        for part in out.chunks_mut(self.run.len() - STEP) {
            write_slice(part, &self.run[..part.len()]);
        }
    }
}
