//! Arrow arrays to batches, and back.

mod bags;
mod columns;
mod export;
mod piece;
mod samples;
mod value;

pub use bags::Bags;
pub use columns::Columns;
pub use export::to_record_batch;
pub use samples::Samples;
pub use value::{Id, Value, Weight};

pub(crate) use columns::Selection;
pub(crate) use piece::{Decoder, Piece, Slice};
