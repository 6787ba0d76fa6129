//! The tests that run both on the host shim and on a GPU.

mod conformance;
mod device_plans;
mod extremes;
mod pool;
pub mod streams;

use libtest_mimic::Trial;
use serrate_cuda::Cuda;
use serrate_golden::{Family, suite};

/// The number of random cases, as a percentage of the usual.
const EFFORT: &str = "SERRATE_CUDA_EFFORT";

/// Tests named after their functions.
macro_rules! named {
    ($($name:ident),* $(,)?) => { vec![$($crate::suite::test(stringify!($name), $name)),*] };
}
pub(crate) use named;

pub fn cuda() -> Cuda {
    Cuda::new(0).unwrap()
}

pub fn test(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

/// A family's goldens, and its random cases within a tile, of a few tiles and of many.
pub fn family(name: &str, family: fn() -> Family<Cuda>) -> Vec<Trial> {
    let percent = std::env::var(EFFORT).map_or(100, |effort| effort.parse().expect(EFFORT));
    let random = |size, first: u64, cases: u64, scale| {
        let seeds = first..first + (cases * percent).div_ceil(100);
        test(format!("{name}::{size}"), move || suite::random(&family(), &[cuda()], seeds, scale))
    };
    vec![
        test(format!("{name}::goldens"), move || suite::goldens(&family(), &cuda())),
        random("small", 0, 300, 40),
        random("medium", 1 << 20, 80, 6000),
        random("large", 2 << 20, 12, 100_000),
    ]
}

pub fn all() -> Vec<Trial> {
    [
        conformance::tests(),
        pool::tests(),
        device_plans::tests(),
        extremes::tests(),
        streams::tests(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
