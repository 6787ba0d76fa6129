//! The sparse-feature operators of recommender systems: their types, plans and constraints, and
//! a plain [`Reference`] implementation. `serrate-cpu` and `serrate-cuda` give the same bits fast.
//!
//! ```
//! use serrate_core::prelude::*;
//!
//! let plan = Bucketize::<i64>::builder(2).feature(Split::blocks(50)).build()?;
//! let batch = Batch::from_lengths(1, &[2, 1], &[7, 93, 60])?;
//! let routed = Reference.bucketize(&plan, batch)?;
//! assert_eq!(routed.bucket(1).ids(), [43, 10]);
//! # Ok::<(), serrate_core::Error>(())
//! ```
//!
//! Each operator family is a module with one trait, which every backend implements. A trait's
//! provided methods are the typed API. Its required `run_*` methods take [type-erased](Array)
//! arrays, for backends and for bindings to dynamically typed languages.
//!
//! The [book](https://serrate-rs.github.io/serrate/) specifies each operator.

#![forbid(unsafe_code)]

mod array;
mod backend;
mod batch;
mod batch_buf;
mod divisor;
mod element;
mod error;
mod memory;

pub mod check;
pub mod reference;

pub mod accumulate;
pub mod bucketize;
pub mod keyed;
pub mod merge;
pub mod pad;
pub mod permute;
pub mod pool;
pub mod range;
pub mod regroup;
pub mod scan;
pub mod unique;

pub use array::{Array, Ints, Jagged, Rows};
pub use backend::Backend;
pub use batch::Batch;
pub use batch_buf::BatchBuf;
pub use divisor::Divisor;
pub use element::{DType, Element, Integer};
pub use error::{Constraint, Error, Result, Value};
pub use memory::{Buffer, Host, Input, Memory, Slice};
pub use reference::Reference;
pub use {half, ndarray};

/// The operator traits, and the types that most programs need.
pub mod prelude {
    pub use crate::accumulate::AccumulateOps;
    pub use crate::bucketize::{Balance, Bucketize, BucketizeOps, Bucketized, Split};
    pub use crate::keyed::KeyedBatch;
    pub use crate::merge::{Merge, MergeOps};
    pub use crate::pad::{Nest, PadOps};
    pub use crate::permute::{PermuteOps, Picks};
    pub use crate::pool::{PoolOps, Window};
    pub use crate::range::RangeOps;
    pub use crate::regroup::{Regroup, RegroupOps};
    pub use crate::scan::{Cumsum, ScanOps};
    pub use crate::unique::{Tables, UniqueOps};
    pub use crate::{Backend, Batch, BatchBuf, Reference};
}
