//! What samplers promise, on every kind of source.

mod common;

use std::collections::HashSet;

use common::{batches, every_source, loader};
use serrate_data::Sampler;
use tempfile::tempdir;

#[test]
fn ranks_share_every_row_once_and_take_the_same_steps() {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for case in 0..40 {
        let (world, size) = (random.usize(1..5), random.usize(1..7));
        // Most cases are within a row or two of a whole number of steps.
        let near = (random.usize(0..5) * world * size + random.usize(0..4)).saturating_sub(1);
        let rows = if case % 4 == 0 { random.usize(0..120) } else { near };
        let shuffled = Sampler::shuffled(case).window(random.usize(1..40));
        let samplers = [Sampler::sequential(), shuffled, shuffled.drop_remainder()];

        for source in every_source(folder.path(), rows as i64, random.usize(1..30)) {
            for (sampler, drops) in samplers.into_iter().zip([false, false, true]) {
                let rank =
                    |rank| batches(loader(&source, size).sampler(sampler.distributed(rank, world)));
                let ranks: Vec<_> = (0..world).map(rank).collect();
                let context = format!("{rows} rows, {size} a batch, {sampler:?}: {ranks:?}");

                let steps = if drops { rows / (world * size) } else { rows.div_ceil(world * size) };
                assert_eq!(
                    sampler.distributed(0, world).steps(rows as u64, size).unwrap(),
                    steps as u64
                );
                for rank in &ranks {
                    assert_eq!(rank.len(), steps, "{context}");
                    let least =
                        if drops { size } else { usize::from(rank.concat().len() >= steps) };
                    assert!(
                        rank.iter().all(|batch| (least..=size).contains(&batch.len())),
                        "{context}"
                    );
                }
                let all = ranks.concat().concat();
                assert_eq!(all.len(), if drops { steps * world * size } else { rows }, "{context}");
                assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len(), "{context}");
            }
        }
    }
}

#[test]
fn order_follows_seed_and_epoch_and_nothing_else() {
    let folder = tempdir().unwrap();
    for source in every_source(folder.path(), 300, 23) {
        assert_eq!(batches(loader(&source, 7)).concat(), Vec::from_iter(0..300));

        let sampler = |seed| Sampler::shuffled(seed).window(32).distributed(1, 2);
        let order = |seed, size| loader(&source, size).sampler(sampler(seed));
        let first = batches(order(1, 7)).concat();
        for (size, threads, prefetch) in [(7, 1, 1), (50, 7, 3), (1, 3, 100), (usize::MAX, 2, 2)] {
            assert_eq!(batches(order(1, size).threads(threads).prefetch(prefetch)).concat(), first);
        }
        let second = batches(order(1, 7).epochs(1..2)).concat();
        assert_eq!(batches(order(1, 7).epochs(0..2)).concat(), [&first[..], &second].concat());
        let other_seed = batches(order(2, 7)).concat();
        assert!(first != second && first != other_seed && second != other_seed);
    }
}

#[test]
fn a_window_that_holds_every_row_shuffles_uniformly() {
    let folder = tempdir().unwrap();
    let [source, ..] = every_source(folder.path(), 4, 4);
    let epochs = batches(loader(&source, 4).sampler(Sampler::shuffled(1)).epochs(0..1200));
    let orders: HashSet<_> = epochs.iter().collect();
    assert_eq!(orders.len(), 24);
    let excess = |order| epochs.iter().filter(|&epoch| epoch == order).count() as f64 - 50.0;
    let chi_squared: f64 = orders.into_iter().map(|order| excess(order).powi(2) / 50.0).sum();
    assert!(chi_squared < 50.0, "{chi_squared} is past the 99.9th percentile");
}

#[test]
fn even_one_row_group_mixes_distant_rows_and_changes_ranks() {
    let folder = tempdir().unwrap();
    let [source, ..] = every_source(folder.path(), 1000, 1000);
    let sampler = Sampler::shuffled(1).window(40);
    for batch in batches(loader(&source, 40).sampler(sampler)) {
        assert_eq!(batch.iter().map(|row| row / 250).collect::<HashSet<_>>().len(), 4);
    }
    let half = batches(loader(&source, 500).sampler(sampler.distributed(0, 2)).epochs(0..8));
    assert!(half.concat().into_iter().collect::<HashSet<_>>().len() > 900);
}

#[test]
fn settings_out_of_range_are_named() {
    let source = common::stream(&common::table(0..1), 1);
    let plain = || loader(&source, 1);
    for (builder, message) in [
        (loader(&source, 0), "batch_size is 0, but must be at least 1"),
        (plain().sampler(Sampler::shuffled(1).window(0)), "window is 0"),
        (plain().sampler(Sampler::sequential().distributed(0, 0)), "world_size is 0"),
        (plain().sampler(Sampler::sequential().distributed(2, 2)), "rank is 2"),
        (plain().threads(0), "threads is 0, but must be from 1 to 1024"),
        (plain().prefetch(1 << 30), "prefetch is 1073741824"),
    ] {
        assert!(builder.build().unwrap_err().to_string().starts_with(message), "{message}");
    }
}

#[test]
fn endless_epochs_of_no_rows_end() {
    let folder = tempdir().unwrap();
    for source in every_source(folder.path(), 0, 1) {
        assert!(batches(loader(&source, 4).epochs(0..u64::MAX)).is_empty());
    }
}
