//! Bucketize in five variants, its inverses, and the planner of its boundaries.

use criterion::Criterion;
use serrate_core::Integer;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

use crate::batches::Workload;
use crate::fresh_and_reused;

pub fn bench(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    let first_feature: i32 = workload.lengths[..workload.samples()].iter().sum();
    let (sample, balance) =
        (&workload.ids[..first_feature as usize], Balance::new(workload.ranks, workload.rows[0]));
    criterion.bench_function(&format!("balance/{}", workload.name), |bencher| {
        bencher.iter(|| balance.boundaries(sample).unwrap());
    });
    match workload.narrow_ids {
        true => bench_ids::<i32>(criterion, cpu, workload),
        false => bench_ids::<i64>(criterion, cpu, workload),
    }
}

fn bench_ids<I: Integer>(criterion: &mut Criterion, cpu: &Cpu, workload: &Workload) {
    let (ranks, mut rng) = (workload.ranks, fastrand::Rng::with_seed(3));
    let ids: Vec<I> = workload.ids();
    let hashed: Vec<_> = ids.iter().map(|_| I::wrap(rng.i64(..))).collect();
    let weights: Vec<_> = ids.iter().map(|_| rng.f32()).collect();
    let batch = |ids| Batch::from_lengths(workload.features(), &workload.lengths, ids).unwrap();

    let blocks =
        workload.rows.iter().map(|rows| Split::blocks(I::wrap((rows - 1) / ranks as i64 + 1)));
    let blocks = Bucketize::builder(ranks).features(blocks);
    let boundaries = Bucketize::builder(ranks).features(workload.rows.iter().map(|&rows| {
        let mut cuts: Vec<_> =
            (1..ranks).map(|_| rng.i64(0..rows)).chain([0, rows]).map(I::wrap).collect();
        cuts.sort();
        Split::boundaries(cuts)
    }));

    let name = |variant| format!("bucketize/{}/{variant}", workload.name);
    for (variant, plan, ids) in [
        ("uniform", blocks.clone(), &ids),
        ("boundaries", boundaries, &ids),
        ("sequence", blocks.clone().with_restore_order(), &ids),
        ("hashed", blocks.clone(), &hashed),
    ] {
        let plan = plan.build().unwrap();
        fresh_and_reused(criterion, &name(variant), |out| {
            cpu.bucketize_into(&plan, batch(ids), out)
        });
    }
    let (plan, weighted) =
        (blocks.clone().with_positions().build().unwrap(), batch(&ids).weighted(&weights).unwrap());
    fresh_and_reused(criterion, &name("weighted"), |out| cpu.bucketize_into(&plan, weighted, out));

    let plan = blocks.with_restore_order().with_bucket_mapping().build().unwrap();
    let routed = cpu.bucketize(&plan, batch(&ids)).unwrap();
    let name = |operator| format!("inverse/{}/{operator}", workload.name);
    fresh_and_reused(criterion, &name("unbucketize"), |out| {
        cpu.unbucketize_into(&plan, &routed, out)
    });
    fresh_and_reused(criterion, &name("restore order"), |out| {
        cpu.restore_order_into(
            &workload.lengths,
            routed.lengths(),
            routed.bucket_mapping().unwrap(),
            out,
        )
    });
}
