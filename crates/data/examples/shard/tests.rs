//! The command line, from arguments to output and exit code.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use serrate_data::arrow_array::types::Int32Type;
use serrate_data::arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray, UInt64Array};
use serrate_data::arrow_ipc::writer::{FileWriter, StreamWriter};
use serrate_data::parquet::arrow::ArrowWriter;
use tempfile::{TempDir, tempdir};

/// The exit code, the output and the errors.
fn shard(path: Option<&Path>, flags: &str) -> (u8, String, String) {
    let path = path.map(|path| path.to_str().unwrap());
    let args = ["shard"].into_iter().chain(path).chain(flags.split_whitespace());
    let (mut out, mut errors) = (Vec::new(), Vec::new());
    let code = super::run(args, &mut out, &mut errors);
    (code, String::from_utf8(out).unwrap(), String::from_utf8(errors).unwrap())
}

fn report(path: Option<&Path>, flags: &str) -> Value {
    let (code, out, errors) = shard(path, &format!("{flags} --json"));
    assert_eq!((code, &*errors), (0, ""));
    serde_json::from_str(&out).unwrap()
}

fn refusal(path: &Path, flags: &str) -> String {
    let (code, out, errors) = shard(Some(path), flags);
    assert!(code > 0 && out.is_empty());
    assert_eq!(errors.lines().count(), 1, "{errors}");
    errors
}

/// The busiest rank's load, over an even share.
fn peak(counts: &Value) -> f64 {
    let counts: Vec<_> = counts.as_array().unwrap().iter().map(|n| n.as_f64().unwrap()).collect();
    counts.iter().copied().fold(0.0, f64::max) * counts.len() as f64 / counts.iter().sum::<f64>()
}

fn table() -> RecordBatch {
    let bags = [Some(vec![0, 1, 2]), None, Some(vec![3, 4, 99])];
    let bags = bags.map(|bag| bag.map(|ids| ids.into_iter().map(Some)));
    let seen: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(bags));
    let name: ArrayRef = Arc::new(StringArray::from(vec!["a", "b", "c"]));
    RecordBatch::try_from_iter([("seen", seen), ("name", name)]).unwrap()
}

fn write_parquet(path: &Path, table: &RecordBatch) {
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), table.schema(), None).unwrap();
    writer.write(table).unwrap();
    writer.close().unwrap();
}

fn folder_with(table: &RecordBatch) -> TempDir {
    let folder = tempdir().unwrap();
    write_parquet(&folder.path().join("part-0.parquet"), table);
    folder
}

#[test]
fn without_arguments_it_balances_a_skewed_log() {
    let report = report(None, "");
    assert!(peak(&report["uniform"]) > 4.0);
    assert!(peak(&report["balanced"]) < 1.02);
}

#[test]
fn every_kind_of_source_gives_the_same_counts() {
    let (table, folder, others) = (table(), folder_with(&table()), tempdir().unwrap());
    let [feather, stream] = ["file", "stream"].map(|name| others.path().join(name));
    let mut writer = FileWriter::try_new(File::create(&feather).unwrap(), &table.schema()).unwrap();
    writer.write(&table).and_then(|()| writer.finish()).unwrap();
    let mut writer =
        StreamWriter::try_new(File::create(&stream).unwrap(), &table.schema()).unwrap();
    writer.write(&table).and_then(|()| writer.finish()).unwrap();

    for path in [folder.path(), &folder.path().join("part-0.parquet"), &feather, &stream] {
        let report = report(Some(path), "--columns seen --ranks 3");
        assert_eq!(report["tables"][0]["rows"], 100);
        assert_eq!(report["uniform"], json!([5, 0, 1]));
        assert_eq!(report["balanced"], json!([2, 2, 2]));
    }
}

#[test]
fn text_files_are_read_with_their_header() {
    let folder = tempdir().unwrap();
    for (name, text, flags) in [
        ("plain.csv", "item,note\n0,a\n,b\n1,c\n2,d\n9,e\n", ""),
        ("windows.CSV", "\u{feff}item,note\r\n0,a\r\n,b\r\n1,c\r\n2,d\r\n9,e", ""),
        ("tabs.tsv", "item\tnote\n0\ta\n\tb\n1\tc\n2\td\n9\te\n", ""),
        ("other.txt", "item;note\n0;a\n;b\n1;c\n2;d\n9;e\n", "--delimiter ;"),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        let report = report(Some(&path), &format!("--columns item --ranks 2 {flags}"));
        assert_eq!((&report["rows"], &report["uniform"]), (&json!(5), &json!([3, 1])), "{name}");
    }
}

#[test]
fn the_chart_shows_both_plans_for_the_integer_columns() {
    let (code, out, _) = shard(Some(folder_with(&table()).path()), "--ranks 3");
    assert_eq!(code, 0);
    assert!(out.starts_with("6 ids in 3 rows\n  seen: a table of 100 rows\n\n"), "{out}");
    assert!(out.contains("Uniform blocks: the busiest rank has 2.50x"));
    assert!(out.contains("Balanced boundaries: the busiest rank has 1.00x"));
    assert!(out.contains(&format!("rank 0 {} 5  83.3%", "█".repeat(40))));
    assert_eq!(out.matches("  rank ").count(), 6);
    assert!(out.contains("ids/s"));
}

#[test]
fn raw_hashes_are_routed_by_remainder_and_restored() {
    // All are multiples of 4, so plain remainders send them to one rank.
    let mut random = fastrand::Rng::with_seed(1);
    let hashes = (0..4000).map(|_| random.u64(..) << 2).chain([u64::MAX, i64::MAX as u64]);
    let hashes: ArrayRef = Arc::new(UInt64Array::from_iter_values(hashes));
    let folder = folder_with(&RecordBatch::try_from_iter([("hash", hashes)]).unwrap());

    let four = report(Some(folder.path()), "--ranks 4");
    assert_eq!(four["tables"][0]["hashed"], true);
    assert_eq!(four["uniform"], json!([4000, 0, 0, 2]));
    assert!(peak(&four["balanced"]) < 1.01);
    assert_eq!(report(Some(folder.path()), "--ranks 1")["balanced"], json!([4002]));
}

#[test]
fn a_table_without_rows_routes_nothing() {
    let folder = folder_with(&table().slice(0, 0));
    assert_eq!(report(Some(folder.path()), "--ranks 2")["balanced"], json!([0, 0]));
}

#[test]
fn errors_are_one_line_and_list_the_columns() {
    let folder = folder_with(&table());
    let (path, listed) =
        (folder.path().join("part-0.parquet"), "seen (list<int32>), name (string)");
    for (flags, cause) in [
        ("--columns sen", "no column \"sen\""),
        ("--columns seen,name --json", "\"name\" is string"),
    ] {
        let error = refusal(&path, flags);
        assert!(error.contains(cause) && error.contains(listed), "{error}");
    }
    assert!(refusal(&folder.path().join("gone.parquet"), "").contains("gone.parquet: "));
    assert!(refusal(&path, "--ranks 0").contains("--ranks"));
    assert!(refusal(&path, "--rnaks 2").contains("--rnaks"));

    let names = folder_with(&table().project(&[1]).unwrap());
    assert!(refusal(names.path(), "").contains("no column holds ids"));

    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    assert!(refusal(folder.path(), "").contains("part-0.parquet: truncated"));
}

#[test]
fn help_goes_to_the_output() {
    let (code, out, errors) = shard(None, "--help");
    assert_eq!((code, &*errors), (0, ""));
    assert!(out.contains("--columns") && out.contains("--json"));
}
