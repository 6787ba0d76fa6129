//! Cases of merging buckets, and of undoing it.

use serrate_core::merge::{Direction, Merge, MergeOps};
use serrate_core::permute::GatherOuts;
use serrate_core::{Jagged, Result};

use super::range::sizes;
use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

const MERGE: &str = "merge_buckets";
const UNMERGE: &str = "unmerge_buckets";

/// Merging on backend `B`.
pub fn family<B: MergeOps>() -> Family<B> {
    Family { name: "merge", ops: &[MERGE, UNMERGE], run, reference: run, random }
}

fn run<B: MergeOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let (ranks, features) = (case.size("ranks")?, case.size("features")?);
    let plan = Merge::per_feature(ranks, features, &sizes(case, "batch_sizes")?)?
        .staggered(case.optional_size("hosts")?.unwrap_or(1))?;
    let input = |name| Staged::input(backend, case.tensor(name));
    let (lengths, values) = (input("lengths")?, input("values")?);
    let weights = Staged::optional(backend, case.get("weights"))?;
    let source = Jagged {
        lengths: lengths.array(),
        values: values.rows(),
        weights: weights.as_ref().map(Staged::rows),
    };
    let like = |input: &Staged<B>| Staged::<B>::output(input.dtype());
    let (mut new_lengths, mut new_values) = (like(&lengths), like(&values));
    let mut new_weights = weights.as_ref().map(like);
    let outs = GatherOuts {
        lengths: new_lengths.out(),
        values: new_values.out(),
        weights: new_weights.as_mut().map(Staged::out),
    };
    let direction = if case.op == MERGE { Direction::Merge } else { Direction::Unmerge };
    backend.run_merge(&plan, direction, source, outs)?;
    let mut outputs = vec![
        ("lengths", new_lengths.download(backend)?),
        ("values", new_values.download_like(backend, &values)?),
    ];
    if let Some((new_weights, weights)) = new_weights.zip(weights.as_ref()) {
        outputs.push(("weights", new_weights.download_like(backend, weights)?));
    }
    Ok(outputs)
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (count, hosts) = (dice.size(dice.scale), 1 + dice.below(3));
    let (ranks, features) = (hosts * (1 + dice.below(3)), dice.size(9));
    let (most, unit) = (1 + count / (1 + ranks * features), dice.pick(&[1, 1, 4]));
    let shared = dice.maybe(2, |dice| dice.size(most));
    let size = |_| shared.unwrap_or_else(|| dice.size(most) / unit * unit);
    let batch_sizes: Vec<_> = (0..ranks * features).map(size).collect();
    let lengths = dice.lengths(batch_sizes.iter().sum(), count);
    let rows = lengths.iter().sum::<i64>() as usize;
    let mut case = Case::new(dice.pick(&[MERGE, UNMERGE]))
        .with("ranks", ranks)
        .with("features", features)
        .with("batch_sizes", batch_sizes)
        .with("hosts", hosts)
        .with("lengths", Tensor::ints(dice.index_type(), lengths))
        .with("values", dice.rows(rows))
        .with_optional("weights", dice.maybe(3, |dice| dice.rows(rows)));
    if dice.one_in(4) {
        dice.spoil(&mut case, &["lengths", "lengths", "batch_sizes", "hosts"]);
    }
    case
}
