//! The golden cases, and the suite that runs them and random cases on any backend.
//!
//! A case is `golden/<operator>/<name>.toml`, in the terms of FBGEMM or PyTorch: the folder names
//! the operator, and `[args]` holds its arguments. Beside it, `<name>.snap` shows the inputs and
//! what the reference makes of them. `cargo xtask golden` writes the snapshots.
//!
//! `python/golden_cases.py` reads the same files for the tests that go through PyTorch.

mod case;
mod dice;
pub mod families;
mod stage;
pub mod suite;
mod tensor;

pub use case::{Arg, Case, Golden};
pub use dice::Dice;
pub use families::Family;
pub use stage::{Outputs, Staged};
pub use tensor::Tensor;
