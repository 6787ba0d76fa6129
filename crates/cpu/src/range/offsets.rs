//! Checked offsets, from lengths or from offsets.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;
use serrate_core::range::Bounds;
use serrate_core::{Ints, Result, with_ints};

use crate::Cpu;
use crate::bags::{BLOCK, BagIndex};
use crate::output::{assume_init, scratch};
use crate::scan::running_sums;
use crate::word::Word;

/// At least one offset. None is negative, or below the one before it.
pub(crate) enum Offsets<'a> {
    Given(Ints<'a>),
    Narrow(Built<i32>),
    Wide(Built<i64>),
}

impl<'a> Offsets<'a> {
    /// `None` if the bounds are not valid.
    pub fn new(cpu: &Cpu, bounds: Bounds<'a>) -> Result<Option<Self>> {
        let ints = bounds.array().ints();
        if let Bounds::Offsets(_) = bounds {
            return Ok(ascend(cpu, ints).then_some(Self::Given(ints)));
        }
        with_ints!(ints, lengths => {
            let build = |bags: BagIndex<'_, _>| match i32::try_from(bags.total()) {
                Ok(_) => Built::new(cpu, &bags).map(Self::Narrow),
                Err(_) => Built::new(cpu, &bags).map(Self::Wide),
            };
            BagIndex::new(cpu, lengths).map(build).transpose()
        })
    }

    #[inline(always)]
    pub fn ints(&self) -> Ints<'_> {
        match self {
            Self::Given(offsets) => *offsets,
            Self::Narrow(offsets) => Ints::I32(offsets.as_slice()),
            Self::Wide(offsets) => Ints::I64(offsets.as_slice()),
        }
    }

    /// Where the last bag ends.
    pub fn end(&self) -> usize {
        self.ints().get(self.ints().len() - 1) as usize
    }
}

/// The offsets of some lengths, as `O`s.
pub(crate) struct Built<O>(Vec<MaybeUninit<O>>);

impl<O: Word> Built<O> {
    /// The total of `bags` must fit `O`.
    pub fn new<L: Word>(cpu: &Cpu, bags: &BagIndex<'_, L>) -> Result<Self> {
        let lengths = bags.lengths;
        let mut starts = scratch(lengths.len() + 1)?;
        starts[0].write(O::ZERO);
        let blocks = cpu.chunk_len(lengths.len().div_ceil(BLOCK), BLOCK * 2 * size_of::<O>());
        let chunks = lengths.chunks(blocks * BLOCK).zip(starts[1..].chunks_mut(blocks * BLOCK));
        cpu.for_each(chunks.enumerate(), |(chunk, (lengths, ends))| {
            let first = O::of(bags.block_starts()[chunk * blocks]);
            dispatch!(cpu.level, simd => running_sums(simd, first, lengths, ends));
        });
        Ok(Self(starts))
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[O] {
        // SAFETY: `new` wrote the first entry, and `running_sums` all the others.
        unsafe { assume_init(&self.0) }
    }
}

/// Whether `offsets` start at zero or above and never decrease.
pub(crate) fn ascend(cpu: &Cpu, offsets: Ints<'_>) -> bool {
    #[inline(always)]
    fn steps_up<O: Word>(starts: &[O], ends: &[O]) -> bool {
        let pairs = starts.iter().zip(ends);
        pairs.fold(O::ZERO, |signs, (&start, &end)| signs | end | end.wrapping_sub(start))
            >= O::ZERO
    }
    with_ints!(offsets, offsets => offsets.split_first().is_none_or(|(&first, ends)| {
        let chunk = cpu.chunk_len(ends.len(), 1);
        let check = |(starts, ends)| dispatch!(cpu.level, _ => steps_up(starts, ends));
        first >= 0 && cpu.all(offsets.chunks(chunk).zip(ends.chunks(chunk)), check)
    }))
}

/// The last bag that starts at or before `row`, or bag 0 if there is none.
pub(crate) fn bag_at(starts: Ints<'_>, row: usize) -> usize {
    with_ints!(starts, starts => starts.partition_point(|start| start.size() <= row))
        .saturating_sub(1)
}
