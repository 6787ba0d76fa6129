//! The jagged toolkit.

use criterion::Criterion;
use serrate_cpu::Cpu;

use crate::batches::Workload;

pub fn bench(_criterion: &mut Criterion, _cpu: &Cpu, _workload: &Workload) {}
