//! The selects' gradient, as a gather: each source bag sums its own copies, so no two tasks write
//! one place, and the order of additions is fixed.

mod sum;

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::accumulate::{AccumulateCall, AccumulateOps};
use serrate_core::{DType, Ints, Result, with_ints};
pub(crate) use sum::sum_terms;

use crate::bags::{BagIndex, explain};
use crate::output::{Output, assume_init, fill, scratch};
use crate::pad::Fill;
use crate::permute::all_below;
use crate::range::{Built, bag_at};
use crate::rows::{copy_with_slack, prefetch};
use crate::segments::{are_sparse, list_longer, span};
use crate::word::Word;
use crate::{Cpu, Sink};

/// Ends a list of picks.
const NONE: usize = usize::MAX;

/// How many bags ahead a gradient's rows are fetched. Their place is fetched twice as early.
const AHEAD: usize = 12;

impl AccumulateOps for Cpu {
    fn run_accumulate(&self, call: AccumulateCall<'_>, out: Self::Out<'_>) -> Result<()> {
        with_ints!(call.lengths().ints(), lengths => accumulate(self, call, lengths, out))
    }
}

fn accumulate<L: Word>(
    cpu: &Cpu,
    call: AccumulateCall<'_>,
    lengths: &[L],
    sink: &mut dyn Sink,
) -> Result<()> {
    let (indices, [groups, choices]) = (call.indices().ints(), call.grid());
    let bags = BagIndex::new(cpu, lengths).ok_or_else(|| explain(call.check()))?;
    call.check_source_sum(bags.total() as i128)?;
    if !all_below(cpu, indices, choices) {
        return Err(explain(call.check()));
    }
    let picked = picked_lengths(cpu, lengths, indices, call.grid())?;
    // SAFETY: `picked_lengths` writes every entry.
    let picked = BagIndex::new(cpu, unsafe { assume_init(&picked) });
    let picked = picked.ok_or_else(|| explain(call.check()))?;
    call.check_picked(picked.total() as i128)?;

    let row_bytes = call.gradient().row_bytes();
    let mut out = Output::<u8>::new(sink, call.rows() * row_bytes)?;
    if !out.is_empty() {
        let (starts, places) = (Built::new(cpu, &bags)?, Built::new(cpu, &picked)?);
        let heads = if groups == 0 { 0 } else { choices };
        let mut links = scratch(heads + indices.len())?;
        let (first, next) = fill(&mut links, NONE).split_at_mut(heads);
        let (starts, places) = (starts.as_slice(), places.as_slice());
        with_ints!(indices, indices => {
            let mut link = |i: usize| next[i] = std::mem::replace(&mut first[indices[i].size()], i);
            if groups == 1 && are_sparse(places) {
                let mut filled = scratch(span(places))?;
                let count = dispatch!(cpu.level, simd => list_longer(simd, places, 0, |i| i, &mut filled));
                // SAFETY: these have just been written.
                unsafe { assume_init(&filled[..count]) }.iter().rev().for_each(|&i| link(i));
            } else if groups > 0 {
                (0..indices.len()).rev().for_each(link);
            }
        });
        let (gradient, dtype) = (call.gradient().array().bytes(), call.gradient().array().dtype());
        let copies = Copies { starts, places, first, next, gradient, dtype, row_bytes };
        copies.write(cpu, &mut out);
    }
    // SAFETY: the output is empty, or `Copies::write` has filled it.
    unsafe { out.finish() };
    Ok(())
}

/// The length of every bag that was picked, in the order of the gradient.
fn picked_lengths<L: Word>(
    cpu: &Cpu,
    lengths: &[L],
    indices: Ints<'_>,
    [groups, choices]: [usize; 2],
) -> Result<Vec<MaybeUninit<L>>> {
    let mut picked = scratch(groups.saturating_mul(indices.len()))?;
    let chunk = cpu.chunk_len(picked.len(), 16);
    cpu.for_each(picked.chunks_mut(chunk).enumerate(), |(task, mut out)| {
        let (mut group, mut first) = (task * chunk / indices.len(), task * chunk % indices.len());
        while !out.is_empty() {
            let part;
            (part, out) = out.split_at_mut(out.len().min(indices.len() - first));
            with_ints!(indices.slice(first..indices.len()), indices => {
                for (out, index) in part.iter_mut().zip(indices) {
                    out.write(lengths[group * choices + index.size()]);
                }
            });
            (group, first) = (group + 1, 0);
        }
    });
    Ok(picked)
}

/// Where the gradient has the copies of each source bag.
struct Copies<'a> {
    /// The offsets of the source's bags.
    starts: &'a [i64],
    /// The offsets of the gradient's bags.
    places: &'a [i64],
    /// For each choice, the first index that picks it.
    first: &'a [usize],
    /// For each index, the next one that picks the same.
    next: &'a [usize],
    gradient: &'a [u8],
    dtype: DType,
    row_bytes: usize,
}

impl Copies<'_> {
    fn write(&self, cpu: &Cpu, out: &mut [MaybeUninit<u8>]) {
        let bags = self.starts.len() - 1;
        let work = out.len().saturating_add(self.gradient.len() + 64 * bags);
        let share = (out.len() / self.row_bytes).div_ceil(cpu.tasks(work));
        let typical = out.len() / bags.max(1);
        cpu.for_each(out.chunks_mut(share * self.row_bytes).enumerate(), |(task, out)| {
            dispatch!(cpu.level, _ => match typical {
                0..=32 => self.write_from::<32>(task * share, out),
                _ => self.write_from::<128>(task * share, out),
            });
        });
    }

    /// Fills `out` with the rows from number `row` on.
    #[inline(always)]
    fn write_from<const STEP: usize>(&self, row: usize, mut out: &mut [MaybeUninit<u8>]) {
        let (choices, picks, bags) = (self.first.len(), self.next.len(), self.starts.len() - 1);
        let mut bag = bag_at(Ints::I64(self.starts), row);
        let mut skip = row - self.starts[bag].size();
        let zeros = [0; STEP];
        while !out.is_empty() && bag < bags {
            let places = &self.places[bag / choices * picks..][..picks];
            let group = bag - bag % choices;
            while bag < group + choices {
                let (choice, start) = (bag - group, self.starts[bag]);
                if self.starts[bag + 1] == start {
                    bag += match self.starts[bag + 1..].first_chunk::<16>() {
                        Some(ends) => ends.iter().map(|&end| usize::from(end == start)).sum(),
                        None => 1,
                    };
                    continue;
                }
                if let Some(&[near, .., far]) = self.first.get(choice + AHEAD..choice + 2 * AHEAD) {
                    prefetch(places, far);
                    prefetch(self.next, far);
                    let place =
                        places.get(near.min(picks.wrapping_sub(1))).map_or(0, |at| at.size());
                    prefetch(self.gradient, place * self.row_bytes);
                }
                let rows = (self.starts[bag + 1] - self.starts[bag]).size() - skip;
                let len = out.len().min(rows * self.row_bytes);
                let copy =
                    |pick: usize| &self.gradient[(places[pick].size() + skip) * self.row_bytes..];
                match self.first[choice] {
                    NONE => match out.first_chunk_mut::<STEP>() {
                        Some(step) if len <= STEP => crate::output::write_slice(step, &zeros),
                        _ => Fill::ZERO.write(out, len),
                    },
                    only if self.next[only] == NONE => {
                        copy_with_slack::<STEP>(out, copy(only), len)
                    }
                    first => {
                        let later =
                            |&pick: &usize| Some(self.next[pick]).filter(|&next| next != NONE);
                        let terms = std::iter::successors(Some(first), later).map(copy);
                        sum_terms(self.dtype, terms, &mut out[..len]);
                    }
                }
                (out, bag, skip) = (&mut out[len..], bag + 1, 0);
                if out.is_empty() {
                    return;
                }
            }
        }
        fill(out, 0);
    }
}
