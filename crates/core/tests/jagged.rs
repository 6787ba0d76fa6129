//! The typed API of the jagged toolkit: what it adds to the kernels that the golden cases cover.

use serrate_core::ndarray::{Array2, Array3, array, s};
use serrate_core::prelude::*;
use serrate_core::regroup::Block;
use serrate_core::unique::Deduplicated;
use serrate_core::{Constraint, Error};

fn message<T>(result: Result<T, Error>) -> String {
    result.err().expect("the call fails").to_string()
}

#[test]
fn views_of_any_layout_are_read_in_logical_order() {
    let nest = Nest::from_lengths(&[1, 1], 1).unwrap();
    let transposed = array![[1, 3], [2, 4]].reversed_axes();
    let dense = Reference.pad_nested(nest, transposed.view(), 0).unwrap();
    assert_eq!(dense, array![[[1, 2]], [[3, 4]]].into_dyn());

    let dense = array![[[1], [2], [3]], [[4], [5], [6]]];
    let rows = Reference.unpad(&[2, 1], dense.slice(s![.., ..;-2, ..])).unwrap();
    assert_eq!(rows, array![[3], [1], [6]]);

    let swap = Regroup::permutation(&[1, 1], &[1, 0]).unwrap();
    assert_eq!(Reference.regroup(&swap, &[transposed.view()]).unwrap(), [array![[2, 1], [4, 3]]]);
}

#[test]
fn rows_of_no_columns_are_still_counted() {
    let rows = Reference.unpad(&[2, 1], Array3::<f32>::zeros((2, 2, 0)).view()).unwrap();
    assert_eq!(rows.dim(), (3, 0));
    let nest = Nest::from_lengths(&[2, 1], 4).unwrap();
    let dense = Reference.pad_nested(nest, Array2::<f32>::zeros((3, 0)).view(), 1.0).unwrap();
    assert_eq!(dense.shape(), [2, 4, 0]);
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let dense = Array3::<f32>::zeros((3, 2, 1));
    assert_eq!(
        message(Reference.unpad(&[1, 1], dense.view())),
        "dense has shape [3, 2, 1], but must start with [2, 2]"
    );
    let rows = Batch::flat(&[1], &[1, 2]).with_width(2).unwrap();
    assert!(message(Reference.pad_1d(rows, 1, 0)).starts_with("width is 2"));
    let empty = Batch::<i32, u8>::flat(&[], &[]);
    assert_eq!(Reference.pad_1d(empty, usize::MAX, 0).unwrap_err().constraint(), Constraint::Shape);
}

#[test]
fn a_gradient_sums_blocks_that_overlap_in_part() {
    let block = |input_start, output_start| Block {
        input: 0,
        input_start,
        output: 0,
        output_start,
        width: 2,
    };
    let plan = Regroup::new(&[5], &[4], &[block(1, 0), block(2, 2)]).unwrap().gradient().unwrap();
    let gradient = Reference.regroup(&plan, &[array![[1.0, 2.0, 10.0, 20.0]].view()]).unwrap();
    assert_eq!(gradient, [array![[0.0, 1.0, 12.0, 20.0, 0.0]]]);
    let integers = Reference.regroup(&plan, &[array![[1, 2, 10, 20]].view()]);
    assert_eq!(integers.unwrap_err().constraint(), Constraint::DType);
}

#[test]
fn neighbouring_blocks_become_one_span() {
    let plan = Regroup::permutation(&[4, 2, 8], &[1, 2, 0]).unwrap();
    assert_eq!(plan.spans().iter().map(|span| span.width).collect::<Vec<_>>(), [10, 4]);
}

#[test]
fn batches_with_their_own_sizes_merge_and_unmerge() {
    let first = Batch::flat(&[1, 1, 2], &[1, 2, 3, 4]).with_batch_sizes(&[1, 2]);
    let second = Batch::from_offsets(2, &[1, 2, 3], &[0, 5, 6]).unwrap();
    let merged = Reference.merge_batches(&[first, second]).unwrap();
    assert_eq!(merged.as_batch().batch_sizes(), Some(&[2, 3][..]));
    assert_eq!(merged.values(), &[1, 5, 2, 3, 4, 6]);

    let plan = Merge::per_feature(2, 2, &[1, 2, 1, 1]).unwrap();
    let received = Reference.unmerge(&plan, merged.as_batch()).unwrap();
    assert_eq!(received.as_batch().batch_sizes(), Some(&[1, 2, 1, 1][..]));
    assert_eq!(received.values(), &[1, 2, 3, 4, 5, 6]);

    let other = Reference.merge_batches(&[first, Batch::flat(&[1], &[7])]);
    assert!(message(other).starts_with("batches[1] is 1 features"));
}

#[test]
fn a_failed_call_leaves_its_output_empty() {
    let (tables, mut unique) = (Tables::new([(1, 10)]).unwrap(), Deduplicated::default());
    Reference.deduplicate_into(&tables, Batch::flat(&[2], &[4, 4]), &mut unique).unwrap();
    assert_eq!(unique.as_batch().ids(), [4]);
    Reference.deduplicate_into(&tables, Batch::flat(&[1], &[-4]), &mut unique).unwrap_err();
    assert!(unique.ids().is_empty() && unique.reverse_index().is_empty());

    let (plan, mut outputs) = (Regroup::permutation(&[1], &[0]).unwrap(), vec![vec![9]]);
    Reference.regroup_into(&plan, 2, [&[1]], &mut outputs).unwrap_err();
    assert_eq!(outputs, [Vec::<i32>::new()]);
}
