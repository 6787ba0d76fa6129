//! serrate's operators on SIMD and threads. [`Cpu`] implements every trait of `serrate-core`.
//!
//! ```
//! use serrate_core::prelude::*;
//! use serrate_cpu::Cpu;
//!
//! let cpu = Cpu::detect();
//! assert_eq!(cpu.cumsum(Cumsum::Complete, &[2, 0, 3])?, [0, 2, 2, 5]);
//! # Ok::<(), serrate_core::Error>(())
//! ```
//!
//! The SIMD level is chosen at run time, so no `target-cpu` flag is needed. Results never depend
//! on it, nor on the number of threads.

mod bags;
mod cpu;
mod output;
mod pages;
mod parallel;
mod rows;
mod segments;
mod word;

mod accumulate;
mod bucketize;
mod pad;
mod permute;
mod pool;
mod range;
mod regroup;
mod scan;
mod unique;

pub use cpu::Cpu;
pub use output::Sink;
pub use parallel::{Parallel, Rayon, Serial};
