//! Cases of the selects' gradient.

use serrate_core::Result;
use serrate_core::accumulate::{AccumulateCall, AccumulateOps, FLOATS};

use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

/// With `batch_size`, the gradient of `keyed_jagged_index_select_dim1`.
const BACKWARD: &str = "jagged_index_select_backward";

/// The selects' gradient on backend `B`.
pub fn family<B: AccumulateOps>() -> Family<B> {
    Family { name: "accumulate", ops: &[BACKWARD], run, reference: run, random }
}

fn run<B: AccumulateOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let input = |name| Staged::input(backend, case.tensor(name));
    let (gradient, lengths, indices) = (input("grad")?, input("lengths")?, input("indices")?);
    let (lengths, indices, rows) = (lengths.array(), indices.array(), case.size("num_rows")?);
    let call = match case.optional_size("batch_size")? {
        Some(samples) => AccumulateCall::samples(indices, lengths, samples, gradient.rows(), rows),
        None => AccumulateCall::bags(indices, lengths, gradient.rows(), rows),
    }?;
    let mut out = Staged::<B>::output(gradient.dtype());
    backend.run_accumulate(call, out.out())?;
    Ok(vec![("grad_values", out.download_like(backend, &gradient)?)])
}

fn random(dice: &mut Dice<'_>) -> Case {
    let width = dice.maybe(2, |dice| dice.pick(&[1, 2, 3, 8, 17, 64]));
    let count = dice.size(dice.scale / width.unwrap_or(1) + 2);
    let groups = dice.maybe(2, |dice| dice.size(count.min(30)));
    let choices = dice.size(count / groups.unwrap_or(1).max(1) + 1);
    let lengths = dice.lengths(groups.unwrap_or(1) * choices, count);
    let popular = if dice.one_in(4) { choices.min(3) } else { choices };
    let mut indices = match dice.one_in(4) {
        true => dice.permutation(choices),
        false => (0..dice.size(2 * choices)).map(|_| dice.below(popular) as i64).collect(),
    };
    let size = |index: i64| lengths.iter().skip(index as usize).step_by(choices).sum::<i64>();
    let mut picked = 0;
    indices.retain(|&index| {
        let fits = picked + size(index) <= 4 * count as i64 + 8;
        picked += i64::from(fits) * size(index);
        fits
    });
    let (dtype, shape) = (dice.pick(&FLOATS), [&[picked as usize], width.as_slice()].concat());
    let rows = lengths.iter().sum::<i64>() + dice.pick(&[0, 0, 0, 2]);
    let mut case = Case::new(BACKWARD)
        .with("grad", dice.numbers(dtype, &shape))
        .with("lengths", Tensor::ints(dice.index_type(), lengths))
        .with("indices", Tensor::ints(dice.index_type(), indices))
        .with("num_rows", rows)
        .with_optional("batch_size", groups.map(|_| choices));
    if dice.one_in(3) {
        dice.spoil(&mut case, &["lengths", "indices", "num_rows"]);
    }
    case
}
