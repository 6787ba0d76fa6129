//! serrate's operators for PyTorch, registered through LibTorch's stable C ABI.
//!
//! The library links neither torch nor Python, so one build serves every version of both. Each
//! operator is a function from a backend and its arguments to its results, which its family's
//! `register` adds to the [`Table`] with its schema. `python/serrate/torch` has a module of the same
//! name for each family, with the docstrings, fake kernels and gradients.

#![deny(unsafe_code)]
#![allow(clippy::too_many_arguments, reason = "the operators have upstream's signatures")]

#[allow(unsafe_code)]
pub mod abi;
#[allow(unsafe_code)]
mod cuda;
mod device;
mod error;
mod gather;
mod schema;

mod accumulate;
mod balance;
mod bucketize;
mod pad;
mod permute;
mod pool;
mod range;
mod regroup;
mod scan;
mod select;
mod unique;

use serrate_cpu::Cpu;

pub use abi::{Layout, Output, Place, Table, Tensor};
pub use device::Device;
pub use error::{Error, Result};

fn kernels() -> Table {
    let mut table = Table::default();
    accumulate::register::<Cpu>(&mut table);
    balance::register(&mut table);
    bucketize::register::<Cpu>(&mut table);
    pad::register::<Cpu>(&mut table);
    permute::register::<Cpu>(&mut table);
    pool::register::<Cpu>(&mut table);
    range::register::<Cpu>(&mut table);
    regroup::register::<Cpu>(&mut table);
    scan::register::<Cpu>(&mut table);
    select::register::<Cpu>(&mut table);
    unique::register::<Cpu>(&mut table);
    cuda::register(&mut table);
    table
}

#[test]
fn every_kernel_has_the_signature_of_its_schema() {
    // Adding a kernel to the table compares the two.
    assert!(!kernels().is_empty());
}
