//! The position of each id in its bag.

use std::mem::MaybeUninit;

use super::TILE;
use super::tasks::Task;
use crate::output::{assume_init, fill, write_each};
use crate::segments::{bits_where, count_from};
use crate::word::Word;

/// Walks the bags, for the position of each id in its own.
#[derive(Clone, Copy)]
pub(super) struct Positions {
    bag: usize,
    position: usize,
    /// Whether so many bags are empty that it pays to skip them in runs.
    sparse: bool,
}

impl Positions {
    /// From the first id of `task`.
    pub fn new(task: &Task) -> Self {
        let sparse = 2 * task.ids.len() < task.bags.len();
        Self { bag: task.bags.start, position: task.piece_at.unwrap_or(0), sparse }
    }

    /// The positions of the next `count` ids.
    #[inline(always)]
    pub fn next<'a, L: Word, I: Word>(
        &mut self,
        lengths: &[L],
        count: usize,
        out: &'a mut [MaybeUninit<I>; TILE],
    ) -> &'a [I] {
        const STEP: usize = 16;
        let carried = (lengths[self.bag].size() - self.position).min(count);
        let (mut bag, mut done, mut position) = (self.bag, carried, self.position + carried);
        // Where each id's bag starts in the tile. One store covers a short bag, and overshoots.
        let mut starts = [MaybeUninit::uninit(); TILE + STEP];
        while done < count {
            bag += 1;
            while self.sparse
                && let Some(run) = lengths[bag..].first_chunk::<32>()
            {
                let filled = bits_where(run, |&length| length != L::ZERO);
                let empty = run.len().min(filled.trailing_zeros() as usize);
                bag += empty;
                if empty < run.len() {
                    break;
                }
            }
            position = lengths[bag].size().min(count - done);
            fill(&mut starts[done..][..STEP], done as u16);
            if position > STEP {
                fill(&mut starts[done..][..position], done as u16);
            }
            done += position;
        }
        count_from(I::of(self.position), &mut out[..carried]);
        (self.bag, self.position) = (bag, position);
        // SAFETY: the loop wrote the starts after the carried ids, and so the positions are whole.
        unsafe {
            let later = (carried as u16..count as u16).zip(assume_init(&starts[carried..count]));
            write_each(&mut out[carried..], later, |(i, start)| I::of((i - start).into()));
            assume_init(&out[..count])
        }
    }
}
