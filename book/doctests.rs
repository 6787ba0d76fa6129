//! The book's and the README's Rust examples, as doctests: one module per page.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
