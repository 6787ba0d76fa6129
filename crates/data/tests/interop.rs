//! Arrow arrays to batches, and back.

mod common;

use std::sync::Arc;

use arrow_buffer::OffsetBuffer;
use serrate_core::prelude::*;
use serrate_data::arrow_array::cast::AsArray;
use serrate_data::arrow_array::types::{Float32Type, Int32Type, Int64Type};
use serrate_data::arrow_array::*;
use serrate_data::arrow_schema::Field;
use serrate_data::{Bags, Columns, ErrorKind, Value, to_record_batch};

fn item(items: &dyn Array) -> Arc<Field> {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}

fn list(lengths: &[usize], items: impl Array + 'static, valid: Option<&[bool]>) -> ListArray {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    ListArray::new(item(&items), offsets, Arc::new(items), valid.map(Into::into))
}

fn read<T: Value>(column: &dyn Array) -> Vec<Vec<T>> {
    let bags = Bags::<i32, T>::from_arrow("c", column).unwrap();
    bags.as_batch().bags().unwrap().map(<[T]>::to_vec).collect()
}

fn refusal<T: Value>(column: &dyn Array) -> String {
    Bags::<i64, T>::from_arrow("c", column).unwrap_err().to_string()
}

#[test]
fn a_sliced_list_is_borrowed() {
    let column = list(&[2, 1, 2, 1], Int64Array::from(vec![1, 2, 3, 4, 5, 6]), None).slice(1, 2);
    let bags = Bags::<i32, i64>::from_arrow("c", &column).unwrap();
    let all = column.values().as_primitive::<Int64Type>().values();
    assert!(std::ptr::eq(bags.as_batch().values(), &all[2..5]));
    assert_eq!(Reference.permute_1d(&[1, 0], bags.as_batch()).unwrap().values(), &[4, 5, 3]);
}

#[test]
fn every_layout_gives_the_same_bags_at_every_slice() {
    // Row 1 is null, but covers items: one of them null, one too large.
    let valid = [true, false, true, true];
    let items = [Some(7), Some(8), None, Some(1 << 40), Some(9), Some(7), Some(8), Some(8)];
    let expected = [vec![7, 8], vec![], vec![9, 7], vec![8, 8]];
    let plain: ArrayRef = Arc::new(Int64Array::from(items.to_vec()));
    let keys = Int8Array::from(vec![0, 1, 2, 3, 4, 0, 1, 1]);
    let packed: ArrayRef = Arc::new(DictionaryArray::new(keys, plain.clone()));
    for items in [plain, packed] {
        let (field, nulls) = (item(&items), Some(valid[..].into()));
        let large = OffsetBuffer::from_lengths([2; 4]);
        let small: ArrayRef = Arc::new(list(&[2; 4], items.clone(), Some(&valid)));
        let columns: [ArrayRef; 4] = [
            Arc::new(LargeListArray::new(field.clone(), large, items.clone(), nulls.clone())),
            Arc::new(FixedSizeListArray::new(field, 2, items, nulls)),
            Arc::new(DictionaryArray::new(UInt8Array::from(vec![0, 1, 2, 3]), small.clone())),
            small,
        ];
        for (column, start) in columns.iter().flat_map(|c| (0..=4).map(move |start| (c, start))) {
            for end in start..=4 {
                let column = column.slice(start, end - start);
                assert_eq!(read::<i32>(&column), expected[start..end], "{column:?}");
                let wide = read::<i64>(&column).concat();
                assert!(
                    wide.into_iter().eq(expected[start..end].concat().into_iter().map(i64::from))
                );
            }
        }
    }
}

#[test]
fn scalars_are_bags_of_one_and_nulls_are_empty() {
    let expected = [vec![5], vec![], vec![-3]];
    assert_eq!(read::<i64>(&Int16Array::from(vec![Some(5), None, Some(-3)])), expected);
    let values = Arc::new(Int32Array::from(vec![Some(-3), None, Some(5)]));
    for null in [None, Some(1)] {
        let keys = Int8Array::from(vec![Some(2), null, Some(0)]);
        assert_eq!(read::<i64>(&DictionaryArray::new(keys, values.clone())), expected);
    }
    assert_eq!(read::<i64>(&NullArray::new(2)), [[], []]);
    assert_eq!(read::<i64>(&list(&[0], NullArray::new(0), None)), [[]]);
}

#[test]
fn widening_keeps_values_and_u64_keeps_bits() {
    assert_eq!(read::<i64>(&Int8Array::from(vec![i8::MIN])), [[-128]]);
    assert_eq!(read::<i32>(&UInt8Array::from(vec![u8::MAX])), [[255]]);
    assert_eq!(read::<i32>(&UInt16Array::from(vec![u16::MAX])), [[65_535]]);
    assert_eq!(read::<i64>(&Int32Array::from(vec![-1])), [[-1]]);
    assert_eq!(read::<i64>(&UInt32Array::from(vec![u32::MAX])), [[4_294_967_295]]);
    assert_eq!(read::<i64>(&UInt64Array::from(vec![u64::MAX, 1 << 63])), [[-1], [i64::MIN]]);
    assert_eq!(
        read::<f32>(&Float64Array::from(vec![0.1, f64::INFINITY])),
        [[0.1], [f32::INFINITY]]
    );
    assert_eq!(read::<f64>(&UInt8Array::from(vec![3])), [[3.0]]);
}

#[test]
fn losses_name_the_column_and_row() {
    let too_large = list(&[1, 2, 0, 1], UInt32Array::from(vec![u32::MAX, 1, 2, 1 << 31]), None);
    let message = "column \"c\", row 2: 2147483648 does not fit i32";
    assert_eq!(refusal::<i32>(&too_large.slice(1, 3)), message);
    assert!(refusal::<i32>(&UInt64Array::from(vec![u64::MAX])).contains("18446744073709551615"));
    assert!(refusal::<i32>(&Int64Array::from(vec![0, i64::MIN])).contains("row 1"));
    assert!(refusal::<f32>(&Float64Array::from(vec![1e39])).ends_with("does not fit f32"));

    let holed = list(&[1, 1, 0, 2], Int64Array::from(vec![None, Some(1), Some(2), None]), None);
    assert_eq!(refusal::<i64>(&holed.slice(1, 3)), "column \"c\", row 2: the list holds a null");
    assert_eq!(read::<i64>(&holed.slice(1, 2)), [vec![1], vec![]]);
    assert!(refusal::<i64>(&list(&[0, 1], NullArray::new(1), None)).contains("row 1"));
}

#[test]
fn other_types_are_refused_by_name() {
    let nested = list(&[1], list(&[1], Int32Array::from(vec![1]), None), None);
    assert!(refusal::<i64>(&nested).contains("is list<list<int32>>, not an integer"));
    assert!(refusal::<i64>(&Float32Array::from(vec![1.0])).contains("is float32"));
    assert!(refusal::<f32>(&StringArray::from(vec!["1"])).contains("is string, not a number"));
}

#[test]
fn a_table_converts_with_weights_and_dense_columns() {
    let samples = common::columns().convert(&common::table(0..20).slice(3, 9)).unwrap();
    assert_eq!(common::rows_of(&samples), Vec::from_iter(3..12));

    let narrow = common::columns().id_type::<i32>().f64_weights();
    let narrow = narrow.convert(&common::table(1..2)).unwrap().sparse;
    assert_eq!((narrow.ids(), narrow.weights()), (&[10, 1][..], &[5.0, 1.0][..]));
}

#[test]
fn weights_must_pair_with_ids_in_every_row() {
    let ids: ArrayRef = Arc::new(list(&[1, 2, 1], Int64Array::from(vec![1; 4]), None));
    let weights: ArrayRef = Arc::new(list(&[1, 1, 2], Float32Array::from(vec![1.0; 4]), None));
    let table = RecordBatch::try_from_iter([("ids", ids), ("w", weights)]).unwrap();
    let error = Columns::new(["ids"]).weights("ids", "w").convert(&table).unwrap_err();
    assert_eq!(error.to_string(), "column \"w\", row 1: 1 weights for the 2 ids of \"ids\"");
}

#[test]
fn contradictory_columns_are_refused() {
    let table = common::table(0..2);
    let seen = || Columns::new(["seen"]).weights("seen", "dwell");
    for (result, cause) in [
        (Columns::new(["row", "row"]).convert(&table).err(), "named only once"),
        (Columns::new([""; 0]).convert(&table).err(), "columns is empty"),
        (seen().weights("row", "dwell").convert(&table).err(), "one of the features"),
        (seen().weights("seen", "dwell").convert(&table).err(), "weights only once"),
        (seen().pass_through(["label"]).convert(&table).err(), "no column \"label\""),
        (seen().convert(&table.project(&[1, 1, 2]).unwrap()).err(), "several columns"),
    ] {
        assert!(result.unwrap().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn batches_and_shards_go_back_to_arrow() {
    let samples = common::columns().convert(&common::table(0..9)).unwrap();
    let table = samples.to_record_batch().unwrap();
    let again =
        Columns::new(["seen", "row"]).weights("seen", "seen_weights").pass_through(["note"]);
    assert_eq!(again.convert(&table).unwrap(), samples);

    let plan = Bucketize::builder(2).features([Split::blocks(50), Split::blocks(5)]).build();
    let routed = Reference.bucketize(&plan.unwrap(), samples.sparse.as_batch()).unwrap();
    let shard = to_record_batch(&["seen", "row"], routed.bucket(1)).unwrap();
    assert_eq!(read::<i64>(&shard["seen"])[4..7], [vec![], vec![0], vec![10, 11]]);
    assert_eq!(read::<f32>(&shard["seen_weights"])[6], [30.0, 30.5]);
    assert_eq!(read::<i64>(&shard["row"]).concat(), [0, 1, 2, 3]);
}

#[test]
fn export_follows_the_types_and_widths() {
    let batch = Batch::flat(&[1_i64, 0], &[7]).weighted_rows(&[0.5_f32, 1.5], 2).unwrap();
    let table = to_record_batch(&["a"], batch).unwrap();
    assert_eq!(table["a"].as_list::<i64>().values().as_primitive::<Int32Type>().values(), &[7]);
    let rows = table["a_weights"].as_list::<i64>().values().as_fixed_size_list();
    assert_eq!(rows.value(0).as_primitive::<Float32Type>().values(), &[0.5, 1.5]);

    let kind = |result: serrate_data::Result<_>| result.unwrap_err();
    assert!(matches!(kind(to_record_batch(&["a", "b"], batch)).kind(), ErrorKind::Batch(_)));
    let short = to_record_batch(&["a"], Batch::flat(&[2], &[7]));
    assert!(matches!(kind(short).kind(), ErrorKind::Batch(_)));
    let clash = to_record_batch(&["a", "a_weights"], batch.with_features(2).unwrap());
    assert!(matches!(kind(clash).kind(), ErrorKind::AmbiguousColumn { .. }));
}
