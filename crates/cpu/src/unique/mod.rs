//! The deduplication kernel. Tables are ranked apart, in parallel, and then put back to back.

mod rank;

use std::cmp::Reverse;
use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::unique::{Table, UniqueCall, UniqueOps, UniqueOuts};
use serrate_core::{DType, Result, with_ints};

use crate::bags::explain;
use crate::output::{Output, assume_init, scratch, write_slice};
use crate::range::Offsets;
use crate::word::Word;
use crate::{Cpu, Sink};

/// Ranking an id takes about as long as moving this many bytes.
const BYTES_PER_ID: usize = 64;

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
            ids => deduplicate(self, call, ids, &ranges, out.ids, out.reverse_index)?);
        match call.bounds().array().dtype() {
            DType::I32 => spread::<i32>(self, call, &counts, out.lengths, out.offsets),
            _ => spread::<i64>(self, call, &counts, out.lengths, out.offsets),
        }
    }
}

/// One table's share of the work.
struct Job<'a, I> {
    table: &'a Table,
    ids: &'a [I],
    distinct: &'a mut [MaybeUninit<I>],
    ranks: &'a mut [MaybeUninit<i64>],
    /// The number of distinct ids, once they are ranked.
    count: usize,
}

/// Writes the distinct ids and the reverse index, and returns each table's number of distinct ids.
fn deduplicate<I: Word>(
    cpu: &Cpu,
    call: UniqueCall<'_>,
    ids: &[I],
    ranges: &[Range<usize>],
    unique: &mut dyn Sink,
    reverse_index: &mut dyn Sink,
) -> Result<Vec<usize>> {
    let mut reverse_index = Output::<i64>::new(reverse_index, ids.len())?;
    let mut space = scratch::<I>(ids.len())?;
    let (mut distinct, mut ranks) = (&mut space[..], &mut reverse_index[..]);
    let job = |(table, range): (_, &Range<usize>)| Job {
        table,
        ids: &ids[range.clone()],
        distinct: take_front(&mut distinct, range.len()),
        ranks: take_front(&mut ranks, range.len()),
        count: 0,
    };
    let mut jobs: Vec<_> = call.tables().iter().zip(ranges).map(job).collect();
    let parallel = cpu.tasks(ids.len().saturating_mul(BYTES_PER_ID)) > 1;
    let per_task = if parallel { 1 } else { jobs.len() };

    let mut queue: Vec<_> = jobs.iter_mut().filter(|job| !job.ids.is_empty()).collect();
    if parallel {
        queue.sort_by_key(|job| Reverse(job.ids.len()));
    }
    let results = cpu.map(queue.chunks_mut(per_task), |jobs| {
        dispatch!(cpu.level, _ => {
            for job in jobs {
                let (low, high) = rank::extremes(job.ids);
                if low < I::ZERO || high.bits() >= job.table.limit {
                    return Ok(false);
                }
                job.count = rank::rank(job.ids, (low, high), job.distinct, job.ranks)?;
            }
            Ok(true)
        })
    });
    if results.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
        return Err(explain(call.check()));
    }

    let counts: Vec<_> = jobs.iter().map(|job| job.count).collect();
    let mut unique = Output::<I>::new(unique, counts.iter().sum())?;
    let (mut rest, mut before) = (&mut unique[..], 0);
    let mut places: Vec<_> = (jobs.into_iter())
        .map(|job| {
            before += job.count;
            ((before - job.count) as i64, take_front(&mut rest, job.count), job)
        })
        .collect();
    cpu.for_each(places.chunks_mut(per_task), |places| {
        dispatch!(cpu.level, _ => for (before, out, job) in places {
            // SAFETY: `rank` wrote the first `count` distinct ids, and every rank.
            unsafe {
                write_slice(out, assume_init(&job.distinct[..job.count]));
                if *before > 0 {
                    job.ranks.iter_mut().for_each(|rank| *rank.assume_init_mut() += *before);
                }
            }
        });
    });
    // SAFETY: the tables' ranges cover the ids, and their counts the distinct ids.
    unsafe {
        unique.finish();
        reverse_index.finish();
    }
    Ok(counts)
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

fn take_front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    slice.split_off_mut(..len).expect("the parts add up to the whole")
}
