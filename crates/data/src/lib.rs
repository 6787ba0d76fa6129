//! From Arrow and Parquet data to keyed batches of sparse features: sharded, shuffled, resumable.
//!
//! ```no_run
//! use serrate_data::{Columns, Loader, Sampler, Source};
//!
//! let columns = Columns::new(["rated", "liked"]).weights("rated", "rating").pass_through(["label"]);
//! let loader = Loader::builder(Source::open("clicks/")?, columns, 8192)
//!     .sampler(Sampler::shuffled(7).distributed(0, 4))
//!     .build()?;
//! for samples in loader {
//!     let samples = samples?;
//!     println!("{} ids, {} labels", samples.sparse.ids().len(), samples.dense.num_rows());
//! }
//! # Ok::<(), serrate_data::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Borrow an Arrow column as a jagged array | [`Bags`] |
//! | Turn a record batch into a keyed batch, and back | [`Columns`], [`to_record_batch`] |
//! | Open files, folders and streams | [`Source`] |
//! | Shuffle rows and share them among ranks | [`Sampler`] |
//! | Decode in parallel, and resume | [`Loader`], [`LoaderState`] |
//!
//! The book's [Utility functions](https://serrate-rs.github.io/serrate/utilities.html) chapter
//! specifies each.

#![forbid(unsafe_code)]

mod error;
mod interop;
mod loader;
mod sampler;
mod schema;
mod source;

pub use error::{Error, ErrorKind, Result};
pub use interop::{Bags, Columns, Id, Samples, Value, Weight, to_record_batch};
pub use loader::{Loader, LoaderBuilder, LoaderState, STATE_FORMAT_VERSION};
pub use sampler::Sampler;
pub use source::Source;
pub use {arrow_array, arrow_ipc, arrow_schema, parquet};
