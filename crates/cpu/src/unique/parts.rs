//! Deduplicating in parts that fit the cache.
//!
//! A large, sparse table's ids are dealt into parts by their leading bits; any other table is one
//! part. Parts are ranked apart. Dealing the ids a second time then finds each one's rank, so no
//! positions are stored. Until that last step, the reverse index's memory holds the parts.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::dispatch;
use serrate_core::Result;
use serrate_core::unique::UniqueCall;

use super::rank::{Bounded, Ranker, room};
use crate::bags::explain;
use crate::output::{Disjoint, Output, assume_init, scratch, write_slice};
use crate::parallel::ranges;
use crate::word::Word;
use crate::{Cpu, Sink};

/// Ranking an id takes about as long as moving this many bytes.
const BYTES_PER_ID: usize = 64;

/// Dealing into more parts at once would overflow the cache.
const MOST_PART_BITS: u32 = 9;

/// How a table's ids map to parts: `(id - low) >> shift`.
#[derive(Clone, Copy)]
struct Dealer<I> {
    low: I,
    shift: u32,
    parts: usize,
}

impl<I: Word> Dealer<I> {
    #[inline(always)]
    fn part(self, id: I) -> usize {
        (id.wrapping_sub(self.low).bits() >> self.shift) as usize
    }
}

/// Consecutive ids of one table: the unit of dealing.
struct Piece<I> {
    table: usize,
    ids: Range<usize>,
    low: I,
    high: I,
    /// Where its first id of each part goes. Empty if the table is one part.
    places: Vec<u32>,
}

/// The unit of ranking.
struct Part<I> {
    table: usize,
    /// Where its ids, its distinct ids and its ranks are kept.
    places: Range<usize>,
    low: I,
    spread: u64,
    distinct: usize,
}

/// Writes the distinct ids and the reverse index, and returns each table's number of distinct ids.
pub(super) fn deduplicate<I: Word>(
    cpu: &Cpu,
    call: UniqueCall<'_>,
    ids: &[I],
    tables: &[Range<usize>],
    [unique, reverse_index]: [&mut dyn Sink; 2],
) -> Result<Vec<usize>> {
    // A part is about a grain of work.
    let part_len = (cpu.grain / BYTES_PER_ID).max(4);
    let share = cpu.chunk_len(ids.len(), BYTES_PER_ID);
    let mut pieces = measure(cpu, ids, tables, share);
    if pieces.iter().any(|p| p.low < I::ZERO || p.high.bits() >= call.tables()[p.table].limit) {
        return Err(explain(call.check()));
    }
    let mut dealers = vec![Dealer { low: I::ZERO, shift: 63, parts: 1 }; tables.len()];
    let mut spreads = vec![0; tables.len()];
    for pieces in pieces.chunk_by(|a, b| a.table == b.table) {
        let (table, first) = (pieces[0].table, (pieces[0].low, pieces[0].high));
        let (low, high) = (pieces.iter())
            .fold(first, |(low, high), p| (Ord::min(low, p.low), Ord::max(high, p.high)));
        let (spread, wanted) = (high.wrapping_sub(low).bits(), tables[table].len() / part_len);
        (dealers[table].low, spreads[table]) = (low, spread);
        // A bitmap of up to a grain stays in the cache, however many ids there are.
        if wanted >= 8 && spread / 4 > cpu.grain as u64 {
            let shift = (spread.ilog2() + 1).saturating_sub(wanted.ilog2().min(MOST_PART_BITS));
            dealers[table] = Dealer { low, shift, parts: (spread >> shift) as usize + 1 };
        }
    }
    let mut parts = lay_out(cpu, ids, &dealers, &spreads, &mut pieces);

    let mut reverse_index = Output::<i64>::new(reverse_index, ids.len())?;
    // SAFETY: `I` is no larger than `i64`, nor more strictly aligned, and nothing is initialised.
    let space: &mut [MaybeUninit<I>] =
        unsafe { std::slice::from_raw_parts_mut(reverse_index.as_mut_ptr().cast(), ids.len()) };
    deal(cpu, ids, &dealers, &pieces, Disjoint::new(space));
    let mut ranks = scratch::<u32>(ids.len())?;
    rank(cpu, ids, &dealers, &mut parts, space, &mut ranks, share)?;

    let (mut counts, mut firsts) = (vec![0; tables.len()], Vec::with_capacity(parts.len()));
    let mut total = 0;
    for part in &parts {
        firsts.push(total as i64);
        counts[part.table] += part.distinct;
        total += part.distinct;
    }
    let mut unique = Output::<I>::new(unique, total)?;
    let mut rest = &mut unique[..];
    let batch =
        |parts: &'_ [Part<I>]| take_front(&mut rest, parts.iter().map(|p| p.distinct).sum());
    let batches = parts.chunks(cpu.chunk_len(parts.len(), size_of_val(ids) / parts.len().max(1)));
    let outs: Vec<_> = batches.clone().map(batch).collect();
    cpu.for_each(batches.zip(outs), |(parts, mut out)| {
        for part in parts {
            // SAFETY: ranking wrote this many distinct ids at the start of the part.
            let distinct = unsafe { assume_init(&space[part.places.start..][..part.distinct]) };
            write_slice(take_front(&mut out, part.distinct), distinct);
        }
    });

    // SAFETY: the parts cover the ids, and ranking wrote a rank for each of a part's.
    let ranks = unsafe { assume_init(&ranks) };
    let firsts_of = |table| &firsts[parts.partition_point(|part| part.table < table)..];
    let mut rest = &mut reverse_index[..];
    let batches = batches_of(&mut pieces, share, |piece| piece.ids.len());
    let batches: Vec<_> = batches.map(|(b, len)| (b, take_front(&mut rest, len))).collect();
    cpu.for_each(batches, |(pieces, mut out)| {
        dispatch!(cpu.level, _ => for piece in pieces {
            let (out, firsts) = (take_front(&mut out, piece.ids.len()), firsts_of(piece.table));
            collect_ranks(ids, dealers[piece.table], piece, ranks, firsts, out);
        });
    });
    // SAFETY: the parts' distinct ids fill `unique`, and the pieces cover the reverse index.
    unsafe {
        unique.finish();
        reverse_index.finish();
    }
    Ok(counts)
}

/// Cuts the tables into pieces of at most `share` ids, and finds the extremes of each.
fn measure<I: Word>(cpu: &Cpu, ids: &[I], tables: &[Range<usize>], share: usize) -> Vec<Piece<I>> {
    let mut pieces = Vec::with_capacity(tables.len());
    for (table, all) in tables.iter().enumerate() {
        pieces.extend(ranges(all.len(), share).map(|range| {
            let (first, places) = (ids[all.start + range.start], Vec::new());
            let ids = all.start + range.start..all.start + range.end;
            Piece { table, ids, low: first, high: first, places }
        }));
    }
    let batches: Vec<_> = batches_of(&mut pieces, share, |piece| piece.ids.len()).collect();
    cpu.for_each(batches, |(pieces, _)| {
        dispatch!(cpu.level, _ => for piece in pieces {
            let (mut low, mut high) = (piece.low, piece.high);
            for &id in &ids[piece.ids.clone()] {
                (low, high) = (Ord::min(low, id), Ord::max(high, id));
            }
            (piece.low, piece.high) = (low, high);
        });
    });
    pieces
}

/// Counts each piece's ids by part, and from that places the parts and each piece's share of them.
fn lay_out<I: Word>(
    cpu: &Cpu,
    ids: &[I],
    dealers: &[Dealer<I>],
    spreads: &[u64],
    pieces: &mut [Piece<I>],
) -> Vec<Part<I>> {
    let dealt: Vec<_> = pieces.iter_mut().filter(|piece| dealers[piece.table].parts > 1).collect();
    cpu.for_each(dealt, |piece| {
        let dealer = dealers[piece.table];
        let mut counts = vec![0; dealer.parts];
        ids[piece.ids.clone()].iter().for_each(|&id| counts[dealer.part(id)] += 1);
        piece.places = counts;
    });
    let mut parts = Vec::with_capacity(dealers.len());
    for pieces in pieces.chunk_by_mut(|a, b| a.table == b.table) {
        let (table, mut end) = (pieces[0].table, pieces[0].ids.start);
        let Dealer { low, shift, parts: count } = dealers[table];
        if count == 1 {
            let places = end..pieces[pieces.len() - 1].ids.end;
            parts.push(Part { table, places, low, spread: spreads[table], distinct: 0 });
            continue;
        }
        for part in 0..count {
            let start = end;
            for piece in pieces.iter_mut() {
                end += std::mem::replace(&mut piece.places[part], end as u32) as usize;
            }
            let (low, spread) = (low.wrapping_add(I::of(part << shift)), (1 << shift) - 1);
            parts.push(Part { table, places: start..end, low, spread, distinct: 0 });
        }
    }
    parts
}

/// Copies the ids of every table that has several parts to their places.
fn deal<I: Word>(
    cpu: &Cpu,
    ids: &[I],
    dealers: &[Dealer<I>],
    pieces: &[Piece<I>],
    space: Disjoint<'_, I>,
) {
    let dealt: Vec<_> = pieces.iter().filter(|piece| !piece.places.is_empty()).collect();
    cpu.for_each(dealt, |piece| {
        let (dealer, mut places) = (dealers[piece.table], piece.places.clone());
        for &id in &ids[piece.ids.clone()] {
            let place = &mut places[dealer.part(id)];
            // SAFETY: `place` checks bounds, and `lay_out` set this piece's places aside for it.
            unsafe { space.place(*place as usize).write(MaybeUninit::new(id)) };
            *place += 1;
        }
    });
}

/// Replaces each part in `space` by its distinct ids, and writes its `ranks`.
fn rank<I: Word>(
    cpu: &Cpu,
    ids: &[I],
    dealers: &[Dealer<I>],
    parts: &mut [Part<I>],
    mut space: &mut [MaybeUninit<I>],
    mut ranks: &mut [MaybeUninit<u32>],
    share: usize,
) -> Result<()> {
    let batches = batches_of(parts, share, |part| part.places.len());
    let batches: Vec<_> = batches
        .map(|(parts, len)| (parts, take_front(&mut space, len), take_front(&mut ranks, len)))
        .collect();
    let results = cpu.map(batches, |(parts, mut space, mut ranks)| {
        let (mut ranker, mut copy) = (Ranker::default(), Vec::new());
        dispatch!(cpu.level, _ => {
            for part in parts.iter_mut().filter(|part| !part.places.is_empty()) {
                let (len, low, spread) = (part.places.len(), part.low, part.spread);
                let (space, ranks) = (take_front(&mut space, len), take_front(&mut ranks, len));
                let mut ids = &ids[part.places.clone()];
                if dealers[part.table].parts > 1 {
                    // SAFETY: `deal` filled the parts of this table.
                    room(&mut copy, len)?.copy_from_slice(unsafe { assume_init(space) });
                    ids = &copy[..len];
                }
                part.distinct = ranker.rank(Bounded { ids, low, spread }, space, ranks)?;
            }
            Ok(())
        })
    });
    results.into_iter().collect()
}

/// Writes a piece's reverse index. `firsts` has the distinct ids before each part of its table.
#[inline(always)]
fn collect_ranks<I: Word>(
    ids: &[I],
    dealer: Dealer<I>,
    piece: &mut Piece<I>,
    ranks: &[u32],
    firsts: &[i64],
    out: &mut [MaybeUninit<i64>],
) {
    if dealer.parts == 1 {
        let first = firsts[0];
        for (out, &rank) in out.iter_mut().zip(&ranks[piece.ids.clone()]) {
            out.write(first + i64::from(rank));
        }
        return;
    }
    let (places, firsts) = (&mut piece.places[..dealer.parts], &firsts[..dealer.parts]);
    for (out, &id) in out.iter_mut().zip(&ids[piece.ids.clone()]) {
        let part = dealer.part(id);
        out.write(firsts[part] + i64::from(ranks[places[part] as usize]));
        places[part] += 1;
    }
}

/// Runs of `items` that each reach `share` ids or end the list, with their numbers of ids.
fn batches_of<T>(
    mut items: &mut [T],
    share: usize,
    len: impl Fn(&T) -> usize,
) -> impl Iterator<Item = (&mut [T], usize)> {
    std::iter::from_fn(move || {
        let (mut count, mut total) = (0, 0);
        while count < items.len() && total < share {
            (count, total) = (count + 1, total + len(&items[count]));
        }
        (count > 0).then(|| (take_front(&mut items, count), total))
    })
}

fn take_front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    slice.split_off_mut(..len).expect("the parts add up to the whole")
}
