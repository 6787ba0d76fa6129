//! Cases of the permutes and selects.

use serrate_core::permute::{
    ExpandCall, GatherCall, GatherOuts, InvertCall, PermuteOps, Picks, TakeCall,
};
use serrate_core::{Jagged, Reference, Result};

use super::offsets;
use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

const PERMUTE_2D: &str = "permute_2D_sparse_data";
const PERMUTE_2D_FLAT: &str = "permute_2D_sparse_data_input1D";
const PERMUTE_1D: &str = "permute_1D_sparse_data";
const SELECT_SAMPLES: &str = "keyed_jagged_index_select_dim1";
const SELECT_BAGS: &str = "jagged_index_select";
const EXPAND: &str = "expand_into_jagged_permute";
const INVERT: &str = "invert_permute";
const TAKE: &str = "take_rows";

/// The permutes and selects on backend `B`.
pub fn family<B: PermuteOps>() -> Family<B> {
    Family {
        name: "permute",
        ops: &[
            PERMUTE_2D,
            PERMUTE_2D_FLAT,
            PERMUTE_1D,
            SELECT_SAMPLES,
            SELECT_BAGS,
            EXPAND,
            INVERT,
            TAKE,
        ],
        run,
        reference: run,
        random,
    }
}

/// The names that a gather has for its picks, and for their total.
fn gather_names(op: &str) -> (&'static str, &'static str) {
    match op {
        SELECT_SAMPLES => ("indices", "selected_lengths_sum"),
        SELECT_BAGS => ("indices", "num_dense_output_rows"),
        _ => ("permute", "permuted_lengths_sum"),
    }
}

fn run<B: PermuteOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let input = |name| Staged::input(backend, case.tensor(name));
    match case.op.as_str() {
        EXPAND => {
            let (permute, size) = (input("permute")?, case.size("output_size")?);
            let (from, to) = (input("input_offset")?, input("output_offset")?);
            let mut out = Staged::<B>::output(permute.dtype());
            let call = ExpandCall::new(permute.array(), from.array(), to.array(), size)?;
            backend.run_expand(call, out.out())?;
            Ok(vec![("permute", out.download(backend)?)])
        }
        INVERT => {
            let permute = input("permute")?;
            let mut out = Staged::<B>::output(permute.dtype());
            backend.run_invert(InvertCall::new(permute.array())?, out.out())?;
            Ok(vec![("inverse", out.download(backend)?)])
        }
        TAKE => {
            let (indices, rows) = (input("indices")?, input("rows")?);
            let mut out = Staged::<B>::output(rows.dtype());
            backend.run_take(TakeCall::new(indices.array(), rows.rows())?, out.out())?;
            Ok(vec![("rows", out.download_like(backend, &rows)?)])
        }
        _ => gather(backend, case),
    }
}

fn gather<B: PermuteOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let input = |name| Staged::input(backend, case.tensor(name));
    let (picks_name, total_name) = gather_names(&case.op);
    let (indices, lengths, values) = (input(picks_name)?, input("lengths")?, input("values")?);
    let weights = Staged::optional(backend, case.get("weights"))?;
    let given_offsets = Staged::optional(backend, case.get("offsets"))?;
    let picks = Picks { indices: indices.array(), total: case.optional_size(total_name)? };
    let source = Jagged {
        lengths: lengths.array(),
        values: values.rows(),
        weights: weights.as_ref().map(Staged::rows),
    };
    let mut call = match case.op.as_str() {
        PERMUTE_2D => GatherCall::features(picks, source, lengths.shape()[0], lengths.shape()[1]),
        PERMUTE_2D_FLAT => GatherCall::strided(picks, source, case.size("stride")?),
        SELECT_SAMPLES => GatherCall::samples(picks, source, case.size("batch_size")?),
        _ => GatherCall::bags(picks, source),
    }?;
    if let Some(offsets) = &given_offsets {
        call = call.with_offsets(offsets.array())?;
    }

    let like = |input: &Staged<B>| Staged::<B>::output(input.dtype());
    let (mut new_lengths, mut new_values) = (like(&lengths), like(&values));
    let mut new_weights = weights.as_ref().map(like);
    let outs = GatherOuts {
        lengths: new_lengths.out(),
        values: new_values.out(),
        weights: new_weights.as_mut().map(Staged::out),
    };
    backend.run_gather(call, outs)?;

    let mut new_lengths = new_lengths.download(backend)?;
    if case.op == PERMUTE_2D {
        new_lengths = new_lengths.reshape([picks.indices.len(), lengths.shape()[1]]);
    }
    let mut outputs =
        vec![("lengths", new_lengths), ("values", new_values.download_like(backend, &values)?)];
    if let Some((new_weights, weights)) = new_weights.zip(weights.as_ref()) {
        outputs.push(("weights", new_weights.download_like(backend, weights)?));
    }
    if [SELECT_SAMPLES, SELECT_BAGS].contains(&case.op.as_str()) {
        outputs.swap(0, 1);
    }
    Ok(outputs)
}

/// A permutation of `0..choices`, or picks that repeat and omit.
fn random_picks(dice: &mut Dice<'_>, choices: usize) -> Vec<i64> {
    match dice.below(8) {
        0 => (0..choices as i64).collect(),
        1..4 => dice.permutation(choices),
        _ => (0..dice.size(2 * choices)).map(|_| dice.below(choices) as i64).collect(),
    }
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (op, count) = (dice.pick(family::<Reference>().ops), dice.size(dice.scale));
    let (case, dtype) = (Case::new(op), dice.index_type());
    let mut case = match op {
        EXPAND => {
            let segments = dice.size(count);
            let (sizes, permute) = (dice.lengths(segments, count), dice.permutation(segments));
            let picked: Vec<_> = permute.iter().map(|&segment| sizes[segment as usize]).collect();
            case.with("permute", Tensor::ints(dtype, permute))
                .with("input_offset", Tensor::ints(dtype, offsets(dice.int(0..=1), &sizes)))
                .with("output_offset", Tensor::ints(dtype, offsets(0, &picked)))
                .with("output_size", picked.iter().sum::<i64>())
        }
        INVERT => case.with("permute", Tensor::ints(dtype, dice.permutation(count))),
        TAKE => case
            .with("indices", Tensor::ints(dtype, random_picks(dice, count)))
            .with("rows", dice.rows(count)),
        _ => random_gather(dice, op, count),
    };
    if dice.one_in(3) {
        let (picks, total) = gather_names(op);
        let names =
            [picks, picks, total, "indices", "lengths", "offsets", "input_offset", "output_offset"];
        dice.spoil(&mut case, &names);
    }
    case
}

fn random_gather(dice: &mut Dice<'_>, op: &str, count: usize) -> Case {
    let bags = dice.size(count + 1);
    let features = dice.size(bags.min(300) + 1);
    let samples = bags / features.max(1);
    let [groups, choices, run] = match op {
        PERMUTE_2D => [1, features, samples],
        PERMUTE_2D_FLAT => [1, features, samples.max(1)],
        SELECT_SAMPLES => [features, samples.max(1), 1],
        _ => [1, bags, 1],
    };
    let (lengths, picks) =
        (dice.lengths(groups * choices * run, count), random_picks(dice, choices));
    let starts = offsets(0, &lengths);
    let picked = |group: usize, pick: i64| {
        let first = (group * choices + pick as usize) * run;
        starts[first + run] - starts[first]
    };
    let total: i64 = (0..groups).flat_map(|g| picks.iter().map(move |&pick| picked(g, pick))).sum();
    let rows = starts[lengths.len()] as usize + dice.pick(&[0, 0, 0, 2]);
    let shape = if op == PERMUTE_2D { vec![choices, run] } else { vec![lengths.len()] };
    let (picks_name, total_name) = gather_names(op);
    Case::new(op)
        .with(picks_name, Tensor::ints(dice.index_type(), picks))
        .with("lengths", Tensor::ints(dice.index_type(), lengths).reshape(shape))
        .with("values", dice.rows(rows))
        .with_optional("weights", dice.maybe(3, |dice| dice.rows(rows)))
        .with_optional(total_name, dice.one_in(2).then_some(total))
        .with_optional("stride", (op == PERMUTE_2D_FLAT).then_some(run))
        .with_optional("batch_size", (op == SELECT_SAMPLES).then_some(choices))
        .with_optional(
            "offsets",
            (op == SELECT_SAMPLES).then(|| Tensor::ints(dice.index_type(), starts)),
        )
}
