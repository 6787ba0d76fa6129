//! Ranking one table's ids: by a bitmap if they are dense enough, and else by a radix sort.

use std::mem::MaybeUninit;

use serrate_core::Result;

use crate::output::{fill, scratch, write_each};
use crate::word::Word;

/// A bitmap is used while it has at most this many bits per id.
const BITS_PER_ID: u64 = 128;

/// The most bits that one pass of the sort takes.
const DIGIT: u32 = 11;

/// Below this many ids, a comparison sort wins.
const FEW: usize = 96;

/// The least and the greatest of `ids`, which are not empty.
#[inline(always)]
pub(super) fn extremes<I: Word>(ids: &[I]) -> (I, I) {
    ids.iter().fold((ids[0], ids[0]), |(low, high), &id| (Ord::min(low, id), Ord::max(high, id)))
}

/// Writes the distinct `ids` to the start of `distinct` in order, and returns how many there are.
/// Fills `ranks` with the place of each id among them. All ids are in `low..=high`.
#[inline(always)]
pub(super) fn rank<I: Word>(
    ids: &[I],
    (low, high): (I, I),
    distinct: &mut [MaybeUninit<I>],
    ranks: &mut [MaybeUninit<i64>],
) -> Result<usize> {
    let spread = high.wrapping_sub(low).bits();
    if spread / BITS_PER_ID < ids.len() as u64 {
        return by_bitmap(ids, low, spread, distinct, ranks);
    }
    by_sorting(ids, low, spread, distinct, ranks)
}

/// Which of 32 neighbouring ids occur, and how many smaller ones do.
#[derive(Clone, Copy)]
struct Cell {
    bits: u32,
    before: u32,
}

#[inline(always)]
fn by_bitmap<I: Word>(
    ids: &[I],
    low: I,
    spread: u64,
    distinct: &mut [MaybeUninit<I>],
    ranks: &mut [MaybeUninit<i64>],
) -> Result<usize> {
    let mut cells = scratch((spread / 32 + 1) as usize)?;
    let cells = fill(&mut cells, Cell { bits: 0, before: 0 });
    for id in ids {
        let bit = id.wrapping_sub(low).size();
        cells[bit / 32].bits |= 1 << (bit % 32);
    }
    let mut count = 0;
    for cell in cells.iter_mut() {
        cell.before = count;
        count += cell.bits.count_ones();
    }
    for (&id, out) in ids.iter().zip(ranks) {
        let bit = id.wrapping_sub(low).size();
        let Cell { bits, before } = cells[bit / 32];
        let rank = before + (bits & ((1 << (bit % 32)) - 1)).count_ones();
        distinct[rank as usize].write(id);
        out.write(rank.into());
    }
    Ok(count as usize)
}

/// Sorts items that hold an id's leading bits above its position. Those bits are enough to part
/// most ids; the few that they leave tied are then compared in full.
#[inline(always)]
fn by_sorting<I: Word>(
    ids: &[I],
    low: I,
    spread: u64,
    distinct: &mut [MaybeUninit<I>],
    ranks: &mut [MaybeUninit<i64>],
) -> Result<usize> {
    let (id_bits, count_bits) = (spread.ilog2() + 1, ids.len().ilog2() + 1);
    let digit = DIGIT.min(count_bits);
    let passes = (count_bits + 4).div_ceil(digit);
    let key_bits = if ids.len() < FEW { 32 } else { passes * digit }.min(id_bits).min(32);
    let dropped = id_bits - key_bits;

    let mut space = scratch::<u64>(2 * ids.len())?;
    let (items, spare) = space.split_at_mut(ids.len());
    let item = |(i, id): (usize, &I)| (id.wrapping_sub(low).bits() >> dropped) << 32 | i as u64;
    let mut items = write_each(items, ids.iter().enumerate(), item);
    if ids.len() < FEW {
        items.sort_unstable();
    } else {
        items = radix_sort(items, fill(spare, 0), key_bits, passes);
    }

    let id = |item: u64| ids[item as u32 as usize];
    let (mut count, mut previous, mut i) = (0, !I::ZERO, 0);
    while i < items.len() {
        if id(items[i]) < previous {
            // A tie is out of order: take back what was written of it, and sort it.
            let tied = |item: &u64| item >> 32 == items[i] >> 32;
            let start = i - items[..i].iter().rev().take_while(|item| tied(item)).count();
            let end = i + items[i..].iter().take_while(|item| tied(item)).count();
            count -= items[start..i].chunk_by(|&a, &b| id(a) == id(b)).count();
            items[start..end].sort_unstable_by_key(|&item| id(item));
            (previous, i) = (!I::ZERO, start);
        }
        count += usize::from(id(items[i]) != previous);
        previous = id(items[i]);
        distinct[count - 1].write(previous);
        ranks[items[i] as u32 as usize].write(count as i64 - 1);
        i += 1;
    }
    Ok(count)
}

/// Sorts `items` by the `key_bits` above their low 32, and returns whichever slice has the result.
fn radix_sort<'a>(
    mut items: &'a mut [u64],
    mut spare: &'a mut [u64],
    key_bits: u32,
    passes: u32,
) -> &'a mut [u64] {
    let digit = key_bits.div_ceil(passes);
    let (mut places, mask) = ([0u32; 1 << DIGIT], ((1 << digit) - 1) & ((1 << DIGIT) - 1));
    for shift in (32..32 + key_bits).step_by(digit as usize) {
        places[..=mask].fill(0);
        for item in items.iter() {
            places[(item >> shift) as usize & mask] += 1;
        }
        places[..=mask].iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        for &item in items.iter() {
            let place = &mut places[(item >> shift) as usize & mask];
            spare[*place as usize] = item;
            *place += 1;
        }
        std::mem::swap(&mut items, &mut spare);
    }
    items
}
