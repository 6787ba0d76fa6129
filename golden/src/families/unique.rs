//! Cases of deduplication.

use serrate_core::range::Bounds;
use serrate_core::unique::{Tables, UniqueCall, UniqueOps, UniqueOuts};
use serrate_core::{DType, Result};

use super::offsets;
use super::regroup::on_host;
use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

const UNIQUE: &str = "jagged_unique_indices";

/// Deduplication on backend `B`.
pub fn family<B: UniqueOps>() -> Family<B> {
    Family { name: "unique", ops: &[UNIQUE], run, reference: run, random }
}

fn run<B: UniqueOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let [rows, cuts] = on_host(case, ["hash_size_cumsum", "hash_size_offsets"]);
    let tables = Tables::from_arrays(rows.array(), cuts.array())?;
    // Random cases also give lengths, as the typed API does.
    let given = Staged::input(
        backend,
        case.get("lengths").unwrap_or_else(|| case.arg("offsets")).tensor(),
    )?;
    let bounds = match case.get("lengths") {
        Some(_) => Bounds::Lengths(given.array()),
        None => Bounds::Offsets(given.array()),
    };
    let ids = Staged::input(backend, case.tensor("indices"))?;
    let mut outs = [given.dtype(), given.dtype(), ids.dtype(), DType::I64].map(Staged::<B>::output);
    let call = UniqueCall::new(&tables, bounds.shorten(), ids.array().shorten())?;
    let [lengths, offsets, ids, reverse_index] = outs.each_mut().map(Staged::out);
    backend.run_unique(call, UniqueOuts { lengths, offsets, ids, reverse_index })?;
    let names = ["lengths", "offsets", "unique_indices", "reverse_index"];
    names.into_iter().zip(&outs).map(|(name, out)| Ok((name, out.download(backend)?))).collect()
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (count, dtype) = (dice.size(dice.scale), dice.index_type());
    let tables = 1 + dice.size(count.min(20));
    let samples = dice.size(1 + count / tables);
    let most_bits = if dtype == DType::I32 { 26 } else { 58 };
    let (mut sizes, mut cuts, mut lengths, mut ids) = (vec![], vec![], vec![], vec![]);
    for table in 0..tables {
        let features = dice.pick(&[1, 1, 2, 3]);
        let bits = dice.pick(&[8, 24, most_bits]);
        let bits = dice.int(0..=bits);
        let rows = dice.int(1..=1 << bits);
        sizes.extend((1..=features).map(|feature| if feature == features { rows } else { 0 }));
        cuts.extend((0..features).map(|feature| if feature == 0 { features as i64 } else { 0 }));
        let bags = dice.lengths(features * samples, count / tables);
        // Ids come from a pool of any size, spread over the table or crowded at one end of it.
        let end = if table + 1 == tables && dice.one_in(4) { 16 * rows } else { rows };
        let (crowded, pool) = (dice.one_in(3), 1 + dice.size(2 * count / tables));
        let draw = |_| match crowded && !dice.one_in(50) {
            true => dice.int(0..=(end - 1).min(3 * pool as i64)),
            false => dice.int(0..=end - 1),
        };
        let pool: Vec<_> = (0..pool).map(draw).collect();
        ids.extend((0..bags.iter().sum()).map(|_: i64| dice.pick(&pool)));
        lengths.extend(bags);
    }
    let (name, bounds) =
        if dice.one_in(4) { ("lengths", lengths) } else { ("offsets", offsets(0, &lengths)) };
    let mut case = Case::new(UNIQUE)
        .with("hash_size_cumsum", Tensor::ints(dtype, offsets(0, &sizes)))
        .with("hash_size_offsets", Tensor::ints(dtype, offsets(0, &cuts)))
        .with(name, Tensor::ints(dice.index_type(), bounds))
        .with("indices", Tensor::ints(dtype, ids));
    if dice.one_in(3) {
        let names = ["hash_size_cumsum", "hash_size_offsets", name, name, "indices", "indices"];
        dice.spoil(&mut case, &names);
    }
    case
}
