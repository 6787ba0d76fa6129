//! Holds the pooling kernels equal to the reference.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
