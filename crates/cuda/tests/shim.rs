//! Runs the suite on the host shim, which needs Linux.

#[cfg(target_os = "linux")]
#[path = "suite/shim_only.rs"]
mod shim_only;
mod suite;

use libtest_mimic::Arguments;

#[cfg(target_os = "linux")]
fn main() {
    serrate_shim::load();
    let tests = suite::all().into_iter().chain(shim_only::tests()).collect();
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}

#[cfg(not(target_os = "linux"))]
fn main() {
    let tests = suite::all().into_iter().map(|test| test.with_ignored_flag(true)).collect();
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}
