//! Holds the tuned kernels equal to the reference. Pooling has a file of its own.

mod common;

macro_rules! conformance {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            common::check(&serrate_golden::families::$family::family());
        }
    )*};
}

conformance!(accumulate bucketize merge pad permute range regroup scan unique);
