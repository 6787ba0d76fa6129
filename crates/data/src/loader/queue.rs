//! Decoded rows that wait their turn.

use std::collections::VecDeque;

use crate::interop::{Id, Slice, Weight};

/// Rows go in as slices, and come out in any counts.
pub(super) struct Queue<I: Id, W: Weight> {
    slices: VecDeque<Slice<I, W>>,
    rows: usize,
}

impl<I: Id, W: Weight> Queue<I, W> {
    pub fn new() -> Self {
        Self { slices: VecDeque::new(), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, slice: Slice<I, W>) {
        self.rows += slice.rows.len();
        self.slices.push_back(slice);
    }

    /// The first `rows` rows, or all if there are fewer.
    pub fn take(&mut self, rows: usize) -> Vec<Slice<I, W>> {
        let (mut taken, mut wanted) = (Vec::new(), rows.min(self.rows));
        self.rows -= wanted;
        while wanted > 0
            && let Some(mut slice) = self.slices.pop_front()
        {
            if slice.rows.len() > wanted {
                let cut = slice.rows.start + wanted;
                self.slices.push_front(slice.with_rows(cut..slice.rows.end));
                slice.rows.end = cut;
            }
            wanted -= slice.rows.len();
            taken.push(slice);
        }
        taken
    }
}
