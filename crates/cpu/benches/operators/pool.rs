//! Max pooling.

use criterion::Criterion;
use serrate_cpu::Cpu;

pub fn bench(_criterion: &mut Criterion, _cpu: &Cpu) {}
