//! Random plans and batches.

use serrate_core::{DType, Reference};

use super::{INFERENCE, MODULO, POPULATE, UNBUCKETIZE, WEIGHTS_2D};
use crate::{Case, Dice, Tensor};

/// One feature's settings, and the end of the ids that it has rows for.
struct Feature {
    block_size: i64,
    total_blocks: i64,
    boundaries: Vec<i64>,
    rows: u64,
}

pub(super) fn case(dice: &mut Dice<'_>) -> Case {
    let op = dice.pick(super::family::<Reference>().ops);
    let (count, most_buckets) = (dice.size(dice.scale), dice.pick(&[4, 8, 20, 70, 300, 5000]));
    let buckets = dice.size(most_buckets.min(8 * dice.scale)).max(1);
    let bags = dice.size((count + 1).min(8 * dice.scale / buckets));
    let mut case = match op {
        POPULATE => populate(dice, buckets, bags, count),
        _ => bucketize(dice, op, buckets, bags, count),
    };
    if dice.one_in(3) {
        let names = [
            "lengths",
            "block_sizes",
            "total_num_blocks",
            "block_bucketize_pos",
            "batch_size_per_feature",
            "bucketized_lengths",
            "bucket_mapping",
        ];
        dice.spoil(&mut case, &names);
    }
    case
}

fn populate(dice: &mut Dice<'_>, buckets: usize, bags: usize, count: usize) -> Case {
    let lengths = dice.lengths(bags, count);
    let (mut counts, mut mapping) = (vec![0; buckets * bags], Vec::new());
    for (bag, &length) in lengths.iter().enumerate() {
        for _ in 0..length {
            let bucket = dice.below(buckets);
            counts[bucket * bags + bag] += 1;
            mapping.push(bucket as i64);
        }
    }
    let length_type = dice.index_type();
    Case::new(POPULATE)
        .with("lengths", Tensor::ints(length_type, lengths))
        .with("bucketized_lengths", Tensor::ints(length_type, counts))
        .with("bucket_mapping", Tensor::ints(dice.index_type(), mapping))
}

fn feature(
    dice: &mut Dice<'_>,
    id_type: DType,
    buckets: usize,
    variable: bool,
    many_blocks: bool,
) -> Feature {
    let bits = 8 * id_type.size() as u32;
    let magnitude = dice.pick(&[4, 10, 23, 25, 31, 32, 33, 53, 63, 64]).min(bits);
    let rows = (dice.int(0..=i64::MAX) as u64 * 2 + 1) >> (64 - magnitude);
    let total_blocks = match (many_blocks, variable) {
        (false, _) => buckets as u64,
        (true, false) => (buckets * dice.pick(&[1, 2, 3, 64])) as u64,
        (true, true) => dice.size(1 << 30) as u64 + 1,
    };
    let block_size = if dice.one_in(6) { 0 } else { (rows / total_blocks).max(1) };
    if !variable {
        let (boundaries, rows) = (Vec::new(), block_size * total_blocks);
        return Feature {
            block_size: block_size as i64,
            total_blocks: total_blocks as i64,
            boundaries,
            rows,
        };
    }
    let end = rows.clamp(1, u64::MAX >> (65 - bits)) as i64;
    // Clustered boundaries, as a balanced plan has for popular ids, or evenly spread ones.
    let spread = end >> dice.pick(&[0, 0, 8, 20]);
    let mut boundaries: Vec<_> = (0..buckets).map(|_| dice.int(0..=spread)).chain([end]).collect();
    boundaries.sort_unstable();
    if block_size == 0 || !dice.one_in(4) {
        boundaries[0] = 0;
    }
    Feature {
        block_size: block_size as i64,
        total_blocks: total_blocks as i64,
        boundaries,
        rows: end as u64,
    }
}

/// Ids that are all in range, or include edges of buckets, or are any bits at all.
fn ids(dice: &mut Dice<'_>, feature: &Feature, count: i64, out: &mut Vec<i64>) {
    let strays = dice.pick(&[0, 0, 0, 1, 3, 1000]);
    out.extend((0..count).map(|_| {
        let any = dice.int(i64::MIN..=i64::MAX);
        if strays == 0 || !dice.one_in(strays) {
            return (any as u64).checked_rem(feature.rows).unwrap_or(any as u64 >> 40) as i64;
        }
        let edge = match dice.below(4) {
            0 => return any,
            1 => dice.pick(&[0, i64::MIN, i32::MIN.into(), 1 << 32, feature.rows as i64]),
            _ if feature.boundaries.is_empty() => {
                feature.block_size.wrapping_mul(dice.int(0..=feature.total_blocks))
            }
            _ => dice.pick(&feature.boundaries),
        };
        edge.wrapping_add(dice.int(-1..=1))
    }));
}

fn bucketize(dice: &mut Dice<'_>, op: &str, buckets: usize, bags: usize, count: usize) -> Case {
    let (length_type, id_type) = (dice.index_type(), dice.index_type());
    let (variable, many_blocks, ragged) = (dice.one_in(2), dice.one_in(3), dice.one_in(4));
    let most_features = dice.pick(&[2, 5, 40]);
    let features = if op == MODULO { 1 } else { dice.size(most_features).max(1) };
    let (mut plan, mut sizes, mut lengths, mut indices) = (vec![], vec![], vec![], vec![]);
    for _ in 0..features {
        let samples = if ragged { dice.size(2 * bags / features) } else { bags.div_ceil(features) };
        let own = dice.lengths(samples, count / features);
        let feature = feature(dice, id_type, buckets, variable, many_blocks);
        ids(dice, &feature, own.iter().sum(), &mut indices);
        plan.push(feature);
        sizes.push(samples as i64);
        lengths.extend(own);
    }

    let weights = match op {
        WEIGHTS_2D => Some(dice.rows(indices.len())),
        _ => dice.maybe(2, |dice| dice.payload(&[indices.len()])),
    };
    let case = Case::new(op)
        .with("lengths", Tensor::ints(length_type, lengths))
        .with("indices", Tensor::ints(id_type, indices))
        .with("bucketize_pos", dice.one_in(2))
        .with("my_size", buckets)
        .with_optional("weights", weights.filter(|_| op != UNBUCKETIZE));
    if op == MODULO {
        return case;
    }
    let per_feature = |get: fn(&Feature) -> i64| Tensor::ints(id_type, plan.iter().map(get));
    let boundaries: Vec<_> =
        plan.iter().map(|f| Tensor::ints(id_type, f.boundaries.clone())).collect();
    let keep =
        dice.maybe(4, |dice| Tensor::ints(DType::U8, (0..features).map(|_| dice.int(0..=1))));
    case.with("sequence", dice.one_in(2))
        .with("block_sizes", per_feature(|feature| feature.block_size))
        .with_optional("total_num_blocks", many_blocks.then(|| per_feature(|f| f.total_blocks)))
        .with_optional("block_bucketize_pos", variable.then_some(boundaries))
        .with_optional("batch_size_per_feature", ragged.then(|| Tensor::ints(length_type, sizes)))
        .with("keep_orig_idx", dice.one_in(5))
        .with_optional("keep_orig_idx_per_feature", keep)
        .with_optional("return_bucket_mapping", (op == INFERENCE).then(|| !dice.one_in(4)))
}
