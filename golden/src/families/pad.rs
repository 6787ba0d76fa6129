//! Cases of padding and unpadding.

use serrate_core::pad::{Nest, PadCall, PadOps, UnpadCall, padding_bytes};
use serrate_core::range::Bounds;
use serrate_core::{Reference, Result};

use super::offsets;
use super::range::sizes;
use crate::{Arg, Case, Dice, Family, Outputs, Staged, Tensor};

const PAD: &str = "jagged_to_padded_dense";
const PAD_1D: &str = "jagged_1d_to_dense";
const PAD_2D: &str = "jagged_2d_to_dense";
const PACK: &str = "pack_segments";
const UNPAD: &str = "dense_to_jagged";
const PAD_BACKWARD: &str = "jagged_to_padded_dense_backward";
const PACK_BACKWARD: &str = "pack_segments_backward";

/// Padding and unpadding on backend `B`.
pub fn family<B: PadOps>() -> Family<B> {
    Family {
        name: "pad",
        ops: &[PAD, PAD_1D, PAD_2D, PACK, UNPAD, PAD_BACKWARD, PACK_BACKWARD],
        run,
        reference: run,
        random,
    }
}

/// The names that an operator has for its data, its bounds, and its maximum length or total.
fn names(op: &str) -> [&'static str; 3] {
    match op {
        PAD => ["values", "offsets", "max_lengths"],
        PAD_1D | PAD_2D => ["values", "offsets", "max_sequence_length"],
        PACK => ["t_in", "lengths", "max_length"],
        UNPAD => ["dense", "x_offsets", "total_L"],
        PAD_BACKWARD => ["grad_output", "offsets", "total_L"],
        _ => ["data", "lengths", "total_length"],
    }
}

fn run<B: PadOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let [data_name, bounds_name, size_name] = names(&case.op);
    let data = Staged::input(backend, case.tensor(data_name))?;
    let levels = match case.arg(bounds_name) {
        Arg::List(levels) => &levels[..],
        one => std::slice::from_ref(one),
    };
    let levels = levels.iter().map(|level| Staged::input(backend, level.tensor()));
    let levels: Vec<_> = levels.collect::<Result<_>>()?;
    let arrays: Vec<_> = levels.iter().map(Staged::array).collect();
    let nest = |max_lengths: &[usize]| match bounds_name {
        "lengths" => Nest::flat(Bounds::Lengths(arrays[0].shorten()), max_lengths[0]),
        _ => Nest::new(&arrays, max_lengths),
    };
    let mut out = Staged::<B>::output(data.dtype());

    if size_name.starts_with("total") {
        let (outer, row_shape) = data.shape().split_at(levels.len() + 1);
        let (width, total) = (row_shape.iter().product(), case.optional_size(size_name)?);
        let call = UnpadCall::new(nest(&outer[1..])?, data.array(), width, total)?;
        backend.run_unpad(call, out.out())?;
        let values = out.download(backend)?;
        let shape = [&[values.len() / width], row_shape].concat();
        return Ok(vec![("values", values.reshape(shape))]);
    }

    let max_lengths =
        if case.op == PAD { sizes(case, size_name)? } else { vec![case.size(size_name)?] };
    let padding = match case.get("padding_value") {
        Some(Arg::Float(value)) => *value,
        other => other.map_or(0.0, |value| value.int() as f64),
    };
    let (nest, padding) = (nest(&max_lengths)?, padding_bytes(padding, data.dtype())?);
    let padding = &padding[..data.dtype().size()];
    backend.run_pad(PadCall::new(nest.shorten(), data.rows().shorten(), padding)?, out.out())?;
    let shape: Vec<_> = nest.shape().chain(data.shape()[1..].iter().copied()).collect();
    Ok(vec![("dense", out.download(backend)?.reshape(shape))])
}

fn random(dice: &mut Dice<'_>) -> Case {
    let op = dice.pick(family::<Reference>().ops);
    let [data_name, bounds_name, size_name] = names(op);
    let nested = [PAD, UNPAD, PAD_BACKWARD].contains(&op);
    let depth = if nested { dice.pick(&[1, 1, 1, 2, 2, 3, 4, 5]) } else { 1 };
    let row_shape = match op {
        PAD_1D => None,
        PAD_2D | UNPAD => Some(dice.pick(&[1, 2, 3, 8, 17])),
        _ => dice.maybe(2, |dice| dice.pick(&[1, 2, 3, 4, 8, 17, 64])),
    };

    // Each level takes a share of the dense size, and has bags around its maximum length.
    let mut budget = dice.scale / row_shape.unwrap_or(1) + 4;
    let mut shape = vec![dice.size(budget >> (depth - 1).min(budget.ilog2() as usize - 1))];
    let (mut members, mut levels, dtype) = (shape[0], Vec::new(), dice.index_type());
    for _ in 0..depth {
        budget /= shape[shape.len() - 1].max(1);
        let max_length = dice.size(budget + 2);
        let total = (members * (max_length + 1) / dice.pick(&[1, 2, 2, 8])).min(2 * dice.scale);
        let lengths = dice.lengths(members, total);
        let first = if bounds_name == "lengths" { 0 } else { dice.pick(&[0, 0, 0, 2]) };
        let starts = offsets(first, &lengths);
        members = starts[lengths.len()] as usize;
        levels.push(Tensor::ints(dtype, if bounds_name == "lengths" { lengths } else { starts }));
        shape.push(max_length);
    }
    let rows = members + dice.pick(&[0, 0, 0, 3]);
    let bounds = if nested { Arg::from(levels) } else { levels.remove(0).into() };

    let mut case = Case::new(op);
    let mut may_spoil = true;
    if size_name.starts_with("total") {
        let max_length = (op == PACK_BACKWARD).then_some(shape[1]);
        shape.extend(row_shape);
        // Without a total, a huge last offset is valid, and asks for gigabytes.
        may_spoil = op != UNPAD || dice.one_in(2);
        case = (case.with(data_name, dice.payload(&shape)).with(bounds_name, bounds))
            .with_optional(size_name, may_spoil.then_some(rows))
            .with_optional("max_length", max_length);
    } else {
        let max_lengths = if op == PAD { Arg::from(shape[1..].to_vec()) } else { shape[1].into() };
        let padding = match op {
            PAD => Some(Arg::Float(dice.pick(&[0.0, 0.0, 1.0, 7.5, -1.0, 100.0]))),
            PAD_1D => Some(Arg::Int(dice.int(0..=3))),
            _ => None,
        };
        let values = dice.payload(&[&[rows], row_shape.as_slice()].concat());
        case = (case.with(data_name, values).with(bounds_name, bounds))
            .with(size_name, max_lengths)
            .with_optional("padding_value", padding);
    }
    if may_spoil && dice.one_in(3) {
        dice.spoil(&mut case, &[bounds_name, bounds_name, bounds_name, size_name]);
    }
    case
}
