//! Saving a loader's position, and continuing from it.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{batches, drain, every_source, groups_of, loader, table, write_ipc, write_parquet};
use serrate_data::{Columns, ErrorKind, Loader, LoaderBuilder, LoaderState, Sampler, Source};
use tempfile::tempdir;

fn state_after(builder: &LoaderBuilder<i64, f32>, batches: usize) -> LoaderState {
    let mut loader = builder.clone().build().unwrap();
    drain(loader.by_ref().take(batches));
    serde_json::from_str(&serde_json::to_string(loader.state()).unwrap()).unwrap()
}

fn mismatch<T: std::fmt::Debug>(result: serrate_data::Result<T>) -> &'static str {
    match result.unwrap_err().kind() {
        ErrorKind::Resume { what, .. } => what,
        other => panic!("{other}"),
    }
}

#[test]
fn every_position_resumes_with_the_batches_that_would_have_come() {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(2));
    for case in 0..6 {
        let (world, size) = (random.usize(1..4), random.usize(3..9));
        let rows = if case % 2 == 0 { 4 * world * size + 1 } else { random.usize(20..50) };
        let shuffled = Sampler::shuffled(case).window(random.usize(5..20));
        let sampler =
            [Sampler::sequential(), shuffled, shuffled.drop_remainder()][case as usize % 3];
        let sampler = sampler.distributed(random.usize(..world), world);

        for source in every_source(folder.path(), rows as i64, random.usize(5..60)) {
            let builder = loader(&source, size).sampler(sampler).epochs(3..5);
            let all = batches(builder.clone());
            for taken in 0..=all.len() + 1 {
                let state = state_after(&builder, taken);
                let mut resumed = builder.clone().threads(1).prefetch(3).resume(&state).unwrap();
                assert_eq!(resumed.state(), &state);
                let mut rest = drain(resumed.by_ref().take(1));
                assert_eq!(resumed.state(), &state_after(&builder, taken + 1));
                rest.extend(drain(resumed));
                assert_eq!(rest, all[taken.min(all.len())..], "{rows} rows, {sampler:?}, {taken}");
            }
        }
    }
}

#[test]
fn a_finished_run_can_be_extended() {
    let folder = tempdir().unwrap();
    for source in every_source(folder.path(), 20, 7) {
        let builder = loader(&source, 8).sampler(Sampler::shuffled(1));
        let state = state_after(&builder, 99);
        assert_eq!((state.epoch(), state.step()), (1, 0));
        let more = builder.clone().epochs(0..2).resume(&state).unwrap();
        assert_eq!(drain(more), batches(builder.epochs(1..2)));
    }
}

#[test]
fn resuming_does_not_read_the_files_that_are_done() {
    let folder = tempdir().unwrap();
    let part = |part: i64| folder.path().join(format!("{part:02}"));
    (0..40).for_each(|i| write_parquet(&part(i), &table(i * 5..i * 5 + 5), groups_of(5)));
    let source = Source::open(folder.path()).unwrap();
    // Step 15 starts at row 120, which is also the start of a window.
    for sampler in [Sampler::shuffled(1).window(12), Sampler::sequential()] {
        let builder = loader(&source, 8).sampler(sampler);
        let (all, state) = (batches(builder.clone()), state_after(&builder, 15));
        let rest = all[15..].concat();
        let done: Vec<_> = (0..40).filter(|&i| rest.iter().all(|row| row / 5 != i)).collect();
        assert!(done.len() >= 19);

        done.iter().for_each(|&i| fs::rename(part(i), part(i + 100)).unwrap());
        assert_eq!(drain(builder.resume(&state).unwrap()), all[15..]);
        done.iter().for_each(|&i| fs::rename(part(i + 100), part(i)).unwrap());
    }
}

#[test]
fn other_settings_are_refused() {
    let folder = tempdir().unwrap();
    let sampler = Sampler::shuffled(1).distributed(0, 2);
    for source in every_source(folder.path(), 40, 7) {
        let state = state_after(&loader(&source, 4).sampler(sampler), 2);
        let with = |sampler| mismatch(loader(&source, 4).sampler(sampler).resume(&state));
        assert_eq!(with(Sampler::shuffled(2).distributed(0, 2)), "seed");
        assert_eq!(with(sampler.window(9)), "window");
        assert_eq!(with(sampler.distributed(1, 2)), "rank");
        assert_eq!(with(sampler.distributed(0, 3)), "world size");
        assert_eq!(with(sampler.drop_remainder()), "drop_remainder");
        assert_eq!(mismatch(loader(&source, 5).sampler(sampler).resume(&state)), "batch size");
        let columns = Loader::builder(source.clone(), Columns::new(["row"]), 4);
        assert_eq!(mismatch(columns.sampler(sampler).resume(&state)), "features");
        let narrow = Loader::builder(source.clone(), common::columns().id_type::<i32>(), 4);
        assert_eq!(mismatch(narrow.sampler(sampler).resume(&state)), "id type");
    }
}

#[test]
fn other_data_is_refused_but_a_copy_is_not() {
    let folder = tempdir().unwrap();
    let [first, copy, other] = ["first", "copy", "other"].map(|name| folder.path().join(name));
    let from = |path: &Path| loader(&Source::open(path).unwrap(), 4);
    write_ipc(&first, &table(16..32), 8, None);
    let state = state_after(&from(&first), 2);

    fs::copy(&first, &copy).unwrap();
    assert_eq!(drain(from(&copy).resume(&state).unwrap())[0], [24, 25, 26, 27]);
    // The same size and the same footer.
    write_ipc(&other, &table(32..48), 8, None);
    assert_eq!(mismatch(from(&other).resume(&state)), "data of digest");
    write_ipc(&other, &table(16..33), 8, None);
    assert_eq!(mismatch(from(&other).resume(&state)), "row count");

    let stream = |rows| loader(&common::stream(&table(rows), 5), 4);
    let state = state_after(&stream(16..32), 3);
    assert_eq!(mismatch(stream(32..48).resume(&state)), "data of digest");
    assert_eq!(mismatch(stream(16..20).resume(&state)), "step");
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn fixture_loader(source: &Source) -> LoaderBuilder<i64, f32> {
    loader(source, 6).sampler(Sampler::shuffled(7).window(8).distributed(1, 2)).epochs(0..2)
}

/// Never regenerate these fixtures: users hold states like them. A change of format or of order
/// needs a new version, and new fixtures beside these.
#[test]
fn states_of_version_1_resume_where_they_were_saved() {
    let resume = |name, source| {
        let state = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
        drain(fixture_loader(&source).resume(&state).unwrap()).concat()
    };
    let files = resume("state-v1-files.json", Source::open(fixture("rows.parquet")).unwrap());
    assert_eq!(files, [25, 17, 49, 55, 27, 57, 18, 19, 50, 58, 51, 26, 28, 52, 20, 29, 59, 21]);
    let stream = resume("state-v1-stream.json", common::stream(&table(0..60), 16));
    assert_eq!(stream, [23, 19, 27, 29, 39, 45, 33, 35, 41, 47, 43, 37, 53, 57, 49, 55, 59, 51]);
}

#[test]
fn damaged_and_newer_states_are_refused() {
    let text = fs::read_to_string(fixture("state-v1-files.json")).unwrap();
    let edited = |from, to| serde_json::from_str::<LoaderState>(&text.replace(from, to));
    let newer = edited("\"version\": 1,", "\"version\": 2, \"more\": 0,").unwrap_err();
    assert!(newer.to_string().starts_with("the loader state has version 2"));
    assert!(edited("\"digest\": \"", "\"digest\": \"x").is_err());

    let builder = fixture_loader(&Source::open(fixture("rows.parquet")).unwrap());
    assert_eq!(mismatch(builder.resume(&edited("\"step\": 2", "\"step\": 6").unwrap())), "step");
}
