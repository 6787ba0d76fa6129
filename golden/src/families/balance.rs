//! Cases of the planner of balanced boundaries. It runs on the host, whatever the backend.

use serrate_core::bucketize::Balance;
use serrate_core::{Backend, Result};

use crate::{Case, Dice, Family, Outputs, Tensor};

const BALANCE: &str = "balanced_boundaries";

/// The planner, as a family of backend `B`.
pub fn family<B: Backend>() -> Family<B> {
    Family { name: "balance", ops: &[BALANCE], run, reference: run, random }
}

fn run<B: Backend>(_: &B, case: &Case) -> Result<Outputs> {
    let mut balance = Balance::new(case.size("buckets")?, case.arg("rows").int());
    if let Some(most) = case.get("max_rows") {
        balance = balance.max_rows(most.int());
    }
    let sample = case.tensor("sample");
    Ok(vec![("boundaries", Tensor::ints(sample.dtype, balance.boundaries(&sample.to_ints())?))])
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (rows, buckets) = (1 + dice.size(1 << 30), 1 + dice.size(40));
    let sample: Vec<_> = (0..dice.size(dice.scale)).map(|_| dice.size(rows - 1) as i64).collect();
    let mut case = Case::new(BALANCE)
        .with("sample", Tensor::ints(dice.index_type(), sample))
        .with("rows", rows)
        .with("buckets", buckets)
        .with_optional("max_rows", dice.maybe(2, |dice| rows.div_ceil(buckets) + dice.size(rows)));
    if dice.one_in(4) {
        dice.spoil(&mut case, &["sample", "rows", "max_rows"]);
    }
    case
}
