//! Cases of the cumulative and segment sums.

use serrate_core::scan::{Cumsum, CumsumCall, ScanOps, SegmentSumCall};
use serrate_core::{DType, Result, Rows};

use crate::{Case, Dice, Family, Outputs, Staged, Tensor};

const COMPLETE: &str = "asynchronous_complete_cumsum";
const INCLUSIVE: &str = "asynchronous_inclusive_cumsum";
const EXCLUSIVE: &str = "asynchronous_exclusive_cumsum";
const SEGMENT_SUM: &str = "segment_sum_csr";

/// The scans on backend `B`.
pub fn family<B: ScanOps>() -> Family<B> {
    Family {
        name: "scan",
        ops: &[COMPLETE, INCLUSIVE, EXCLUSIVE, SEGMENT_SUM],
        run,
        reference: run,
        random,
    }
}

fn run<B: ScanOps>(backend: &B, case: &Case) -> Result<Outputs> {
    let sums = match case.op.as_str() {
        COMPLETE => cumsum(backend, case, Cumsum::Complete),
        INCLUSIVE => cumsum(backend, case, Cumsum::Inclusive),
        EXCLUSIVE => cumsum(backend, case, Cumsum::Exclusive),
        _ => segment_sum(backend, case),
    };
    Ok(vec![("sums", sums?)])
}

fn cumsum<B: ScanOps>(backend: &B, case: &Case, kind: Cumsum) -> Result<Tensor> {
    let values = Staged::input(backend, case.tensor("t_in"))?;
    let mut shape = values.shape().to_vec();
    let rows = match (kind, shape.len()) {
        (Cumsum::Complete, 2) => values.rows(),
        _ => Rows::new("values", values.array(), 1, values.array().len())?,
    };
    if let (Cumsum::Complete, Some(last)) = (kind, shape.last_mut()) {
        *last += 1;
    }
    let mut sums = Staged::<B>::output(values.dtype());
    backend.run_cumsum(CumsumCall::new(kind, rows)?, sums.out())?;
    Ok(sums.download(backend)?.reshape(shape))
}

fn segment_sum<B: ScanOps>(backend: &B, case: &Case) -> Result<Tensor> {
    let offsets = Staged::input(backend, case.tensor("csr_seg"))?;
    let values = Staged::input(backend, case.tensor("values"))?;
    let call = SegmentSumCall::new(case.size("batch_size")?, offsets.array(), values.array())?;
    let mut sums = Staged::<B>::output(values.dtype());
    backend.run_segment_sum(call, sums.out())?;
    sums.download(backend)
}

/// Small numbers, or integers large enough that their sums come near overflow.
fn addends(dice: &mut Dice<'_>, shape: &[usize]) -> Tensor {
    let dtype = if dice.one_in(3) { dice.pick(&DType::NUMBERS) } else { dice.index_type() };
    if !DType::INTEGERS.contains(&dtype) || !dice.one_in(3) {
        return dice.numbers(dtype, shape);
    }
    let count: usize = shape.iter().product();
    let max = i64::MAX >> (64 - 8 * dtype.size());
    let bound = max / dice.pick(&[1, count.isqrt() + 1, count / 2 + 1]) as i64;
    let low = dice.pick(&[0, -bound]);
    Tensor::ints(dtype, (0..count).map(|_| dice.int(low..=bound))).reshape(shape)
}

fn random(dice: &mut Dice<'_>) -> Case {
    let (op, count) = (dice.pick(family::<serrate_core::Reference>().ops), dice.size(dice.scale));
    if op != SEGMENT_SUM {
        let rows = dice.maybe(3, |dice| dice.size(count + 2));
        let shape = rows.map_or(vec![count], |rows| vec![rows, count / rows.max(1)]);
        return Case::new(op).with("t_in", addends(dice, &shape));
    }
    let (batch_size, segments) = (dice.pick(&[0, 1, 1, 1, 2, 7]), dice.size(count));
    let offsets = dice.lengths(segments, count / batch_size.max(1));
    let offsets = super::offsets(dice.int(0..=2), &offsets);
    let values = offsets[segments] as usize * batch_size + dice.below(3);
    let mut case = Case::new(op)
        .with("batch_size", batch_size)
        .with("csr_seg", Tensor::ints(dice.index_type(), offsets))
        .with("values", addends(dice, &[values]));
    dice.maybe(8, |dice| dice.spoil(&mut case, &["csr_seg"]));
    case
}
