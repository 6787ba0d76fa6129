//! Files and folders as writers leave them, sound and damaged.

mod common;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use common::{batches, groups_of, loader, table, write_ipc, write_parquet};
use serrate_data::arrow_array::types::Int64Type;
use serrate_data::arrow_array::*;
use serrate_data::arrow_ipc::CompressionType;
use serrate_data::arrow_schema::ArrowError;
use serrate_data::parquet::basic::Compression;
use serrate_data::parquet::file::metadata::ParquetMetaDataReader;
use serrate_data::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use serrate_data::parquet::file::writer::SerializedFileWriter;
use serrate_data::parquet::schema::parser::parse_message_type;
use serrate_data::{Columns, Error, ErrorKind, Loader, Sampler, Source};
use tempfile::tempdir;

fn all_rows(path: &Path) -> Vec<i64> {
    batches(loader(&Source::open(path).unwrap(), 16)).concat()
}

fn first_error(path: &Path) -> Option<Error> {
    let loader = Source::open(path).and_then(|source| loader(&source, 16).build());
    loader.map_or_else(Some, |mut loader| loader.find_map(Result::err))
}

#[test]
fn every_compression_and_page_version_is_read() {
    let (folder, table) = (tempdir().unwrap(), table(0..50));
    let path = folder.path().join("part");
    for codec in ["uncompressed", "snappy", "gzip(6)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"] {
        for (version, dictionary) in
            [(WriterVersion::PARQUET_1_0, true), (WriterVersion::PARQUET_2_0, false)]
        {
            let properties = groups_of(30)
                .set_compression(codec.parse::<Compression>().unwrap())
                .set_writer_version(version)
                .set_dictionary_enabled(dictionary);
            write_parquet(&path, &table, properties);
            assert_eq!(all_rows(&path), Vec::from_iter(0..50), "{codec} {version:?}");
        }
    }
    for codec in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
        write_ipc(&path, &table, 30, codec);
        assert_eq!(all_rows(&path), Vec::from_iter(0..50), "{codec:?}");
    }
}

#[test]
fn legacy_list_encodings_are_read() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("part");
    // The rows are [7, 8], [] and [9]; each schema comes with its level for a value.
    for (column, value) in [
        ("repeated int64 c;", 1),
        ("required group c (LIST) { repeated int64 array; }", 1),
        ("optional group c (LIST) { repeated int64 array; }", 2),
        ("optional group c (LIST) { repeated group list { required int64 element; } }", 2),
        ("optional group c (LIST) { repeated group bag { optional int64 array_element; } }", 3),
    ] {
        let schema = parse_message_type(&format!("message m {{ {column} }}")).unwrap();
        let file = fs::File::create(&path).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema.into(), Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut leaf = group.next_column().unwrap().unwrap();
        let (definition, repetition) = ([value, value, value.min(2) - 1, value], [0, 1, 0, 0]);
        let typed = leaf.typed::<serrate_data::parquet::data_type::Int64Type>();
        typed.write_batch(&[7, 8, 9], Some(&definition), Some(&repetition)).unwrap();
        leaf.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();

        let builder = Loader::builder(Source::open(&path).unwrap(), Columns::new(["c"]), 3);
        let batch = builder.build().unwrap().next().unwrap().unwrap().sparse;
        assert_eq!(batch.to_string(), "c: [[7, 8], [], [9]]", "{column}");
    }
}

#[test]
fn long_bags_survive_reused_buffers() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bag = |_| {
        let length = [0, 1, 15, 16, 17, 40, 900][random.usize(..7)];
        Some((0..length).map(|_| Some(random.u32(..))).collect::<Vec<_>>())
    };
    let bags = ListArray::from_iter_primitive::<types::UInt32Type, _, _>((0..900).map(&mut bag));
    let table = RecordBatch::try_from_iter([("c", Arc::new(bags) as ArrayRef)]).unwrap();
    let folder = tempdir().unwrap();
    let properties = groups_of(500).set_data_page_row_count_limit(70).set_dictionary_enabled(false);
    write_parquet(
        &folder.path().join("a"),
        &table,
        properties.set_compression(Compression::SNAPPY),
    );

    let (source, columns) = (Source::open(folder.path()).unwrap(), Columns::new(["c"]));
    let loader = Loader::builder(source, columns.clone(), 100).prefetch(1).build().unwrap();
    let expected = (0..9).map(|batch| columns.convert(&table.slice(batch * 100, 100)).unwrap());
    assert!(loader.map(Result::unwrap).eq(expected));
}

#[test]
fn large_snappy_chunks_can_be_entered_anywhere() {
    let bag = |row: i64| (0..row % 3 * 100).map(move |position| row * 1000 + position);
    let bags = (0..9000).map(|row| Some(bag(row).map(Some)));
    let bags = ListArray::from_iter_primitive::<Int64Type, _, _>(bags);
    let table = RecordBatch::try_from_iter([("c", Arc::new(bags) as ArrayRef)]).unwrap();
    let folder = tempdir().unwrap();
    for indexed in [false, true] {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(!indexed)
            .set_dictionary_page_size_limit(1000)
            .set_data_page_size_limit(200_000);
        write_parquet(&folder.path().join("a"), &table, properties);
        let builder =
            Loader::builder(Source::open(folder.path()).unwrap(), Columns::new(["c"]), 3000);
        for (rank, first) in [(0, 0), (1, 3000), (2, 6000)] {
            let sampler = Sampler::sequential().distributed(rank, 3);
            let batch = builder.clone().sampler(sampler).build().unwrap().next().unwrap().unwrap();
            assert!(batch.sparse.ids().iter().copied().eq((first..first + 3000).flat_map(bag)));
        }
    }
}

#[test]
fn dictionaries_are_unpacked_for_ids_and_kept_for_dense_columns() {
    let values = Arc::new(UInt64Array::from(vec![u64::MAX, 5]));
    let ids = DictionaryArray::new(Int8Array::from(vec![Some(1), None, Some(0)]), values);
    let city: DictionaryArray<types::Int32Type> = ["x", "y", "x"].into_iter().collect();
    let columns = [("city", Arc::new(city) as ArrayRef), ("id", Arc::new(ids))];
    let (table, folder) = (RecordBatch::try_from_iter(columns).unwrap(), tempdir().unwrap());
    write_parquet(&folder.path().join("a"), &table, groups_of(9));
    write_ipc(&folder.path().join("b"), &table, 9, None);

    let columns = Columns::new(["id"]).pass_through(["city"]);
    let builder = Loader::builder(Source::open(folder.path()).unwrap(), columns, 6);
    let samples = builder.build().unwrap().next().unwrap().unwrap();
    assert_eq!(samples.sparse.lengths(), [1, 0, 1, 1, 0, 1]);
    assert_eq!(samples.sparse.ids(), [5, -1, 5, -1]);
    assert_eq!(&samples.dense["city"].slice(3, 3), &table["city"]);
}

#[test]
fn a_spark_folder_is_read_in_path_order() {
    let folder = tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["day=1", "day=2", "_temporary"] {
        fs::create_dir(at(name)).unwrap();
    }
    // Columns in another order, and lists whose items have another name.
    let other_writer = groups_of(7).set_coerce_types(true);
    write_parquet(
        &at("day=2/part-0"),
        &table(25..40).project(&[3, 2, 1, 0]).unwrap(),
        other_writer,
    );
    write_parquet(&at("day=1/part-2.parquet"), &table(10..25), groups_of(7));
    write_parquet(&at("day=1/part-1.parquet"), &table(0..0), groups_of(7));
    write_parquet(&at("day=1/part-0.parquet"), &table(0..10), groups_of(7));
    for (name, bytes) in [
        ("_SUCCESS", ""),
        ("._SUCCESS.crc", "crc"),
        ("day=1/.part-0.parquet.crc", "crc"),
        ("day=1/part-3.parquet", ""),
        ("_temporary/part-9.parquet", "PAR1"),
    ] {
        fs::write(at(name), bytes).unwrap();
    }
    assert_eq!(all_rows(folder.path()), Vec::from_iter(0..40));

    let lists = Columns::new(["row"]).pass_through(["dwell"]);
    let mut whole =
        Loader::builder(Source::open(folder.path()).unwrap(), lists, 40).build().unwrap();
    assert_eq!(&whole.next().unwrap().unwrap().dense["dwell"], &table(0..40)["dwell"]);

    let swapped = Source::open_all([at("day=2"), at("day=1")]).unwrap();
    assert_eq!(batches(loader(&swapped, 1))[0], [25]);
}

#[test]
fn a_bad_part_is_named() {
    let folder = tempdir().unwrap();
    let [good, bad] = ["a", "b"].map(|name| folder.path().join(name));
    write_parquet(&good, &table(0..9), groups_of(9));
    let expect = |cause: &str| {
        let error = Source::open(folder.path()).unwrap_err();
        assert_eq!(error.path(), Some(&*bad));
        assert!(error.to_string().contains(cause), "{error}");
    };

    write_parquet(&bad, &table(0..9).project(&[0, 1, 2]).unwrap(), groups_of(9));
    expect("it lacks column \"note\"");
    let narrow = record_batch!(("row", Int32, [1])).unwrap();
    write_parquet(&bad, &narrow, groups_of(9));
    expect("column \"row\" is int32, not int64");
    fs::write(&bad, &fs::read(&good).unwrap()[..100]).unwrap();
    expect("truncated: its Parquet footer");
    write_ipc(&bad, &table(0..9), 9, None);
    fs::write(&bad, &fs::read(&bad).unwrap()[..100]).unwrap();
    expect("truncated: its Arrow IPC footer");
    fs::write(&bad, "row,seen\n").unwrap();
    expect("not a Parquet or Arrow IPC file");
}

#[test]
fn folders_that_would_mislead_are_refused() {
    let folder = tempdir().unwrap();
    let refusal = || Source::open(folder.path()).unwrap_err().to_string();
    assert!(refusal().ends_with("the folder holds no data files"));
    write_parquet(&folder.path().join("a"), &table(0..9), groups_of(9));
    fs::create_dir(folder.path().join("_delta_log")).unwrap();
    assert!(refusal().contains("Delta Lake"));
    assert!(matches!(Source::open(folder.path().join("b")).unwrap_err().kind(), ErrorKind::Io(_)));
}

#[test]
fn a_file_that_is_rewritten_after_opening_is_refused() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a");
    write_parquet(&path, &table(0..9), groups_of(9));
    let source = Source::open(&path).unwrap();
    write_parquet(&path, &table(0..90), groups_of(9));
    let error = loader(&source, 4).build().unwrap().next().unwrap().unwrap_err();
    assert!(error.to_string().ends_with("changed after the source was opened"));
}

#[test]
fn only_the_requested_columns_are_decoded() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a");
    write_parquet(&path, &table(0..9), groups_of(9));
    let footer = ParquetMetaDataReader::new().parse_and_finish(&fs::File::open(&path).unwrap());
    let (start, len) = footer.unwrap().row_group(0).column(3).byte_range();
    let mut bytes = fs::read(&path).unwrap();
    bytes[start as usize..][..len as usize].fill(0xff);
    fs::write(&path, bytes).unwrap();

    assert_eq!(first_error(&path).unwrap().path(), Some(&*path));
    let sound = Loader::builder(Source::open(&path).unwrap(), Columns::new(["row"]), 9);
    assert_eq!(sound.build().unwrap().next().unwrap().unwrap().rows(), 9);
}

#[test]
fn a_bad_value_is_placed_in_its_file_under_any_sampler() {
    let bags = (0..100).map(|row| Some([(row != 77).then_some(row)]));
    let bags: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(bags));
    let (table, folder) = (RecordBatch::try_from_iter([("c", bags)]).unwrap(), tempdir().unwrap());
    let [parquet, ipc] = ["a", "b"].map(|name| folder.path().join(name));
    write_parquet(&parquet, &table, groups_of(30));
    write_ipc(&ipc, &table, 30, None);
    let files = [&parquet, &ipc].map(|path| (Source::open(path).unwrap(), Some(&**path)));

    for (source, path) in files.into_iter().chain([(common::stream(&table, 30), None)]) {
        for sampler in [Sampler::sequential(), Sampler::shuffled(1).window(8)] {
            let failure = |rank| {
                let builder = Loader::builder(source.clone(), Columns::new(["c"]), 4);
                let mut loader = builder.sampler(sampler.distributed(rank, 3)).build().unwrap();
                let error = loader.find_map(Result::err);
                assert!(loader.next().is_none());
                error
            };
            let [error] = &(0..3).filter_map(failure).collect::<Vec<_>>()[..] else {
                panic!("exactly one rank reads the row");
            };
            assert!(matches!(error.kind(), ErrorKind::NullInList { row: 77, .. }), "{error}");
            assert_eq!(error.path(), path);
        }
    }
}

#[test]
fn damage_anywhere_is_an_error_that_names_the_file_or_goes_unseen() {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let path = folder.path().join("a");
    for ipc in [false, true] {
        match ipc {
            true => write_ipc(&path, &table(0..40), 20, None),
            false => write_parquet(&path, &table(0..40), groups_of(20)),
        }
        let (sound, mut refused) = (fs::read(&path).unwrap(), 0);
        for _ in 0..300 {
            let mut bytes = sound.clone();
            bytes[random.usize(..sound.len())] = random.u8(..);
            fs::write(&path, bytes).unwrap();
            if let Some(error) = first_error(&path) {
                assert_eq!(error.path(), Some(&*path), "{error}");
                refused += 1;
            }
        }
        assert!(refused > 30, "{refused}");
    }
}

#[test]
fn a_reader_serves_one_epoch_and_its_errors_come_through() {
    let reader = |second| RecordBatchIterator::new([Ok(table(0..9)), second], table(0..0).schema());
    let once = Source::from_reader(reader(Ok(table(9..12))));
    assert!(loader(&once, 4).epochs(0..2).build().unwrap_err().to_string().contains("from_fn"));
    assert_eq!(batches(loader(&once, 4)).concat(), Vec::from_iter(0..12));
    assert!(loader(&once, 4).build().is_err());

    for (second, cause) in [
        (Err(ArrowError::CsvError("line 10".into())), "line 10"),
        (Ok(table(9..12).project(&[0]).unwrap()), "it lacks column \"seen\""),
    ] {
        let mut loader = loader(&Source::from_reader(reader(second)), 4).build().unwrap();
        assert!(loader.find_map(Result::err).unwrap().to_string().contains(cause));
    }
}
