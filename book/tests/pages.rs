//! Keeps the book whole: mdBook lets a missing include, anchor or page pass.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use serrate_core::Reference;
use serrate_golden::{Family, Golden, families};

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The files with `extension` in each of `folders`, and their text.
fn files(folders: impl IntoIterator<Item = PathBuf>, extension: &str) -> Vec<(PathBuf, String)> {
    let entries = folders.into_iter().flat_map(|folder| folder.read_dir().into_iter().flatten());
    let paths = entries.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension() == Some(extension.as_ref()));
    paths.map(|path| (path.clone(), read_to_string(path).unwrap())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    files([source(), source().join("operators")], "md")
}

/// Every text between `open` and the next `close`.
fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

/// The file and the anchor, if any, of every include.
fn includes() -> Vec<(PathBuf, Option<String>)> {
    let mut found = Vec::new();
    for (page, text) in pages() {
        for include in between(&text, "{{#include ", "}}") {
            let mut parts = include.split(':');
            let file = page.with_file_name(parts.next().unwrap()).canonicalize();
            let file = file.unwrap_or_else(|_| panic!("{}: no {include}", page.display()));
            found.push((file, parts.next().map(str::to_owned)));
        }
    }
    found
}

#[test]
fn every_include_and_its_anchor_exist() {
    for (file, anchor) in includes() {
        let text = read_to_string(&file).unwrap();
        for marker in anchor
            .iter()
            .flat_map(|name| [format!("ANCHOR: {name}"), format!("ANCHOR_END: {name}")])
        {
            assert!(
                text.lines().any(|line| line.trim_end_matches(" -->").ends_with(&marker)),
                "{}: no {marker}",
                file.display()
            );
        }
    }
}

#[test]
fn every_golden_case_is_shown() {
    let shown: BTreeSet<_> = includes().into_iter().map(|(file, _)| file).collect();
    let snapshots = Golden::all().into_iter().map(|golden| golden.path.with_extension("snap"));
    let hidden: Vec<_> =
        snapshots.filter(|file| !shown.contains(&file.canonicalize().unwrap())).collect();
    assert!(hidden.is_empty(), "no page includes {hidden:#?}");
}

#[test]
fn constraint_tables_name_cases_that_exist() {
    let cases: BTreeSet<_> =
        Golden::all().iter().map(|golden| golden.path.file_stem().unwrap().to_owned()).collect();
    for (page, text) in pages() {
        for row in between(&text, "| Golden case |", "\n\n").flat_map(str::lines) {
            for name in row.rsplit('|').nth(1).unwrap_or_default().split('`').skip(1).step_by(2) {
                assert!(
                    cases.contains(std::ffi::OsStr::new(name)),
                    "{}: no case {name}",
                    page.display()
                );
            }
        }
    }
}

#[test]
fn the_summary_lists_every_page() {
    let summary = read_to_string(source().join("SUMMARY.md")).unwrap();
    let listed = between(&summary, "](", ")").chain(["SUMMARY.md"]).map(|page| source().join(page));
    assert_eq!(
        listed.collect::<BTreeSet<_>>(),
        pages().into_iter().map(|(page, _)| page).collect()
    );
}

#[test]
fn the_index_lists_every_operator() {
    let index = read_to_string(source().join("operators/index.md")).unwrap();
    let families: Vec<Family<Reference>> = families!();
    let mut names: Vec<_> =
        families.iter().flat_map(|family| family.ops).map(|op| op.to_string()).collect();

    // The methods of the operator traits, but for their kernels and their reusing forms.
    let modules = source().join("../../crates/core/src").read_dir().unwrap();
    for (_, code) in files(modules.map(|entry| entry.unwrap().path()), "rs") {
        let traits = between(&code, "Ops:", "\n}");
        let methods = traits
            .flat_map(|body| between(body, "\n    fn ", "("))
            .filter_map(|name| name.split('<').next());
        names.extend(
            methods
                .filter(|name| !name.starts_with("run_") && !name.ends_with("_into"))
                .map(str::to_owned),
        );
    }
    assert!(names.contains(&"permute_2d".to_owned()), "the traits were not found");
    names.retain(|name| !index.contains(&format!("`{name}`")));
    assert!(names.is_empty(), "the index lacks {names:?}");

    for (page, _) in files([source().join("operators")], "md") {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "index.md" || index.contains(&format!("]({name})")),
            "the index lacks {name}"
        );
    }
}
