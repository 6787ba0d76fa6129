//! The jagged toolkit, held equal to the reference.

mod common;

use serrate_golden::families::{accumulate, merge, pad, range, regroup, unique};

#[test]
fn ranges() {
    common::check(&range::family());
}

#[test]
fn padding() {
    common::check(&pad::family());
}

#[test]
fn regrouping() {
    common::check(&regroup::family());
}

#[test]
fn deduplication() {
    common::check(&unique::family());
}

#[test]
fn select_gradients() {
    common::check(&accumulate::family());
}

#[test]
fn merging() {
    common::check(&merge::family());
}
