//! The order in which an epoch visits the rows of files, before windows are mixed.

use std::ops::Range;

use crate::sampler::Random;
use crate::source::files::{Block, Files};

/// Consecutive rows of one block.
pub(super) struct Run {
    pub block: Block,
    pub rows: Range<usize>,
}

/// A position for every row. Finding one reads no data, which is what makes resuming cheap.
pub(super) struct Order {
    /// Each block, with the number of rows before it.
    blocks: Vec<(u64, Block)>,
    rows: u64,
    /// Where position 0 is. Without it, a file of one block would give each rank the same rows
    /// in every epoch.
    rotation: u64,
}

impl Order {
    pub fn new(files: &Files, random: Option<Random>) -> Self {
        let (mut blocks, mut rotation) = (files.blocks.clone(), 0);
        if let Some(mut random) = random {
            random.shuffle(&mut blocks);
            rotation = random.below(files.rows);
        }
        let mut rows = 0;
        let place = |block: Block| {
            rows += block.rows;
            (rows - block.rows, block)
        };
        Self { blocks: blocks.into_iter().map(place).collect(), rows: files.rows, rotation }
    }

    /// Takes the first run off `positions`.
    pub fn take_run(&self, positions: &mut Range<u64>) -> Option<Run> {
        if positions.is_empty() {
            return None;
        }
        let row = (positions.start + self.rotation) % self.rows;
        let (before, block) = self.blocks[self.blocks.partition_point(|b| b.0 <= row) - 1];
        let start = row - before;
        let len = (block.rows - start).min(positions.end - positions.start);
        positions.start += len;
        Some(Run { block, rows: start as usize..(start + len) as usize })
    }
}
