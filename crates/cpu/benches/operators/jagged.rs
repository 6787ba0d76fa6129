//! The jagged toolkit.

use criterion::Criterion;
use fastrand::Rng;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

use crate::batches::Workload;
use crate::fresh_and_reused;

/// The width of the rows that are padded and selected.
const WIDTH: usize = 8;

pub fn bench(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    let name = |operator| format!("jagged/{}/{operator}", workload.name);
    let (features, lengths) = (workload.features(), &workload.lengths);
    let ids = Batch::from_lengths(features, lengths, &workload.ids).unwrap();
    let values = vec![0.5f32; workload.ids.len() * WIDTH];
    let rows = Batch::flat(lengths, &values).with_width(WIDTH).unwrap();
    let offsets = cpu.cumsum(Cumsum::Complete, lengths).unwrap();

    fresh_and_reused(criterion, &name("offsets_range"), |out| {
        cpu.offsets_range_into(&offsets, workload.ids.len(), out)
    });
    fresh_and_reused(criterion, &name("lengths_range"), |out| cpu.lengths_range_into(lengths, out));

    // Nine bags in ten fit.
    let mut sorted = lengths.clone();
    sorted.sort_unstable();
    let max_length = sorted[sorted.len() * 9 / 10] as usize + 1;
    let nest = Nest::from_offsets([&offsets], &[max_length]).unwrap();
    fresh_and_reused(criterion, &name("pad ids"), |out| cpu.pad_into(ids, max_length, -1, out));
    fresh_and_reused(criterion, &name("pad rows"), |out| {
        cpu.pad_nested_into(nest, &values, WIDTH, 0.0, out)
    });
    let dense = vec![0.5f32; nest.slots() * WIDTH];
    fresh_and_reused(criterion, &name("unpad"), |out| {
        cpu.unpad_into(nest, &dense, WIDTH, None, out)
    });

    let mut rng = Rng::with_seed(5);
    let picks: Vec<_> = (0..lengths.len() / 2).map(|_| rng.i64(0..lengths.len() as i64)).collect();
    let picked = cpu.permute_1d(&picks, rows).unwrap();
    fresh_and_reused(criterion, &name("select gradient"), |out| {
        cpu.select_samples_gradient_into(&picks, rows, picked.values(), WIDTH, out)
    });

    let tables = Tables::new(workload.rows.iter().map(|&rows| (1, rows as u64))).unwrap();
    fresh_and_reused(criterion, &name("deduplicate"), |out| {
        cpu.deduplicate_into(&tables, ids, out)
    });

    let samples = workload.samples();
    for (variant, first) in [("merge", samples / 2), ("merge uneven", samples / 2 + 1)] {
        let plan = Merge::per_rank(features, &[first, samples - first]).unwrap();
        fresh_and_reused(criterion, &name(variant), |out| cpu.merge_into(&plan, ids, out));
    }

    let widths: Vec<_> = (0..features).map(|_| 16 << rng.usize(0..4)).collect();
    let mut order: Vec<_> = (0..features as i32).collect();
    rng.shuffle(&mut order);
    let plan = Regroup::permutation(&widths, &order).unwrap();
    let pooled = vec![0.5f32; workload.samples() * plan.input_widths()[0]];
    fresh_and_reused(criterion, &name("regroup"), |out| {
        cpu.regroup_into(&plan, workload.samples(), [&pooled], out)
    });
}
