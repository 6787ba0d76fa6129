//! Cases of the ranges.

use serrate_core::range::{RangeCall, RangeOps};
use serrate_core::{Result, check};

use super::offsets;
use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

const OFFSETS: &str = "offsets_range";
const LENGTHS: &str = "lengths_range";

/// The ranges on backend `B`.
pub fn family<B: RangeOps>() -> Family<B> {
    Family { name: "range", ops: &[OFFSETS, LENGTHS], run, reference: run, random }
}

/// A list of integers, as sizes.
pub(super) fn sizes(case: &Case, name: &'static str) -> Result<Vec<usize>> {
    let size = |(i, arg): (usize, &crate::Arg)| {
        check::non_negative(name, arg.int()).map_err(|error| error.at(i))
    };
    case.list(name).iter().enumerate().map(size).collect()
}

fn run<B: RangeOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let name = if case.op == OFFSETS { "offsets" } else { "t_in" };
    let input = Staged::input(backend, case.tensor(name))?;
    let call = if case.op == OFFSETS {
        RangeCall::offsets(input.array(), case.size("range_size")?)?
    } else {
        let total = check::size("shape", &sizes(case, "shape")?)?;
        RangeCall::lengths(input.array(), case.get("shape").map(|_| total))?
    };
    let mut out = Staged::<B>::output(input.dtype());
    backend.run_range(call, out.out())?;
    Ok(vec![("range", out.download(backend)?)])
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (count, dtype) = (dice.size(dice.scale), dice.index_type());
    let bags = dice.size(count + 1);
    let lengths = dice.lengths(bags, count);
    let total: i64 = lengths.iter().sum();
    let mut case = if dice.one_in(2) {
        let starts = offsets(0, &lengths).into_iter().take(bags + dice.below(2));
        Case::new(OFFSETS).with("offsets", Tensor::ints(dtype, starts)).with("range_size", total)
    } else {
        Case::new(LENGTHS)
            .with("t_in", Tensor::ints(dtype, lengths))
            .with_optional("shape", dice.one_in(2).then(|| vec![total]))
    };
    // Without a stated size, a huge length is valid, and asks for gigabytes.
    if dice.one_in(3) && case.args.len() == 2 {
        dice.spoil(&mut case, &["offsets", "offsets", "range_size", "t_in", "t_in", "shape"]);
    }
    case
}
