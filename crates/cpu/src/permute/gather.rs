//! The gather behind the permutes and selects.
//!
//! A unit is what one pick moves: a feature, or a bag. Its values are a row of fixed size if all
//! bags are equally long. Otherwise each picked unit is one span to copy.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::permute::{GatherCall, GatherOuts};
use serrate_core::{Input, Ints, Result, Rows, with_ints};

use super::all_below;
use super::spans::{Span, Spans};
use super::take::take;
use crate::bags::{BLOCK, BagIndex, explain};
use crate::output::{Output, assume_init, fill, scratch};
use crate::parallel::ranges;
use crate::range::Built;
use crate::word::Word;
use crate::{Cpu, Sink};

pub(super) fn gather<L: Word>(
    cpu: &Cpu,
    call: GatherCall<'_>,
    lengths: &[L],
    out: GatherOuts<&mut dyn Sink>,
) -> Result<()> {
    let ([groups, choices, run], picks) = (call.grid(), call.picks().indices.ints());
    let bags = BagIndex::new(cpu, lengths).ok_or_else(|| explain(call.check()))?;
    call.check_source_sum(bags.total() as i128)?;
    let offsets_match =
        |offsets| with_ints!(offsets, offsets => are_offsets(cpu, offsets, lengths));
    if !call.offsets().is_none_or(|offsets| offsets_match(offsets.ints()))
        || !all_below(cpu, picks, choices)
    {
        return Err(explain(call.check()));
    }
    // With no bags in the output, any length will do.
    let common_length = if call.output_bags() == 0 { Some(0) } else { bags.common_length };
    let mut lengths_from_spans = None;
    match common_length {
        Some(length) => repeat(cpu, L::of(length), call.output_bags(), out.lengths)?,
        None if run == 1 => lengths_from_spans = Some(out.lengths),
        None => {
            take(cpu, picks, [groups, choices], lengths.bytes(), run * size_of::<L>(), out.lengths)?
        }
    }

    let source = call.source();
    let payloads = [Some((source.values, out.values)), source.weights.zip(out.weights)];
    // Units too large to share out evenly among threads are better off as spans.
    if let Some(length) = common_length.filter(|&length| length * run <= 4096) {
        call.check_total(call.output_bags() as i128 * length as i128)?;
        return payloads.into_iter().flatten().try_for_each(|(rows, sink)| {
            let unit_bytes = (length * run).saturating_mul(rows.row_bytes());
            take(cpu, picks, [groups, choices], rows.array().bytes(), unit_bytes, sink)
        });
    }
    match i32::try_from(bags.total()) {
        Ok(_) => copy_units::<L, i32>(cpu, call, &bags, lengths_from_spans, payloads),
        Err(_) => copy_units::<L, i64>(cpu, call, &bags, lengths_from_spans, payloads),
    }
}

fn repeat<L: Word>(cpu: &Cpu, length: L, count: usize, sink: &mut dyn Sink) -> Result<()> {
    let mut out = Output::new(sink, count)?;
    cpu.for_each(out.chunks_mut(cpu.chunk_len(count, size_of::<L>())), |out| {
        dispatch!(cpu.level, _ => _ = fill(out, length));
    });
    // SAFETY: the chunks cover the output, and each was filled.
    unsafe { out.finish() };
    Ok(())
}

fn are_offsets<O: Word, L: Word>(cpu: &Cpu, offsets: &[O], lengths: &[L]) -> bool {
    let steps_match = |bags: Range<usize>| {
        let steps =
            offsets[bags.start..].iter().zip(&offsets[bags.start + 1..]).zip(&lengths[bags]);
        let differences = |wrong, ((&start, &end), &length): ((&O, &O), &L)| {
            wrong | (end.into().wrapping_sub(start.into()) ^ length.into())
        };
        dispatch!(cpu.level, _ => steps.fold(0i64, differences) == 0)
    };
    offsets[0] == O::ZERO
        && cpu.all(ranges(lengths.len(), cpu.chunk_len(lengths.len(), 4)), steps_match)
}

fn copy_units<L: Word, O: Word>(
    cpu: &Cpu,
    call: GatherCall<'_>,
    bags: &BagIndex<'_, L>,
    lengths: Option<&mut dyn Sink>,
    payloads: [Option<(Rows<'_>, &mut dyn Sink)>; 2],
) -> Result<()> {
    let ([groups, choices, run], picks) = (call.grid(), call.picks().indices.ints());
    // Where each unit starts, and the last one ends.
    let (of_bags, of_runs): (_, Vec<_>);
    let starts = if run == 1 {
        of_bags = Built::<O>::new(cpu, bags)?;
        of_bags.as_slice()
    } else {
        let firsts = (0..bags.lengths.len() + 1).step_by(run);
        of_runs = bags.starts_of(cpu, firsts).into_iter().map(O::of).collect();
        &of_runs
    };

    let mut spans = scratch::<Span<O>>(groups * picks.len())?;
    let mut block_starts = vec![0; spans.len().div_ceil(BLOCK) + 1];
    let blocks = cpu.chunk_len(block_starts.len() - 1, BLOCK * 32);
    let chunks = spans.chunks_mut(blocks * BLOCK).zip(block_starts[1..].chunks_mut(blocks));
    cpu.for_each(chunks.enumerate(), |(chunk, (spans, sums))| {
        for (block, (spans, sum)) in spans.chunks_mut(BLOCK).zip(sums).enumerate() {
            let spans = pick_spans(picks, choices, starts, (chunk * blocks + block) * BLOCK, spans);
            *sum = dispatch!(cpu.level, _ => total_length(spans));
        }
    });
    let mut total = 0i128;
    for start in &mut block_starts {
        total += *start as i128;
        *start = total as usize;
    }
    call.check_total(total)?;

    // SAFETY: the blocks cover the spans, and `pick_spans` fills its own.
    let spans = Spans { spans: unsafe { assume_init(&spans) }, block_starts: &block_starts };
    if let Some(sink) = lengths {
        spans.write_lengths::<L>(cpu, sink)?;
    }
    payloads.into_iter().flatten().try_for_each(|(rows, sink)| spans.copy(cpu, rows, sink))
}

/// Fills `spans` with the output units from number `first` on.
fn pick_spans<'o, O: Word>(
    picks: Ints<'_>,
    choices: usize,
    starts: &[O],
    first: usize,
    spans: &'o mut [MaybeUninit<Span<O>>],
) -> &'o [Span<O>] {
    let (mut group, mut first, mut rest) = (first / picks.len(), first % picks.len(), &mut *spans);
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at_mut(rest.len().min(picks.len() - first));
        let (starts, last) = (&starts[group * choices..][..=choices], choices - 1);
        with_ints!(picks.slice(first..first + part.len()), picks => {
            for (span, pick) in part.iter_mut().zip(picks) {
                // SAFETY: a span is two neighbouring starts, and there is one after the last choice.
                span.write(unsafe { starts.as_ptr().add(pick.size().min(last)).cast::<Span<O>>().read() });
            }
        });
        (group, first) = (group + 1, 0);
    }
    // SAFETY: the parts cover the spans, and each has as many picks.
    unsafe { assume_init(spans) }
}

/// The total length of a block of spans, or the most that a `usize` holds.
#[inline(always)]
fn total_length<O: Word>(spans: &[Span<O>]) -> usize {
    match O::BITS {
        32 => usize::try_from(spans.iter().map(|span| span.len() as u64).sum::<u64>())
            .unwrap_or(usize::MAX),
        _ => spans.iter().fold(0, |sum, span| sum.saturating_add(span.len())),
    }
}
