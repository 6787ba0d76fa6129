//! The permutes, as plain loops.

use std::ops::Range;

use super::{ExpandCall, GatherCall, GatherOuts, InvertCall, PermuteOps, TakeCall};
use crate::reference::{Store, starts, zeros};
use crate::{Reference, Result, Rows, check};

impl PermuteOps for Reference {
    fn run_gather(&self, call: GatherCall<'_>, out: GatherOuts<Self::Out<'_>>) -> Result<()> {
        call.check()?;
        let (source, picks) = (call.source(), call.picks().indices.ints());
        let starts = starts(source.lengths.ints())?;
        // ANCHOR: gather
        let [_, choices, run] = call.grid();
        let bags = (0..call.output_bags()).map(|out| {
            let (g, i, r) = (out / run / picks.len(), out / run % picks.len(), out % run);
            (g * choices + picks.get(i) as usize) * run + r
        });
        let rows = bags.clone().map(|bag| starts[bag]..starts[bag + 1]);
        // ANCHOR_END: gather
        store_rows(source.lengths.into(), bags.map(|bag| bag..bag + 1), out.lengths)?;
        call.check_total(rows.clone().map(|range| range.len() as i128).sum())?;
        if let Some((weights, out)) = source.weights.zip(out.weights) {
            store_rows(weights, rows.clone(), out)?;
        }
        store_rows(source.values, rows, out.values)
    }

    fn run_take(&self, call: TakeCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let rows = call.indices().ints().iter().map(|row| row as usize..row as usize + 1);
        store_rows(call.rows(), rows, out)
    }

    fn run_expand(&self, call: ExpandCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let (input, output) = (call.input_offsets().ints(), call.output_offsets().ints());
        let mut members = zeros(call.output_size())?;
        // ANCHOR: expand
        for (i, segment) in call.permute().ints().iter().enumerate() {
            for j in 0..output.get(i + 1) - output.get(i) {
                members[(output.get(i) + j) as usize] = input.get(segment as usize) + j;
            }
        }
        // ANCHOR_END: expand
        out.store_ints(call.permute().dtype(), &members)
    }

    fn run_invert(&self, call: InvertCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let mut inverse = zeros(call.permute().len())?;
        // ANCHOR: invert
        for (i, target) in call.permute().ints().iter().enumerate() {
            inverse[target as usize] = i as i64;
        }
        // ANCHOR_END: invert
        out.store_ints(call.permute().dtype(), &inverse)
    }
}

/// Stores the given ranges of `rows`, back to back.
pub(crate) fn store_rows(
    rows: Rows<'_>,
    ranges: impl Iterator<Item = Range<usize>> + Clone,
    out: &mut dyn Store,
) -> Result<()> {
    let count = ranges.clone().map(|range| range.len()).sum();
    let mut bytes = zeros(check::size("output", &[count, rows.row_bytes()])?)?;
    bytes.clear();
    ranges.for_each(|range| bytes.extend_from_slice(rows.bytes_of(range)));
    out.store(&bytes)
}
