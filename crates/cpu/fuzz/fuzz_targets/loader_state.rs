//! Whatever loads as a loader's state is refused, or resumes with batches that the loader has.

#![no_main]

use std::sync::LazyLock;

use serrate_data::{Columns, Loader, LoaderBuilder, LoaderState, Sampler, Samples, Source};

/// The loader that the stored fixtures belong to.
static BUILDER: LazyLock<LoaderBuilder<i64, f32>> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/tests/fixtures/rows.parquet");
    let columns = Columns::new(["seen", "row"]).weights("seen", "dwell").pass_through(["note"]);
    let sampler = Sampler::shuffled(7).window(8).distributed(1, 2);
    Loader::builder(Source::open(path).unwrap(), columns, 6)
        .sampler(sampler)
        .epochs(0..2)
        .threads(1)
});

static BATCHES: LazyLock<Vec<Samples<i64, f32>>> =
    LazyLock::new(|| BUILDER.clone().build().unwrap().map(Result::unwrap).collect());

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(state) = serde_json::from_slice::<LoaderState>(text)
        && let Ok(resumed) = BUILDER.clone().resume(&state)
    {
        assert!(BATCHES.ends_with(&resumed.map(Result::unwrap).collect::<Vec<_>>()));
    }
});
