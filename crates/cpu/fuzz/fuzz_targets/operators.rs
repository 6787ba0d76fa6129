//! Holds every tuned kernel equal to the reference, on cases that the fuzzer's bytes steer.

#![no_main]

use std::sync::LazyLock;

use serrate_cpu::{Cpu, Parallel};
use serrate_golden::{Dice, Family, families, suite};

/// Has work split into many tasks, but runs them in turn, so that a run can be repeated.
struct Pretend;

impl Parallel for Pretend {
    fn threads(&self) -> usize {
        3
    }

    fn run(&self, _workers: usize, _work: &(dyn Fn() + Sync)) {}
}

static FAMILIES: LazyLock<Vec<Family<Cpu>>> = LazyLock::new(|| families!());
static LEVELS: LazyLock<Vec<Cpu>> = LazyLock::new(Cpu::every_level);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut dice = Dice::scripted(bytes, 0);
    let family = &FAMILIES[dice.below(FAMILIES.len())];
    let cpu = LEVELS[dice.below(LEVELS.len())].clone().with_parallel(Pretend);
    let cpu = cpu.with_grain(dice.pick(&[1, 64, 4096, 1 << 20]));
    dice.scale = dice.pick(&[4, 4, 12, 12, 40, 40, 300, 3000]);
    suite::agree(family, &[cpu], &(family.random)(&mut dice), family.name);
});
