//! The one loop nest that every pooling pass is made of, and the proof that it stays in bounds.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use fearless_simd::Level;
use serrate_core::pool::CodeType;

use super::simd::{self, Finish, Nest};

/// Bytes in a vector.
pub(super) const VECTOR: usize = 32;

/// One level of a loop nest: `count` steps, of `from` bytes in the source and `to` in the target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub count: usize,
    pub from: usize,
    pub to: usize,
}

impl Loop {
    pub const ONCE: Self = Self::new(1, 0, 0);

    pub const fn new(count: usize, from: usize, to: usize) -> Self {
        Self { count, from, to }
    }
}

/// Bytes that a sweep may write and never reads, so they need not be initialised.
pub(super) struct Target<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> From<&'a mut [u8]> for Target<'a> {
    fn from(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), borrow: PhantomData }
    }
}

impl<'a> From<&'a mut [MaybeUninit<u8>]> for Target<'a> {
    fn from(bytes: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { start: bytes.as_mut_ptr().cast(), len: bytes.len(), borrow: PhantomData }
    }
}

/// What a sweep produces at each point of its loop nest.
#[derive(Clone, Copy)]
pub(super) enum Run<'a> {
    /// This many bytes. Fewer than a [`VECTOR`] still read and write a whole one, and the excess
    /// is written as the least code.
    Bytes(usize),
    /// The bytes at these positions of one vector.
    Picked(&'a [u8; VECTOR / 2]),
    /// One code: the greatest in the first this many bytes of one vector.
    Reduced(usize),
}

/// Takes maxima of codes of one type at one SIMD level.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sweeper {
    pub level: Level,
    pub code: CodeType,
}

impl Sweeper {
    /// The bytes of the least code, repeated to fill a word.
    pub fn least(self) -> [u8; 4] {
        match self.code {
            CodeType::U8 => [u8::MIN; 4],
            CodeType::I8 => [i8::MIN.cast_unsigned(); 4],
            CodeType::I32 => i32::MIN.to_ne_bytes(),
        }
    }

    /// At each point of `loops`, outermost first and in order, writes the elementwise maximum of
    /// the runs that lie `taps` bytes further on in `source`. No taps give the least code.
    ///
    /// # Panics
    ///
    /// If that would reach outside `source` or `target`.
    pub fn sweep(self, source: &[u8], taps: &[usize], loops: [Loop; 3], run: Run, target: Target) {
        let (loops, run) = simplify(loops, run);
        let (read, written) = match run {
            Run::Bytes(len) if taps.is_empty() => return self.fill(loops, len, target),
            Run::Bytes(len) => (len.max(VECTOR), len.max(VECTOR)),
            Run::Picked(positions) => (VECTOR, positions.len()),
            Run::Reduced(_) => (VECTOR, self.code.size()),
        };
        let furthest = *taps.iter().max().expect("only a run of bytes may have no taps");
        assert!(reach(&loops, |l| l.from, read).saturating_add(furthest) <= source.len());
        assert!(reach(&loops, |l| l.to, written) <= target.len);

        let [outer, middle, inner] = loops;
        let finish = match run {
            Run::Bytes(len) => Finish::Keep(len),
            Run::Picked(positions) => Finish::Pick(*positions),
            Run::Reduced(len) => Finish::Reduce(len),
        };
        for i in 0..outer.count {
            let nest = Nest {
                source: source.as_ptr().wrapping_add(i * outer.from),
                target: target.start.wrapping_add(i * outer.to),
                loops: [middle, inner],
                taps,
                finish,
            };
            // SAFETY: there is a tap, and the assertions cover the last point of the nest, which
            // is the furthest on both sides. `target` is borrowed exclusively.
            unsafe { simd::run(self.level, self.code, &nest) };
        }
    }

    #[cold]
    fn fill(self, loops: [Loop; 3], len: usize, target: Target) {
        assert!(reach(&loops, |l| l.to, len) <= target.len);
        let least = self.least();
        let steps = |l: Loop| (0..l.count).map(move |i| i * l.to);
        for outer in steps(loops[0]) {
            for middle in steps(loops[1]) {
                for inner in steps(loops[2]) {
                    for at in 0..len {
                        // SAFETY: the assertion covers the furthest byte.
                        unsafe {
                            target.start.add(outer + middle + inner + at).write(least[at % 4])
                        };
                    }
                }
            }
        }
    }
}

/// One past the last byte touched, where each point of the nest touches `len`.
fn reach(loops: &[Loop; 3], step: impl Fn(&Loop) -> usize, len: usize) -> usize {
    let last = |l: &Loop| l.count.wrapping_sub(1).saturating_mul(step(l));
    loops.iter().map(last).fold(len, usize::saturating_add)
}

/// Drops loops of one step and joins those that continue each other, so that the innermost loops
/// are as long as they can be.
fn simplify(loops: [Loop; 3], mut run: Run) -> ([Loop; 3], Run) {
    let mut kept = [Loop::ONCE; 3];
    let mut free = kept.len();
    for next in loops.into_iter().rev().filter(|l| l.count != 1) {
        match (kept.get_mut(free), &mut run) {
            (None, Run::Bytes(len)) if next.from == *len && next.to == *len => *len *= next.count,
            (Some(l), _) if next.from == l.count * l.from && next.to == l.count * l.to => {
                l.count *= next.count;
            }
            _ => {
                free -= 1;
                kept[free] = next;
            }
        }
    }
    (kept, run)
}
