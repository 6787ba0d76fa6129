//! Kernels choose a loop for each block of bags. One batch here has a stretch for every such loop,
//! which random cases seldom bring together.

pub mod common;

use serrate_core::DType;
use serrate_cpu::Cpu;
use serrate_golden::families::offsets;
use serrate_golden::{Case, Dice, Family, Tensor, families, suite};

const STRETCH: usize = 600;

fn lengths(dice: &mut Dice<'_>) -> Vec<i64> {
    let shapes: [fn(&mut Dice<'_>) -> usize; 9] = [
        |dice| usize::from(dice.one_in(40)) * dice.below(30),
        |_| 1,
        |dice| dice.below(3),
        |_| 0,
        |dice| dice.below(12),
        |dice| if dice.one_in(100) { 31 + dice.below(300) } else { dice.below(8) },
        |_| 3,
        |dice| dice.below(130),
        |dice| if dice.one_in(300) { 20_000 } else { dice.below(4) },
    ];
    let stretches = shapes.into_iter().flat_map(|shape| [shape; STRETCH]);
    stretches.map(|shape| shape(dice) as i64).collect()
}

struct Checker {
    families: Vec<Family<Cpu>>,
    backends: Vec<Cpu>,
}

impl Checker {
    fn new() -> Self {
        Self { families: families!(), backends: common::backends() }
    }

    /// Holds every backend equal to the reference, and returns whether the case is valid.
    fn agree(&self, case: &Case) -> bool {
        let family = self.families.iter().find(|family| family.has(case)).unwrap();
        suite::agree(family, &self.backends, case, &case.op)
    }
}

fn ints(values: &[i64]) -> Tensor {
    Tensor::ints(DType::I32, values.iter().copied())
}

#[test]
fn bucketize() {
    let (mut dice, checker) = (Dice::seeded(1, 0), Checker::new());
    let lengths = lengths(&mut dice);
    let count = lengths.iter().sum::<i64>() as usize;
    // The widths are those of the weights, in bytes.
    for (buckets, width) in
        [(1, 1), (3, 4), (8, 3), (12, 7), (16, 12), (17, 20), (33, 40), (257, 65)]
    {
        // Rows, then small ids without one, then hashes.
        let ranges = [0..=buckets * 1000 - 1, 1 << 20..=1 << 31, i64::MIN..=i64::MAX];
        let ids: Vec<_> = (0..count).map(|i| dice.int(ranges[i / 5000 % 3].clone())).collect();
        let bytes = (0..count * width).map(|i| (i % 251) as i64);
        let case = Case::new("block_bucketize_sparse_features_2d_weights")
            .with("lengths", ints(&lengths))
            .with("indices", Tensor::ints(DType::I64, ids))
            .with("bucketize_pos", width % 2 == 1)
            .with("sequence", width % 3 == 0)
            .with("block_sizes", Tensor::ints(DType::I64, [1000]))
            .with("my_size", buckets as usize)
            .with("weights", Tensor::ints(DType::U8, bytes).reshape([count, width]))
            .with("weights_dim", width);
        assert!(checker.agree(&case));
    }
}

#[test]
fn restore_order() {
    let (mut dice, checker) = (Dice::seeded(2, 0), Checker::new());
    let lengths = lengths(&mut dice);
    for buckets in [2, 8, 16, 33] {
        let (mut counts, mut mapping) = (vec![0; buckets * lengths.len()], Vec::new());
        for (bag, &length) in lengths.iter().enumerate() {
            for bucket in (0..length).map(|_| dice.below(buckets)) {
                counts[bucket * lengths.len() + bag] += 1;
                mapping.push(bucket as i64);
            }
        }
        let case = |counts: &[i64]| {
            Case::new("populate_bucketized_permute")
                .with("lengths", ints(&lengths))
                .with("bucketized_lengths", ints(counts))
                .with("bucket_mapping", ints(&mapping))
        };
        assert!(checker.agree(&case(&counts)));
        let giant = lengths.iter().position(|&length| length == 20_000).unwrap();
        for bag in [4 * STRETCH, giant] {
            let mut wrong = counts.clone();
            wrong[(buckets - 1) * lengths.len() + bag] += 1;
            assert!(!checker.agree(&case(&wrong)));
        }
    }
}

#[test]
fn segment_sums() {
    let (mut dice, checker) = (Dice::seeded(3, 0), Checker::new());
    let offsets = offsets(0, &lengths(&mut dice));
    let count = offsets[offsets.len() - 1] as usize;
    let sum = |values: Tensor| {
        let case = Case::new("segment_sum_csr").with("batch_size", 1usize);
        checker.agree(&case.with("csr_seg", ints(&offsets)).with("values", values))
    };
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        assert!(sum(dice.numbers(dtype, &[count])));
        // An infinity must not reach the sum of a neighbour, nor -0 come out.
        let odd = (0..count).map(|i| if i % 97 == 0 { f64::INFINITY } else { -0.0 });
        assert!(sum(Tensor::floats(dtype, odd)));
    }
    for (dtype, most) in [(DType::I32, i32::MAX.into()), (DType::I64, i64::MAX)] {
        assert!(sum(Tensor::ints(dtype, (0..count).map(|_| dice.int(0..=999)))));
        assert!(sum(Tensor::ints(dtype, (0..count).map(|_| dice.int(-999..=999)))));
        let short = offsets[6 * STRETCH + 300] as usize;
        assert!(!sum(Tensor::ints(dtype, (0..count).map(|i| if i == short { most } else { 1 }))));
    }
}

#[test]
fn ranges_and_permutes() {
    let (mut dice, checker) = (Dice::seeded(4, 0), Checker::new());
    let mut lengths = lengths(&mut dice);
    for bags in [lengths.len(), STRETCH] {
        lengths.truncate(bags);
        // Shuffled within each stretch, so that the output has the same stretches.
        let stretches = (0..bags as i64).step_by(STRETCH);
        let order: Vec<_> = stretches
            .flat_map(|first| dice.permutation(STRETCH).into_iter().map(move |bag| first + bag))
            .collect();
        let permuted: Vec<_> = order.iter().map(|&bag| lengths[bag as usize]).collect();
        let count = lengths.iter().sum::<i64>() as usize;
        let values = dice.numbers(DType::F32, &[count, 2]);
        let expand = |order: &[i64]| {
            Case::new("expand_into_jagged_permute")
                .with("permute", ints(order))
                .with("input_offset", ints(&offsets(5, &lengths)))
                .with("output_offset", ints(&offsets(0, &permuted)))
                .with("output_size", count)
        };
        let cases = [
            Case::new("lengths_range").with("t_in", ints(&lengths)),
            Case::new("invert_permute").with("permute", ints(&order)),
            expand(&order),
            Case::new("permute_1D_sparse_data")
                .with("permute", ints(&order))
                .with("lengths", ints(&lengths))
                .with("values", values.clone()),
            Case::new("jagged_index_select_backward")
                .with("grad", values)
                .with("lengths", ints(&lengths))
                .with("indices", ints(&order))
                .with("num_rows", count),
        ];
        assert!(cases.iter().all(|case| checker.agree(case)));

        // A segment that is empty in the output, and not in the input.
        let mut wrong = order.clone();
        wrong[permuted.iter().position(|&length| length == 0).unwrap()] =
            lengths.iter().position(|&length| length > 0).unwrap() as i64;
        assert!(!checker.agree(&expand(&wrong)));
    }
}
