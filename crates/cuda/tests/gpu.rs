//! Runs the suite on GPU 0. Where there is none, its tests are reported as ignored.

mod suite;

use libtest_mimic::Arguments;
use serrate_core::Constraint;
use serrate_cuda::Cuda;

fn main() {
    let mut arguments = Arguments::from_args();
    // A graph capture forbids some of what other tests do, in the whole process.
    arguments.test_threads = Some(1);
    let missing = Cuda::new(0).err();
    let mut tests: Vec<_> =
        suite::all().into_iter().map(|test| test.with_ignored_flag(missing.is_some())).collect();
    if let Some(error) = missing {
        eprintln!("skipping the tests that need a GPU: {error}");
        tests.push(suite::test("a_missing_gpu_is_a_device_error", move || {
            assert_eq!(error.constraint(), Constraint::Device);
        }));
    }
    libtest_mimic::run(&arguments, tests).exit();
}
