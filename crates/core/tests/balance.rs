//! The planner of balanced boundaries.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serrate_core::prelude::*;

fn load(sample: &[i32], start: i32, end: i32) -> usize {
    sample.iter().filter(|id| (start..end).contains(id)).count()
}

/// The least peak load of any boundaries from `start`, by trying them all.
fn best_peak(sample: &[i32], start: i32, rows: i32, loads: &[usize], cap: i32) -> Option<usize> {
    let Some((own, later)) = loads.split_first() else {
        return (start == rows).then_some(0);
    };
    let peak =
        |end| Some(best_peak(sample, end, rows, later, cap)?.max(own + load(sample, start, end)));
    (start..=rows.min(start + cap)).filter_map(peak).min()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_boundaries_have_a_lower_peak(
        (rows, sample) in (1..12).prop_flat_map(|rows| (Just(rows), prop::collection::vec(0..rows, 0..20))),
        loads in prop::collection::vec(prop_oneof![Just(0), 0..9usize], 1..5),
        cap in 0..14,
    ) {
        let buckets = loads.len();
        let balance = Balance::new(buckets, rows).max_rows(cap).on_top_of(loads.clone());
        let planned = balance.boundaries(&sample).ok();
        let peak = planned.map(|cuts| {
            assert_eq!((cuts.len(), cuts[0], cuts[buckets]), (buckets + 1, 0, rows));
            assert!(cuts.windows(2).all(|pair| (0..=cap).contains(&(pair[1] - pair[0]))));
            (0..buckets).map(|j| loads[j] + load(&sample, cuts[j], cuts[j + 1])).max().unwrap()
        });
        prop_assert_eq!(peak, best_peak(&sample, 0, rows, &loads, cap));
    }
}

#[test]
fn an_empty_sample_splits_the_rows_evenly() {
    assert_eq!(Balance::new(4, 10).boundaries(&[]).unwrap(), [0, 3, 6, 8, 10]);
    assert_eq!(Balance::new(2, 0).boundaries(&[]).unwrap(), [0, 0, 0]);
}

#[test]
fn one_popular_id_leaves_the_rest_even() {
    let sample: Vec<i64> = (1..=30).chain([0; 100]).collect();
    assert_eq!(Balance::new(4, 31).boundaries(&sample).unwrap(), [0, 1, 11, 21, 31]);
    let mirrored: Vec<_> = sample.iter().map(|id| 30 - id).collect();
    assert_eq!(Balance::new(4, 31).boundaries(&mirrored).unwrap(), [0, 10, 20, 30, 31]);
}

#[test]
fn the_largest_table_does_not_overflow() {
    let cuts = Balance::new(2, i64::MAX).boundaries(&[i64::MAX - 2, i64::MAX - 1]).unwrap();
    assert_eq!(cuts, [0, i64::MAX - 1, i64::MAX]);
}

#[test]
fn mistakes_are_named() {
    let message =
        |balance: Balance<i64>, sample: &[i64]| balance.boundaries(sample).unwrap_err().to_string();
    assert_eq!(message(Balance::new(2, 10), &[1, 10]), "sample[1] is 10, but must be in 0..10");
    assert_eq!(message(Balance::new(2, -1), &[]), "rows is -1, but must not be negative");
    assert_eq!(message(Balance::new(0, 10), &[]), "buckets is 0, but must be in 1..=1048576");
    assert!(
        message(Balance::new(3, 10).max_rows(3), &[])
            .starts_with("max_rows is 3, but must be at least 4")
    );
}
