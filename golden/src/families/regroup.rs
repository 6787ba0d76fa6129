//! Cases of regrouping. Its plans are made on the host, for every backend.

use serrate_core::accumulate::FLOATS;
use serrate_core::regroup::{Regroup, RegroupCall, RegroupOps};
use serrate_core::{DType, Reference, Result};

use super::offsets;
use crate::{Arg, Case, Dice, Family, Outputs, Staged, Tensor};

const POOLED: &str = "permute_pooled_embs";
const MULTI: &str = "permute_multi_embedding";
/// With `reverse`, the gradient of [`MULTI`].
const MULTI_FUNCTION: &str = "permute_multi_embedding_function";
const POOLED_LISTS: [&str; 4] =
    ["offset_dim_list", "permute_list", "inv_offset_dim_list", "inv_permute_list"];
const OUTPUTS: [&str; 4] = ["outputs[0]", "outputs[1]", "outputs[2]", "outputs[3]"];

/// Regrouping on backend `B`.
pub fn family<B: RegroupOps>() -> Family<B> {
    Family { name: "regroup", ops: &[POOLED, MULTI, MULTI_FUNCTION], run, reference: run, random }
}

/// Some of a case's tensors, aligned, on the host.
pub(super) fn on_host<const N: usize>(case: &Case, names: [&str; N]) -> [Staged<Reference>; N] {
    names.map(|name| Staged::input(&Reference, case.tensor(name)).expect("a small tensor"))
}

fn plan(case: &Case) -> Result<Regroup> {
    if case.op == POOLED {
        let [a, b, c, d] = on_host(case, POOLED_LISTS);
        return Regroup::from_pooled_lists(a.array(), b.array(), c.array(), d.array());
    }
    let [permutes, inputs, outputs] = on_host(case, ["permutes", "in_shapes", "out_shapes"]);
    if case.flag("reverse") {
        return Regroup::from_permutes(permutes.array(), outputs.array(), inputs.array())?
            .gradient();
    }
    Regroup::from_permutes(permutes.array(), inputs.array(), outputs.array())
}

fn run<B: RegroupOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let plan = plan(case)?;
    let inputs = match case.arg("pooled_embs") {
        Arg::List(inputs) => &inputs[..],
        one => std::slice::from_ref(one),
    };
    let inputs = inputs.iter().map(|input| Staged::input(backend, input.tensor()));
    let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
    let rows: Vec<_> = inputs.iter().map(Staged::rows).collect();
    let call = RegroupCall::new(&plan, rows)?;
    let widths = plan.output_widths();
    let mut outs: Vec<_> = widths.iter().map(|_| Staged::<B>::output(call.dtype())).collect();
    backend.run_regroup(&call, outs.iter_mut().map(Staged::out).collect())?;
    let output = |(i, out): (usize, &Staged<B>)| {
        Ok((OUTPUTS[i], out.download(backend)?.reshape([call.rows(), widths[i]])))
    };
    outs.iter().enumerate().map(output).collect()
}

fn random(dice: &mut Dice<'_>) -> Case {
    let op = dice.pick(family::<Reference>().ops);
    let (features, unit) = (dice.size(dice.scale.min(400) / 4), dice.pick(&[1, 1, 4, 16]));
    let widths: Vec<_> = (0..features).map(|_| unit * dice.int(0..=9)).collect();
    let rows = dice.size(2 + dice.scale / (1 + widths.iter().sum::<i64>() as usize));
    let (mut case, spoiled) = match op {
        POOLED => (random_pooled(dice, rows, &widths), &POOLED_LISTS[..]),
        _ => (random_multi(dice, op, rows, &widths), &["permutes", "permutes", "in_shapes"][..]),
    };
    if dice.one_in(4) {
        dice.spoil(&mut case, spoiled);
    }
    case
}

fn random_pooled(dice: &mut Dice<'_>, rows: usize, widths: &[i64]) -> Case {
    let permute = dice.permutation(widths.len());
    let permuted: Vec<_> = permute.iter().map(|&feature| widths[feature as usize]).collect();
    let mut inverse = permute.clone();
    (0..).zip(&permute).for_each(|(i, &feature)| inverse[feature as usize] = i);
    let embeddings = dice.payload(&[rows, widths.iter().sum::<i64>() as usize]);
    let lists = [offsets(0, widths), permute, offsets(0, &permuted), inverse];
    let case = Case::new(POOLED).with("pooled_embs", embeddings);
    (POOLED_LISTS.iter().zip(lists))
        .fold(case, |case, (name, list)| case.with(name, Tensor::ints(DType::I64, list)))
}

fn random_multi(dice: &mut Dice<'_>, op: &str, rows: usize, widths: &[i64]) -> Case {
    let [mut inputs, mut outputs] = [(); 2].map(|()| vec![0; 1 + dice.below(OUTPUTS.len())]);
    let place = |&width: &i64| {
        let input = dice.below(inputs.len());
        inputs[input] += width;
        (input as i64, inputs[input] - width)
    };
    let places: Vec<_> = widths.iter().map(place).collect();
    let picks = match dice.one_in(2) {
        true => dice.permutation(widths.len()),
        false => {
            (0..dice.size(2 * widths.len())).map(|_| dice.below(widths.len()) as i64).collect()
        }
    };
    let mut permutes = Vec::new();
    for feature in picks.into_iter().map(|feature| feature as usize) {
        // Now and then a block is only the tail of its feature, so that sources overlap in part.
        let skip = if dice.one_in(8) { dice.int(0..=widths[feature]) } else { 0 };
        let ((input, start), output) = (places[feature], dice.below(outputs.len()));
        let width = widths[feature] - skip;
        permutes.extend([input, output as i64, start + skip, outputs[output], width, 0]);
        outputs[output] += width;
    }
    let reverse = op == MULTI_FUNCTION && !dice.one_in(4);
    if reverse {
        std::mem::swap(&mut inputs, &mut outputs);
    }
    let dtype = if reverse { dice.pick(&FLOATS) } else { dice.payload(&[0]).dtype };
    let matrix = |&width: &i64| dice.numbers(dtype, &[rows, width as usize]);
    let shape = [permutes.len() / 6, 6];
    Case::new(op)
        .with("pooled_embs", inputs.iter().map(matrix).collect::<Vec<_>>())
        .with("permutes", Tensor::ints(DType::I32, permutes).reshape(shape))
        .with("in_shapes", Tensor::ints(DType::I32, inputs))
        .with("out_shapes", Tensor::ints(DType::I32, outputs.clone()))
        .with("out_lengths", outputs)
        .with_optional("reverse", reverse.then_some(true))
}
