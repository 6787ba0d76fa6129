//! Holds the snapshots equal to what the reference returns. `cargo xtask golden` rewrites them.

use serrate_core::Reference;
use serrate_golden::{Family, Golden, families};

#[test]
fn snapshots_match_the_reference() {
    let families: Vec<Family<Reference>> = families!();
    for golden in Golden::all() {
        let family = families.iter().find(|family| family.has(&golden.case));
        let family = family.unwrap_or_else(|| panic!("no family has {}", golden.case.op));
        let text = golden.snapshot(&(family.run)(&Reference, &golden.case));
        let name = golden.path.file_stem().unwrap().to_str().unwrap();
        insta::with_settings!({
            snapshot_path => golden.path.parent().unwrap(),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(name, text) });
    }
}

#[test]
fn no_snapshot_is_orphaned() {
    assert_eq!(Golden::orphans(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn every_operator_has_a_case() {
    let (families, cases): (Vec<Family<Reference>>, _) = (families!(), Golden::all());
    for op in families.iter().flat_map(|family| family.ops) {
        assert!(cases.iter().any(|golden| golden.case.op == *op), "{op} has no case");
    }
}
