//! Ranking ids that fit the cache: by a bitmap if they are dense enough, else by a radix sort.

use std::mem::MaybeUninit;

use serrate_core::{Error, Result};

use crate::word::Word;

/// A bitmap is used while it has at most this many bits per id.
const BITS_PER_ID: u64 = 128;

/// The most bits that one pass of the sort takes.
const DIGIT: u32 = 11;

/// Below this many ids, a comparison sort wins.
const FEW: usize = 40;

/// Ids, and bounds on their values.
#[derive(Clone, Copy)]
pub(super) struct Bounded<'a, I> {
    pub ids: &'a [I],
    pub low: I,
    /// No id is further above `low`.
    pub spread: u64,
}

/// Scratch space that one task reuses.
#[derive(Default)]
pub(super) struct Ranker {
    words: Vec<u64>,
    places: Vec<u32>,
}

/// The first `len` elements of `space`, which grows if need be. Their values are arbitrary.
pub(super) fn room<T: Copy + Default>(space: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if let Some(more) = len.checked_sub(space.len()) {
        (space.try_reserve(more))
            .map_err(|_| Error::allocation("scratch space", len.saturating_mul(size_of::<T>())))?;
        space.resize(len, T::default());
    }
    Ok(&mut space[..len])
}

impl Ranker {
    /// Writes the distinct ids to the start of `distinct` in order, and returns how many there are.
    /// Fills `ranks` with the place of each id among them.
    #[inline(always)]
    pub fn rank<I: Word>(
        &mut self,
        input: Bounded<'_, I>,
        distinct: &mut [MaybeUninit<I>],
        ranks: &mut [MaybeUninit<u32>],
    ) -> Result<usize> {
        if input.spread / BITS_PER_ID < input.ids.len() as u64 {
            let cells = room(&mut self.words, (input.spread / 32 + 1) as usize)?;
            return Ok(by_bitmap(input, cells, distinct, ranks));
        }
        // An item holds up to 32 leading bits of an id, above its position.
        let id_bits = input.spread.max(1).ilog2() + 1;
        let dropped = id_bits.saturating_sub(32);
        let (items, spare) =
            room(&mut self.words, 2 * input.ids.len())?.split_at_mut(input.ids.len());
        for ((item, id), position) in items.iter_mut().zip(input.ids).zip(0..) {
            *item = (id.wrapping_sub(input.low).bits() >> dropped) << 32 | position;
        }
        let top = 32 + id_bits - dropped;
        let (items, sorted_from) = sort_roughly(items, spare, &mut self.places, top)?;
        Ok(if dropped == 0 {
            let id = |item: u64| input.low.wrapping_add(I::of((item >> 32) as usize));
            number(items, sorted_from, id, distinct, ranks)
        } else {
            number(items, sorted_from, |item| input.ids[item as u32 as usize], distinct, ranks)
        })
    }
}

/// A cell's low half says which of 32 neighbouring ids occur, its high half how many smaller do.
#[inline(always)]
fn by_bitmap<I: Word>(
    Bounded { ids, low, .. }: Bounded<'_, I>,
    cells: &mut [u64],
    distinct: &mut [MaybeUninit<I>],
    ranks: &mut [MaybeUninit<u32>],
) -> usize {
    cells.fill(0);
    for id in ids {
        let bit = id.wrapping_sub(low).size();
        cells[bit / 32] |= 1 << (bit % 32);
    }
    let mut count = 0;
    for cell in cells.iter_mut() {
        let bits = *cell;
        *cell = count << 32 | bits;
        count += u64::from(bits.count_ones());
    }
    for (&id, out) in ids.iter().zip(ranks) {
        let bit = id.wrapping_sub(low).size();
        let cell = cells[bit / 32];
        let rank = (cell >> 32) as u32 + (cell as u32 & ((1 << (bit % 32)) - 1)).count_ones();
        distinct[rank as usize].write(id);
        out.write(rank);
    }
    count as usize
}

/// Sorts `items`, which are below bit `top`, by enough of their leading bits to part most of them.
///
/// Returns whichever slice has the result, and the lowest bit that was sorted by.
fn sort_roughly<'a>(
    mut items: &'a mut [u64],
    mut spare: &'a mut [u64],
    places: &mut Vec<u32>,
    top: u32,
) -> Result<(&'a mut [u64], u32)> {
    if items.len() < FEW {
        items.sort_unstable();
        return Ok((items, 32));
    }
    // Passes come in pairs, whose digits are counted in one reading.
    let bits = (items.len().ilog2() + 6).min(top - 32);
    let passes = 2 * bits.div_ceil(2 * DIGIT);
    let digit = (bits / passes).max(1);
    let (lowest, mask) = (top - passes * digit, (1 << digit) - 1);
    for shift in (lowest..top).step_by(2 * digit as usize) {
        let places = room(places, 2 << digit)?;
        places.fill(0);
        let (first, second) = places.split_at_mut(mask + 1);
        let (first, second) = (&mut first[..=mask], &mut second[..=mask]);
        for item in items.iter() {
            first[(item >> shift) as usize & mask] += 1;
            second[(item >> (shift + digit)) as usize & mask] += 1;
        }
        let mut starts = (0, 0);
        for (first, second) in first.iter_mut().zip(second.iter_mut()) {
            let counts = (*first, *second);
            (*first, *second) = starts;
            starts = (starts.0 + counts.0, starts.1 + counts.1);
        }
        for (places, shift) in [(first, shift), (second, shift + digit)] {
            for &item in items.iter() {
                let place = &mut places[(item >> shift) as usize & mask];
                spare[*place as usize] = item;
                *place += 1;
            }
            std::mem::swap(&mut items, &mut spare);
        }
    }
    Ok((items, lowest))
}

/// Numbers the ids of `items`, which are in order but for ties in their bits from `sorted_from` on.
#[inline(always)]
fn number<I: Word>(
    items: &mut [u64],
    sorted_from: u32,
    id: impl Fn(u64) -> I + Copy,
    distinct: &mut [MaybeUninit<I>],
    ranks: &mut [MaybeUninit<u32>],
) -> usize {
    let (mut count, mut previous, mut i) = (0, !I::ZERO, 0);
    while let Some(&item) = items.get(i) {
        let current = id(item);
        if current < previous {
            // A tie is out of order: take back what was written of it, and sort it.
            let tied = |other: &&u64| *other >> sorted_from == item >> sorted_from;
            let start = i - items[..i].iter().rev().take_while(tied).count();
            let end = i + items[i..].iter().take_while(tied).count();
            count -= items[start..i].chunk_by(|&a, &b| id(a) == id(b)).count();
            items[start..end].sort_unstable_by_key(|&item| id(item));
            (previous, i) = (!I::ZERO, start);
            continue;
        }
        count += usize::from(current != previous);
        distinct[count - 1].write(current);
        ranks[item as u32 as usize].write(count as u32 - 1);
        (previous, i) = (current, i + 1);
    }
    count
}
