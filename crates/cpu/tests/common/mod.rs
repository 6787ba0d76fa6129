//! Runs a family's goldens and random cases at every SIMD level, on 1, 2 and 7 threads.

use serrate_cpu::{Cpu, Serial};
use serrate_golden::{Family, suite};

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Every level on each number of threads. The small grain splits even small cases into several tasks.
pub fn backends() -> Vec<Cpu> {
    let variants = |cpu: Cpu| {
        [
            cpu.clone().with_parallel(Serial),
            cpu.clone().with_parallel(pool(2)),
            cpu.with_parallel(pool(7)).with_grain(64),
        ]
    };
    Cpu::every_level().into_iter().flat_map(variants).collect()
}

/// Holds each of the [`backends`] equal to the reference.
pub fn check(family: &Family<Cpu>) {
    let backends = backends();
    backends.iter().for_each(|cpu| suite::goldens(family, cpu));
    suite::random(family, &backends, 0..600, 40);
    suite::random(family, &backends, 1000..1300, 5000);
    suite::random(family, &backends, 2000..2030, 150_000);
}
