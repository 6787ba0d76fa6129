//! Padding and unpadding, as plain loops.

use super::{Nest, PadCall, PadOps, UnpadCall};
use crate::reference::zeros;
use crate::{Reference, Result, check};

impl PadOps for Reference {
    fn run_pad(&self, call: PadCall<'_>, out: Self::Out<'_>) -> Result<()> {
        call.check()?;
        let (values, mut dense) = (call.values(), zeros::<u8>(call.output_bytes())?);
        if !dense.is_empty() {
            let starts = starts(call.nest())?;
            // ANCHOR: pad
            for (slot, out) in dense.chunks_mut(values.row_bytes()).enumerate() {
                match row_in_slot(&starts, call.nest(), slot) {
                    Some(row) => out.copy_from_slice(values.bytes_of(row..row + 1)),
                    None => out.copy_from_slice(&call.padding().repeat(values.width())),
                }
            }
            // ANCHOR_END: pad
        }
        out.store(&dense)
    }

    fn run_unpad(&self, call: UnpadCall<'_>, out: Self::Out<'_>) -> Result<()> {
        let (rows, dense, size) = (call.check()?, call.dense(), call.dense().row_bytes());
        let mut values = zeros::<u8>(check::size("output", &[rows, size])?)?;
        if !values.is_empty() {
            let starts = starts(call.nest())?;
            // ANCHOR: unpad
            for slot in 0..dense.count() {
                if let Some(row) = row_in_slot(&starts, call.nest(), slot) {
                    values[row * size..][..size].copy_from_slice(dense.bytes_of(slot..slot + 1));
                }
            }
            // ANCHOR_END: unpad
        }
        out.store(&values)
    }
}

fn starts(nest: &Nest<'_>) -> Result<Vec<Vec<usize>>> {
    nest.levels().iter().map(|bounds| bounds.starts()).collect()
}

// ANCHOR: slot
/// Follows the coordinates of a dense slot down the levels, to its row if it has one.
fn row_in_slot(starts: &[Vec<usize>], nest: &Nest<'_>, slot: usize) -> Option<usize> {
    let mut stride: usize = nest.max_lengths().iter().product();
    let mut bag = slot / stride;
    for (starts, max_length) in starts.iter().zip(nest.max_lengths()) {
        stride /= max_length;
        let member = starts[bag] + slot / stride % max_length;
        bag = (member < starts[bag + 1]).then_some(member)?;
    }
    Some(bag)
}
// ANCHOR_END: slot
