//! What only the shim can observe: the backend's use of the driver, and the shim's own rigour.

use std::process::Command;

use libtest_mimic::Trial;
use serrate_core::prelude::*;
use serrate_shim::counters;

use crate::suite::streams::{batch, plan};
use crate::suite::{cuda, named, test};

/// Files whose every barrier is needed, and a test that runs them.
const BARRIERS: [(&str, &str, &str); 4] = [
    ("common.cuh", include_str!("../../kernels/common.cuh"), "scan::medium"),
    ("scan.cuh", include_str!("../../kernels/scan.cuh"), "scan::medium"),
    ("segments.cuh", include_str!("../../kernels/segments.cuh"), "permute::medium"),
    ("partition.cuh", include_str!("../../kernels/partition.cuh"), "bucketize::medium"),
];

pub fn tests() -> Vec<Trial> {
    let mut tests = named![
        known_sizes_need_no_wait_and_a_plan_uploads_once,
        an_unknown_total_needs_one_wait,
        nothing_is_leaked,
    ];
    for (file, source, victim) in BARRIERS {
        for (line, _) in
            (1..).zip(source.lines()).filter(|(_, text)| text.contains("__syncthreads"))
        {
            let site = format!("{file}:{line}");
            let name = format!("a_removed_barrier_is_caught::{site}");
            tests.push(test(name, move || fails_without(&site, victim)));
        }
    }
    tests
}

/// Runs a test in another process, since a kernel that lacks a barrier may well crash.
fn fails_without(barrier: &str, victim: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", victim]).env("SIMT_SKIP_BARRIER", barrier).env("RUST_BACKTRACE", "0");
    let output = command.env_remove("SERRATE_CUDA_EFFORT").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"), "{output:?}");
    assert!(!output.status.success(), "{victim} passes without the barrier");
}

fn known_sizes_need_no_wait_and_a_plan_uploads_once() {
    let (cuda, plan, (lengths, ids)) = (cuda(), plan(), batch(0));
    let (lengths, ids) = (cuda.upload(&lengths).unwrap(), cuda.upload(&ids).unwrap());
    let (swap, batch) =
        (cuda.upload(&[1, 0]).unwrap(), Batch::from_lengths(2, &lengths, &ids).unwrap());
    let before = counters();
    for _ in 0..3 {
        cuda.bucketize(&plan, batch).unwrap();
        cuda.permute_2d(Picks::with_total(&swap, 10_000), batch).unwrap();
        cuda.cumsum(Cumsum::Complete, &lengths).unwrap();
    }
    let after = counters();
    assert_eq!(after.synchronizations, before.synchronizations);
    assert_eq!(after.uploads, before.uploads + 1);
    assert_eq!(after.launches, before.launches + 3 * (4 + 2 + 1));
}

fn an_unknown_total_needs_one_wait() {
    let cuda = cuda();
    let (lengths, ids) = (cuda.upload(&[1, 2]).unwrap(), cuda.upload(&[5, 6, 7]).unwrap());
    let (picks, before) = (cuda.upload(&[1, 1]).unwrap(), counters());
    assert_eq!(cuda.permute_1d(&picks, Batch::flat(&lengths, &ids)).unwrap().values().len(), 4);
    assert_eq!(counters().synchronizations, before.synchronizations + 1);
}

fn nothing_is_leaked() {
    let before = counters().live_allocations;
    let cuda = cuda();
    let (lengths, ids) = (cuda.upload(&[1, 1]).unwrap(), cuda.upload(&[5i64, 6]).unwrap());
    for size in 1..200 {
        let builder = Bucketize::builder(2).feature(Split::blocks(size)).feature(Split::blocks(7));
        let batch = Batch::from_lengths(2, &lengths, &ids).unwrap();
        cuda.bucketize(&builder.build().unwrap(), batch).unwrap();
    }
    assert!(counters().live_allocations - before < 100, "old plans are kept");
    drop((cuda, lengths, ids));
    assert_eq!(counters().live_allocations, before);
}
