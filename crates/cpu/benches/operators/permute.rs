//! The permutes and selects.

use criterion::Criterion;
use serrate_core::Integer;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

use crate::batches::Workload;
use crate::fresh_and_reused;

pub fn bench(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    match workload.narrow_ids {
        true => bench_ids::<i32>(criterion, cpu, workload),
        false => bench_ids::<i64>(criterion, cpu, workload),
    }
}

fn shuffled(count: usize) -> Vec<i32> {
    let mut order: Vec<_> = (0..count as i32).collect();
    fastrand::Rng::with_seed(4).shuffle(&mut order);
    order
}

fn bench_ids<I: Integer>(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    let (ids, weights) = (workload.ids::<I>(), vec![0.5f32; workload.ids.len()]);
    let batch = Batch::from_lengths(workload.features(), &workload.lengths, &ids).unwrap();
    let weighted = batch.weighted(&weights).unwrap();
    let [features, bags, samples] =
        [workload.features(), workload.lengths.len(), workload.samples()].map(shuffled);

    let name = |variant| format!("permute/{}/{variant}", workload.name);
    fresh_and_reused(criterion, &name("2D"), |out| cpu.permute_2d_into(&features, batch, out));
    fresh_and_reused(criterion, &name("2D weighted"), |out| {
        cpu.permute_2d_into(&features, weighted, out)
    });
    fresh_and_reused(criterion, &name("1D"), |out| cpu.permute_1d_into(&bags, batch, out));

    let name = |operator| format!("select/{}/{operator}", workload.name);
    fresh_and_reused(criterion, &name("samples"), |out| {
        cpu.select_samples_into(&samples, batch, out)
    });
    fresh_and_reused(criterion, &name("rows"), |out| {
        cpu.take_rows_into(&bags, &workload.lengths, 1, out)
    });
    fresh_and_reused(criterion, &name("invert"), |out| cpu.invert_permutation_into(&bags, out));
    let input = cpu.cumsum(Cumsum::Complete, &workload.lengths).unwrap();
    let output =
        cpu.cumsum(Cumsum::Complete, &cpu.take_rows(&bags, &workload.lengths, 1).unwrap()).unwrap();
    fresh_and_reused(criterion, &name("expand"), |out| {
        cpu.expand_permutation_into(&bags, &input, &output, ids.len(), out)
    });
}
