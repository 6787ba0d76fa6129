//! The keyed batch, against a model that is a list of lists.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serrate_core::keyed::KeyedBatch;
use serrate_core::ndarray::array;
use serrate_core::{Batch, Constraint, Reference, Result};

type Keyed = KeyedBatch<i32, i64, f32>;
type Model = Vec<(String, Vec<Vec<i64>>)>;

fn build(model: &[(String, Vec<Vec<i64>>)]) -> Keyed {
    let batch = KeyedBatch::from_bags(model.iter().map(|(key, bags)| (key, bags))).unwrap();
    let weights = batch.ids().iter().map(|&id| id as f32 / 4.0).collect();
    batch.weighted(weights).unwrap()
}

fn samples_of(model: &Model, indices: &[usize]) -> Keyed {
    let pick = |bags: &[Vec<i64>]| indices.iter().map(|&i| bags[i].clone()).collect();
    build(&model.iter().map(|(key, bags)| (key.clone(), pick(bags))).collect::<Vec<_>>())
}

fn models() -> impl Strategy<Value = Model> {
    let features = |samples| vec(vec(vec(-99_i64..99, 0..4), samples), 1..5);
    let name = |all: Vec<_>| (0..).map(|key| format!("k{key}")).zip(all).collect();
    (0_usize..6).prop_flat_map(features).prop_map(name)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn keys_are_found_selected_split_and_joined(model in models(), cut in 0_usize..5) {
        let (batch, cut) = (build(&model), cut.min(model.len()));
        for (one, (key, feature)) in model.chunks(1).zip(batch.iter()) {
            assert_eq!(Keyed::from_batch([key], feature).unwrap(), build(one));
            assert_eq!(batch.get(key).unwrap().ids(), one[0].1.concat());
        }
        let picked: Model = model[cut..].iter().rev().cloned().collect();
        let keys: Vec<_> = picked.iter().map(|(key, _)| key).collect();
        assert_eq!(batch.select_keys(&Reference, &keys).unwrap(), build(&picked));

        let parts = batch.split_keys(&Reference, &[cut, model.len() - cut]).unwrap();
        assert_eq!(parts, [build(&model[..cut]), build(&model[cut..])]);
        assert_eq!(Keyed::concat_keys(&parts).unwrap(), batch);
    }

    #[test]
    fn samples_are_selected_split_and_joined(model in models(), picks in vec(0_usize..6, 0..8)) {
        let (batch, size) = (build(&model), model[0].1.len());
        let picks: Vec<_> = picks.into_iter().filter(|&pick| pick < size).collect();
        let indices: Vec<_> = picks.iter().map(|&pick| pick as i32).collect();
        assert_eq!(batch.select_samples(&Reference, &indices).unwrap(), samples_of(&model, &picks));

        let (cut, all) = (picks.first().copied().unwrap_or(0), Vec::from_iter(0..size));
        let parts = batch.split_samples(&Reference, &[cut, 0, size - cut]).unwrap();
        assert_eq!(parts, [&all[..cut], &[], &all[cut..]].map(|part| samples_of(&model, part)));
        assert_eq!(Keyed::concat_samples(&Reference, &parts).unwrap(), batch);
    }

    #[test]
    fn it_survives_serde(model in models()) {
        let batch = build(&model);
        let text = serde_json::to_string(&batch).unwrap();
        assert_eq!(serde_json::from_str::<Keyed>(&text).unwrap(), batch);
    }
}

fn example() -> Keyed {
    let batch = KeyedBatch::new(["a", "b"], vec![2, 0, 1, 1], vec![7, 93, 4, 60]).unwrap();
    batch.weighted(vec![0.5, 1.0, 2.0, 4.0]).unwrap()
}

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn it_pads_values_and_weights() {
    let batch = example();
    assert_eq!(batch.pad(&Reference, "a", 1, -1).unwrap(), array![[7], [-1]]);
    assert_eq!(batch.pad_weights(&Reference, "b", 2, 0.0).unwrap(), array![[2.0, 0.0], [4.0, 0.0]]);
    let all = array![[[7, 93], [0, 0]], [[4, 0], [60, 0]]];
    assert_eq!(batch.pad_all(&Reference, 2, 0).unwrap(), all);

    let plain = KeyedBatch::new(["a"], vec![1], vec![7]).unwrap();
    assert!(refusal(plain.pad_weights(&Reference, "a", 1, ())).starts_with("weights is absent"));
}

#[test]
fn rows_of_several_values_stay_whole() {
    let rows = Batch::from_lengths(2, &[1, 0, 1, 1], &[1, 2, 3, 4, 5, 6]).unwrap().with_width(2);
    let rows = rows.unwrap().weighted_rows(&[0_u8, 1, 2, 3, 4, 5, 6, 7, 8], 3).unwrap();
    let batch = KeyedBatch::from_batch(["a", "b"], rows).unwrap();
    let parts = batch.split_samples(&Reference, &[1, 1]).unwrap();
    assert_eq!(parts[1].to_string(), "a: [[]]\nb: [[[5, 6]*[6, 7, 8]]]");
    assert_eq!(KeyedBatch::concat_samples(&Reference, &parts).unwrap(), batch);
    let text = serde_json::to_string(&batch).unwrap();
    assert_eq!(serde_json::from_str::<KeyedBatch<i32, i32, u8>>(&text).unwrap(), batch);
}

#[test]
fn it_displays_briefly_unless_asked() {
    assert_eq!(example().to_string(), "a: [[7*0.5, 93*1.0], []]\nb: [[4*2.0], [60*4.0]]");
    let long = KeyedBatch::new(["x\n"], vec![10, 1], (0..11).collect()).unwrap();
    assert_eq!(long.to_string(), r"x\n: [[0, 1, 2, 3, 4, 5, 6, 7, ... 2 more], [10]]");
    assert_eq!(format!("{long:#}"), r"x\n: [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], [10]]");
    assert_eq!(build(&[]).to_string(), "(no keys)");
}

#[test]
fn building_checks_everything() {
    let new = |keys: &[&str], lengths: &[i64]| {
        KeyedBatch::new(keys.iter().copied(), lengths.to_vec(), vec![7, 8])
    };
    assert_eq!(
        refusal(new(&["a", "a"], &[1, 1])),
        "keys[1] is \"a\", but must differ from keys[0]"
    );
    assert_eq!(refusal(new(&["a"], &[3, -1])), "lengths[1] is -1, but must not be negative");
    for (keys, lengths, constraint) in [
        (&["a", "b"][..], &[1, 1, 0][..], Constraint::Count),
        (&[], &[2], Constraint::Count),
        (&[], &[], Constraint::Sum),
        (&["a"], &[1], Constraint::Sum),
        (&["a"], &[i64::MAX, i64::MAX, 4], Constraint::Sum),
    ] {
        assert_eq!(new(keys, lengths).unwrap_err().constraint(), constraint, "{lengths:?}");
    }
    assert!(refusal(new(&["a"], &[2]).unwrap().weighted(vec![1.0])).starts_with("weights has 1"));

    let ragged = KeyedBatch::<i32, i64>::from_bags([("a", vec![[1]]), ("b", vec![])]);
    assert!(refusal(ragged).starts_with("features[1] has 0 entries"));
    let own_sizes = Batch::flat(&[1, 1], &[7, 8]).with_batch_sizes(&[2, 0]);
    assert!(refusal(KeyedBatch::from_batch(["a", "b"], own_sizes)).starts_with("batch_sizes"));
}

#[test]
fn operations_name_what_they_refuse() {
    let batch = example();
    let unknown = refusal(batch.select_keys(&Reference, &["a", "c"]));
    assert_eq!(unknown, r#"keys[1] is "c", but must be one of ["a", "b"]"#);
    assert!(batch.get("c").is_none());
    assert!(refusal(batch.select_keys(&Reference, &["a", "a"])).contains("differ"));
    assert!(refusal(batch.select_samples(&Reference, &[2])).contains("[0] is 2"));
    assert!(refusal(batch.split_keys(&Reference, &[usize::MAX, 3])).starts_with("sizes sums to"));
    assert!(refusal(batch.split_samples(&Reference, &[1])).ends_with("2, the batch size"));

    let swapped = batch.select_keys(&Reference, &["b", "a"]).unwrap();
    let mixed = Keyed::concat_samples(&Reference, [&batch, &swapped]);
    assert!(refusal(mixed).starts_with(r#"batches[1] is keyed ["b", "a"]"#));
    let short = build(&[("c".into(), vec![vec![1]])]);
    assert!(
        refusal(Keyed::concat_keys([&batch, &short])).starts_with("batches[1] is of batch size 1")
    );
    assert!(refusal(Keyed::concat_keys([&batch, &batch])).starts_with("keys[2]"));
    assert!(refusal(Keyed::concat_keys([])).starts_with("batches has 0"));
}

/// Never regenerate this fixture: users hold batches like it.
const VERSION_1: &str = include_str!("fixtures/keyed-batch-v1.json");

#[test]
fn version_1_opens_and_is_checked() {
    assert_eq!(serde_json::from_str::<Keyed>(VERSION_1).unwrap(), example());
    for (from, to, cause) in [
        ("\"version\": 1", "\"version\": 2, \"more\": 0", "version is 2"),
        ("[2, 0, 1, 1]", "[2, 0, 1, 2]", "lengths sums to 5"),
        ("\"b\"", "\"a\"", "keys[1]"),
        ("0.5, ", "", "weights has 3"),
        ("\n  \"width\": 1", "\n  \"width\": 0", "values has 4"),
        ("{ \"width\": 1, \"values\": [0.5, 1.0, 2.0, 4.0] }", "null", "weights is absent"),
    ] {
        let error = serde_json::from_str::<Keyed>(&VERSION_1.replace(from, to)).unwrap_err();
        assert!(error.to_string().starts_with(cause), "{error}");
    }
    assert!(serde_json::from_str::<KeyedBatch<i32, i64>>(VERSION_1).is_err());
}
