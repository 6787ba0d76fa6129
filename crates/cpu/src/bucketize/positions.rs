//! The position of each id in its bag.

use std::mem::MaybeUninit;

use super::TILE;
use crate::output::{assume_init, fill, write_each};
use crate::segments::count_from;
use crate::word::Word;

/// Walks the bags, for the position of each id in its own.
#[derive(Clone, Copy)]
pub(super) struct Positions {
    pub bag: usize,
    pub position: usize,
}

impl Positions {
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
            position = lengths[bag].size().min(count - done);
            fill(&mut starts[done..][..STEP], done as u16);
            if position > STEP {
                fill(&mut starts[done..][..position], done as u16);
            }
            done += position;
        }
        count_from(I::of(self.position), &mut out[..carried]);
        *self = Self { bag, position };
        // SAFETY: the loop wrote the starts after the carried ids, and so the positions are whole.
        unsafe {
            let later = (carried as u16..count as u16).zip(assume_init(&starts[carried..count]));
            write_each(&mut out[carried..], later, |(i, start)| I::of((i - start).into()));
            assume_init(&out[..count])
        }
    }
}
