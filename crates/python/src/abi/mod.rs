//! LibTorch's stable C ABI behind safe types. The crate's `unsafe` code is here, apart from the
//! borrowing of device memory.

mod dtype;
mod exports;
mod host;
mod output;
mod shim;
mod stack;
mod table;
mod tensor;

pub use output::Output;
pub use shim::{Shim, shim};
pub use table::Table;
pub use tensor::{Layout, Place, Tensor};
