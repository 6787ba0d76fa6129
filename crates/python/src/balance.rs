//! The planner of balanced boundaries, which runs on the host.

use serrate_core::bucketize::Balance;
use serrate_core::{Backend, DType, Input, Integer, check, with_ints};
use serrate_cpu::Cpu;

use crate::{Device, Output, Result, Table, Tensor};

pub fn register(table: &mut Table) {
    table.add(
        "balanced_boundaries(Tensor sample, SymInt rows, SymInt buckets, SymInt? max_rows=None) \
         -> Tensor",
        boundaries,
    );
}

fn boundaries(
    cpu: &Cpu,
    sample: Tensor,
    rows: i64,
    buckets: i64,
    max_rows: Option<i64>,
) -> Result<Tensor> {
    let (ids, buckets) = (cpu.array(&sample)?, check::non_negative("buckets", buckets)?);
    check::integers("sample", ids)?;
    let mut out = Output::vector(&sample);
    with_ints!(ids.ints(), ids => {
        cpu.copy(plan(ids, rows, buckets, max_rows)?.array(), Cpu::sink(&mut out))?
    });
    out.finish()
}

fn plan<I: Integer>(ids: &[I], rows: i64, buckets: usize, max_rows: Option<i64>) -> Result<Vec<I>> {
    let narrow = |name, value: i64| check::fits(name, value.into(), DType::of::<I>()).map(I::wrap);
    let max_rows = narrow("max_rows", max_rows.map_or(rows, |most| most.min(rows)));
    Ok(Balance::new(buckets, narrow("rows", rows)?).max_rows(max_rows?).boundaries(ids)?)
}
