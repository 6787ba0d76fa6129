//! Descriptors, threads and read-ahead. It counts them for the whole process, so it is one test.

#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use common::{groups_of, loader, table, write_parquet};
use serrate_data::arrow_array::RecordBatchIterator;
use serrate_data::{Sampler, Source};

fn count(what: &str) -> usize {
    fs::read_dir(format!("/proc/self/{what}")).unwrap().count()
}

/// Linux lists a thread for a moment after it has been joined.
fn assert_settles(what: &str, expected: usize) {
    for _ in 0..1000 {
        if count(what) == expected {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("{} entries in {what}, not {expected}", count(what));
}

#[test]
fn a_loader_holds_little_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for part in 0..600 {
        write_parquet(&folder.path().join(part.to_string()), &table(0..3), groups_of(3));
    }
    let (descriptors, threads) = (count("fd"), count("task"));
    let source = Source::open(folder.path()).unwrap();
    assert_eq!(count("fd"), descriptors);

    for sampler in [Sampler::sequential(), Sampler::shuffled(1).window(400)] {
        let mut loader = loader(&source, 10).sampler(sampler).epochs(0..u64::MAX).build().unwrap();
        for samples in loader.by_ref().take(200) {
            assert_eq!(samples.unwrap().rows(), 10);
            assert!(count("fd") <= descriptors + 36);
        }
        assert!(count("task") > threads);
        drop(loader);
        assert_eq!(count("fd"), descriptors);
        assert_settles("task", threads);
    }

    let pulled = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&pulled);
    let endless = std::iter::repeat_with(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(table(0..10))
    });
    let source = Source::from_reader(RecordBatchIterator::new(endless, table(0..0).schema()));
    let mut loader = loader(&source, 10).prefetch(4).build().unwrap();
    assert_eq!(loader.by_ref().take(20).flatten().count(), 20);
    std::thread::sleep(Duration::from_millis(200));
    drop(loader);
    // Four that wait, two in each of the two threads, and one of look-ahead.
    assert!(pulled.load(Ordering::Relaxed) <= 20 + 4 + 2 * 2 + 1, "{pulled:?}");
    assert_eq!(Arc::strong_count(&pulled), 1, "the reader is dropped");
    assert_settles("task", threads);
}
