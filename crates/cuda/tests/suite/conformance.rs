//! Holds the kernels equal to the reference, errors included.

use libtest_mimic::Trial;
use serrate_golden::families::{
    accumulate, bucketize, merge, pad, permute, range, regroup, scan, unique,
};

use super::family;

pub fn tests() -> Vec<Trial> {
    let families = [
        family("bucketize", bucketize::family),
        family("permute", permute::family),
        family("scan", scan::family),
        family("range", range::family),
        family("pad", pad::family),
        family("regroup", regroup::family),
        family("unique", unique::family),
        family("accumulate", accumulate::family),
        family("merge", merge::family),
    ];
    families.into_iter().flatten().collect()
}
