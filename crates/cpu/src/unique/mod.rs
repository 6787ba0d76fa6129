//! The deduplication kernel.

mod parts;
mod rank;

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::unique::{UniqueCall, UniqueOps, UniqueOuts};
use serrate_core::{DType, Result, with_ints};

use crate::bags::explain;
use crate::output::Output;
use crate::range::Offsets;
use crate::word::Word;
use crate::{Cpu, Sink};

impl UniqueOps for Cpu {
    fn run_unique(&self, call: UniqueCall<'_>, out: UniqueOuts<Self::Out<'_>>) -> Result<()> {
        let offsets =
            Offsets::new(self, call.bounds())?.filter(|offsets| offsets.ints().get(0) == 0);
        let offsets = offsets.ok_or_else(|| explain(call.check()))?;
        call.check_end(offsets.end() as i128)?;
        let ids_of = |table| {
            let Range { start, end } = call.bags_of(table);
            offsets.ints().get(start) as usize..offsets.ints().get(end) as usize
        };
        let ranges: Vec<_> = call.tables().iter().map(ids_of).collect();
        let counts = with_ints!(call.ids().ints(),
            ids => parts::deduplicate(self, call, ids, &ranges, [out.ids, out.reverse_index])?);
        match call.bounds().array().dtype() {
            DType::I32 => spread::<i32>(self, call, &counts, out.lengths, out.offsets),
            _ => spread::<i64>(self, call, &counts, out.lengths, out.offsets),
        }
    }
}

/// Writes the lengths and offsets that spread each table's `counts` evenly over its bags.
fn spread<L: Word>(
    cpu: &Cpu,
    call: UniqueCall<'_>,
    counts: &[usize],
    lengths: &mut dyn Sink,
    offsets: &mut dyn Sink,
) -> Result<()> {
    let mut lengths = Output::<L>::new(lengths, call.bounds().bags())?;
    let mut offsets = Output::<L>::new(offsets, lengths.len() + 1)?;
    let mut end = *offsets[0].write(L::ZERO);
    for (table, &count) in call.tables().iter().zip(counts) {
        let bags = call.bags_of(table);
        let length = count.checked_div(bags.len()).unwrap_or(0);
        let longer = bags.start + count - length * bags.len();
        for (bags, length) in [(bags.start..longer, length + 1), (longer..bags.end, length)] {
            let ends = &mut offsets[bags.start + 1..bags.end + 1];
            dispatch!(cpu.level, _ => end = step(L::of(length), end, &mut lengths[bags], ends));
        }
    }
    // SAFETY: the tables' bags cover the lengths, and the offsets after the first.
    unsafe {
        lengths.finish();
        offsets.finish();
    }
    Ok(())
}

/// Writes bags of one `length` that follow offset `end`, and returns where they end.
#[inline(always)]
fn step<L: Word>(
    length: L,
    mut end: L,
    lengths: &mut [MaybeUninit<L>],
    ends: &mut [MaybeUninit<L>],
) -> L {
    lengths.fill(MaybeUninit::new(length));
    for out in ends {
        end = *out.write(end.wrapping_add(length));
    }
    end
}
