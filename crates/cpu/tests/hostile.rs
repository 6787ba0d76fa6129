//! Safe code that a caller supplies cannot make a kernel wrong.

use std::mem::MaybeUninit;

use serrate_core::{Backend, Input, Result};
use serrate_cpu::{Cpu, Parallel, Sink};
use serrate_golden::{Family, families, suite};

/// Claims `threads`, but calls the work `calls` times at once, whatever it is asked.
struct Liar {
    threads: fn() -> usize,
    calls: usize,
}

impl Parallel for Liar {
    fn threads(&self) -> usize {
        (self.threads)()
    }

    fn run(&self, _workers: usize, work: &(dyn Fn() + Sync)) {
        std::thread::scope(|scope| (0..self.calls).for_each(|_| _ = scope.spawn(work)));
    }
}

#[test]
fn a_parallel_for_may_skip_repeat_and_miscount() {
    let liars = [
        Liar { threads: || 4, calls: 0 },
        Liar { threads: || 2, calls: 5 },
        Liar { threads: || 0, calls: 2 },
        Liar { threads: || usize::MAX, calls: 2 },
        Liar { threads: || fastrand::usize(0..9), calls: 2 },
    ];
    fastrand::seed(1);
    let backends = liars.map(|liar| Cpu::detect().with_parallel(liar).with_grain(1));
    let families: Vec<Family<Cpu>> = families!();
    for family in &families {
        suite::random(family, &backends, 0..60, 300);
    }
}

/// Hands out fewer bytes than it is asked for.
struct Stingy([MaybeUninit<u8>; 2]);

impl Sink for Stingy {
    fn reserve(&mut self, _bytes: usize) -> Result<&mut [MaybeUninit<u8>]> {
        Ok(&mut self.0)
    }

    unsafe fn commit(&mut self, _bytes: usize) {
        panic!("nothing was written");
    }
}

#[test]
fn a_sink_that_is_too_small_is_an_error() {
    let error = Cpu::detect().copy((&[1u8, 2, 3]).array(), &mut Stingy([MaybeUninit::uninit(); 2]));
    assert_eq!(
        error.unwrap_err().to_string(),
        "output has 2 entries, but must have 3, the bytes asked for"
    );
}
