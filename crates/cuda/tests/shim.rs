//! Runs the suite on the host shim, which needs Linux.

mod suite;

use libtest_mimic::Arguments;

#[cfg(target_os = "linux")]
fn main() {
    serrate_shim::load();
    libtest_mimic::run(&Arguments::from_args(), suite::all()).exit();
}

#[cfg(not(target_os = "linux"))]
fn main() {
    let tests = suite::all().into_iter().map(|test| test.with_ignored_flag(true)).collect();
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}
