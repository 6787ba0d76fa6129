//! Times the operators on batches shaped like real ones, with fresh and with reused outputs.
//!
//! `cargo bench -p serrate-cpu -- bucketize/wide` runs the rows whose name contains that text.
//! With `SERRATE_SWEEP` set, the batches are those that nothing is tuned for.

mod batches;
mod bucketize;
mod jagged;
mod permute;
mod pool;
mod scan;

use std::time::Duration;

use criterion::Criterion;
use serrate_cpu::Cpu;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    let cpu = Cpu::detect();
    let bench = |batch| {
        bucketize::bench(&mut criterion, &cpu, &batch);
        permute::bench(&mut criterion, &cpu, &batch);
        scan::bench(&mut criterion, &cpu, &batch);
        jagged::bench(&mut criterion, &cpu, &batch);
    };
    match std::env::var_os("SERRATE_SWEEP") {
        Some(_) => batches::sweep().for_each(bench),
        None => batches::standard().into_iter().for_each(bench),
    }
    pool::bench(&mut criterion, &cpu);
    criterion.final_summary();
}

/// Times `operator`, an `_into` form, as `name/fresh` and as `name/reused`.
fn fresh_and_reused<O: Default>(
    criterion: &mut Criterion,
    name: &str,
    operator: impl Fn(&mut O) -> serrate_core::Result<()>,
) {
    criterion.bench_function(&format!("{name}/fresh"), |bencher| {
        bencher.iter(|| {
            let mut out = O::default();
            operator(&mut out).unwrap();
            out
        });
    });
    let mut out = O::default();
    criterion.bench_function(&format!("{name}/reused"), |bencher| {
        bencher.iter(|| operator(&mut out).unwrap());
    });
}
