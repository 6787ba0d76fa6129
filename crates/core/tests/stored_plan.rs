//! Stored plans. A fixture is never edited: every later release must open it.

use serde_json::{Value, json};
use serrate_core::prelude::*;

const VERSION_1: &str = include_str!("fixtures/plan-v1.json");

fn plan() -> Bucketize<i64> {
    Bucketize::builder(3)
        .feature(Split::blocks(4).total_blocks(6))
        .feature(Split::hashed().keep_ids())
        .feature(Split::boundaries([0, 2, 2, i64::MAX]))
        .feature(Split::hashed_boundaries([0, 4, 8, 10]).total_blocks(5))
        .with_positions()
        .with_restore_order()
        .with_bucket_mapping()
        .build()
        .unwrap()
}

#[test]
fn version_1_opens_whole() {
    let opened: Bucketize<i64> = serde_json::from_str(VERSION_1).unwrap();
    assert_eq!(opened, plan());
    let routes: Vec<_> = (0..4).map(|feature| opened.route(feature, 14).unwrap()).collect();
    assert_eq!(routes, [(1, 6), (2, 14), (2, 12), (2, 2)]);
}

#[test]
fn plans_are_written_as_version_1() {
    assert_eq!(serde_json::to_value(plan()).unwrap(), VERSION_1.parse::<Value>().unwrap());
}

#[test]
fn loading_checks_the_plan() {
    for (field, value, message) in [
        ("/version", json!(2), "version is 2, but must be 1"),
        ("/id_bits", json!(32), "id_bits is 32, but must be 64"),
        ("/buckets", json!(0), "buckets is 0"),
        ("/features", json!([]), "block_sizes has 0 entries"),
        ("/features/0/total_blocks", json!(4), "total_blocks[0] is 4"),
        ("/features/2/boundaries/2", json!(1), "boundaries[2][2] is 1"),
        ("/features/1", json!({"block_size": 0, "keep_id": true}), "unknown field `keep_id`"),
    ] {
        let mut stored: Value = VERSION_1.parse().unwrap();
        *stored.pointer_mut(field).unwrap() = value;
        let error = serde_json::from_value::<Bucketize<i64>>(stored).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_newer_plan_is_refused_for_its_version() {
    let error = serde_json::from_str::<Bucketize<i64>>(r#"{"version": 2, "tables": []}"#);
    assert!(error.unwrap_err().to_string().starts_with("version is 2"));
}
