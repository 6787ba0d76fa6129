//! Holds the kernels equal to the reference, errors included.

use libtest_mimic::Trial;
use serrate_golden::families::{bucketize, permute, scan};

use super::family;

pub fn tests() -> Vec<Trial> {
    let families = [
        family("bucketize", bucketize::family),
        family("permute", permute::family),
        family("scan", scan::family),
    ];
    families.into_iter().flatten().collect()
}
