//! The scans.

use criterion::Criterion;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

use crate::batches::Workload;
use crate::fresh_and_reused;

pub fn bench(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    let (lengths, name) =
        (&workload.lengths, |operator| format!("scan/{}/{operator}", workload.name));
    fresh_and_reused(criterion, &name("cumsum"), |out| {
        cpu.cumsum_into(Cumsum::Complete, lengths, out)
    });

    let features: Vec<_> = (0..=workload.features() as i32).collect();
    fresh_and_reused(criterion, &name("ids per feature"), |out| {
        cpu.segment_sum_into(workload.samples(), &features, lengths, out)
    });

    let (offsets, weights) =
        (cpu.cumsum(Cumsum::Complete, lengths).unwrap(), vec![0.5f32; workload.ids.len()]);
    fresh_and_reused(criterion, &name("weight per bag"), |out| {
        cpu.segment_sum_into(1, &offsets, &weights, out)
    });
}
