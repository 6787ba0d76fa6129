//! Shapes that random cases seldom reach, each of which has a path of its own in the kernels.

use serrate_core::DType;
use serrate_core::pad::{Nest, PadOps};
use serrate_core::prelude::*;
use serrate_golden::families::{bucketize, permute, scan};
use serrate_golden::{Case, Tensor, suite};

use super::{cuda, named};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    named![
        long_runs_of_empty_bags,
        bucket_counts_around_a_digit,
        a_scan_of_many_tiles,
        sums_past_64_bits_are_exact_in_errors,
        the_first_of_many_violations_is_reported,
        padding_wider_than_an_access,
    ]
}

fn routed(lengths: &[i64], buckets: i64) -> Case {
    let count = lengths.iter().map(|&length| length.clamp(0, 10_000)).sum::<i64>();
    Case::new("block_bucketize_sparse_features")
        .with("lengths", Tensor::of(lengths))
        .with("indices", Tensor::ints(DType::I64, (0..count).map(|i| i * 7919 % (4 * buckets))))
        .with("bucketize_pos", true)
        .with("sequence", true)
        .with("block_sizes", Tensor::of(&[3i64]))
        .with("my_size", buckets)
        .with("weights", Tensor::floats(DType::F32, (0..count).map(|i| i as f64)))
}

fn reversed(lengths: &[i64]) -> Case {
    let count = lengths.iter().map(|&length| length.clamp(0, 10_000)).sum::<i64>();
    Case::new("permute_1D_sparse_data")
        .with("permute", Tensor::ints(DType::I32, (0..lengths.len() as i64).rev()))
        .with("lengths", Tensor::of(lengths))
        .with("values", Tensor::ints(DType::I64, 0..count))
}

fn both_agree(lengths: &[i64], valid: bool) {
    assert_eq!(suite::agree(&bucketize::family(), &[cuda()], &routed(lengths, 3), "route"), valid);
    assert_eq!(suite::agree(&permute::family(), &[cuda()], &reversed(lengths), "permute"), valid);
}

fn long_runs_of_empty_bags() {
    let lengths =
        (0..60_000).map(|bag| if bag % 9000 == 17 { 700 } else { i64::from(bag % 997 == 0) });
    both_agree(&lengths.collect::<Vec<_>>(), true);
}

fn bucket_counts_around_a_digit() {
    for buckets in [255, 256, 257, 20_000, 65_537, 1 << 20] {
        let case = routed(&[3000, 2500], buckets);
        assert!(suite::agree(
            &bucketize::family(),
            &[cuda()],
            &case,
            &format!("{buckets} buckets")
        ));
    }
}

/// More tiles than a warp looks back over at once, with sums of both signs.
fn a_scan_of_many_tiles() {
    let values = Tensor::ints(DType::I64, (0..400_000).map(|i| (i * 7919 % 1001 - 501) << 40));
    let case = Case::new("asynchronous_complete_cumsum").with("t_in", values);
    assert!(suite::agree(&scan::family(), &[cuda(), cuda(), cuda(), cuda()], &case, "cumsum"));
}

fn sums_past_64_bits_are_exact_in_errors() {
    let mut lengths = vec![1; 5000];
    // These sum to 2^64, so a wrapping sum would match the number of values.
    (lengths[3], lengths[2500], lengths[4999]) = (i64::MAX, i64::MAX, 2);
    both_agree(&lengths, false);
}

fn the_first_of_many_violations_is_reported() {
    let lengths = (0..40_000).map(|bag| if bag > 9000 && bag % 3 == 0 { -bag } else { 1 });
    both_agree(&lengths.collect::<Vec<_>>(), false);
}

fn padding_wider_than_an_access() {
    let (cuda, lengths, values) = (cuda(), [2, 0, 1], [[1u8, 2, 3], [4, 5, 6], [7, 8, 9]]);
    let (mut expected, mut found) = (Vec::new(), Default::default());
    let nest = Nest::from_lengths(&lengths, 2).unwrap();
    Reference.pad_nested_into(nest, &values, 1, [20, 21, 22], &mut expected).unwrap();
    let (lengths, values) = (cuda.upload(&lengths).unwrap(), cuda.upload(&values).unwrap());
    let nest = Nest::from_lengths(&lengths, 2).unwrap();
    cuda.pad_nested_into(nest, &values, 1, [20, 21, 22], &mut found).unwrap();
    assert_eq!(cuda.download(&found).unwrap(), expected);
}
