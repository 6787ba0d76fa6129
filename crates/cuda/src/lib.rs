//! serrate's operators on NVIDIA GPUs, with the same bits and the same errors as on the CPU.
//!
//! The kernels are embedded as PTX, so building needs no CUDA toolkit and running needs only a
//! driver: CUDA 12.0 or later, on compute capability 7.5 or later.
//!
//! **This backend has been verified on a host simulation of CUDA only, not yet on a GPU.**
//!
//! ```no_run
//! use serrate_core::prelude::*;
//! use serrate_cuda::Cuda;
//!
//! let cuda = Cuda::new(0)?;
//! let (lengths, ids) = (cuda.upload(&[2, 0, 1])?, cuda.upload(&[7i64, 93, 4])?);
//! let plan = Bucketize::builder(2).feature(Split::blocks(50)).build()?;
//! let routed = cuda.bucketize(&plan, Batch::flat(&lengths, &ids))?;
//! assert_eq!(cuda.download(routed.ids())?, [7, 4, 43]);
//! # Ok::<(), serrate_core::Error>(())
//! ```
//!
//! Calls are queued on a stream and return at once. An error in the *contents* of an array is
//! found on the device, and returned by the next call, download or [`Cuda::synchronize`].

mod abi;
mod backend;
mod driver;
mod faults;
mod job;
mod memory;
mod stream;

mod bounds;
mod lengths;
mod partition;
mod table;

mod accumulate;
mod bucketize;
mod pad;
mod permute;
mod pool;
mod range;
mod regroup;
mod scan;
mod unique;

pub use backend::{Allocator, Cuda};
pub use bucketize::DeviceRouting;
pub use memory::{Device, DeviceBuffer, DeviceBytes, DeviceSlice, RawSink, Sink};
