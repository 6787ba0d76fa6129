//! Holds the tuned kernels equal to the reference.

mod common;

use serrate_golden::families::{bucketize, permute, scan};

#[test]
fn bucketize() {
    common::check(&bucketize::family());
}

#[test]
fn permute() {
    common::check(&permute::family());
}

#[test]
fn scan() {
    common::check(&scan::family());
}
