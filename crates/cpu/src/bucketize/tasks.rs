//! Cutting a batch into tasks of about equal cost, and tasks into tiles.

use std::ops::Range;

use super::TILE;
use crate::Cpu;
use crate::bags::{BLOCK, BagIndex};
use crate::word::Word;

/// Consecutive ids: those of some whole bags, or a piece of one giant bag.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub bags: Range<usize>,
    pub ids: Range<usize>,
    /// For a piece, the position of its first id in the bag.
    pub piece_at: Option<usize>,
}

/// An id takes about as long as moving this many bytes.
const ID_COST: usize = 16;

/// Tasks that cover every bag and every id, in order.
pub(super) fn split<L: Word>(cpu: &Cpu, index: &BagIndex<'_, L>, buckets: usize) -> Vec<Task> {
    let (lengths, starts) = (index.lengths, index.block_starts());
    let cost = |bags: usize, ids: usize| {
        (bags * (buckets + 1)).saturating_mul(size_of::<L>() / 2) + ids * ID_COST
    };
    let whole = cost(lengths.len(), index.total());
    // Each task has a total and a cursor per bucket, which must stay small beside its work.
    let share = whole.div_ceil(cpu.tasks(whole)).max(buckets * 64);

    let (mut tasks, mut open) = (Vec::new(), Task { bags: 0..0, ids: 0..0, piece_at: None });
    let close = |tasks: &mut Vec<Task>, open: &mut Task| {
        if !open.bags.is_empty() {
            tasks.push(open.clone());
        }
        (open.bags.start, open.ids.start) = (open.bags.end, open.ids.end);
    };
    for (block, lengths) in lengths.chunks(BLOCK).enumerate() {
        if cost(open.bags.len() + lengths.len(), starts[block + 1] - open.ids.start) <= share {
            (open.bags.end, open.ids.end) = (open.bags.end + lengths.len(), starts[block + 1]);
            continue;
        }
        for length in lengths.iter().map(|length| length.size()) {
            let (bag, start, giant) = (open.bags.end, open.ids.end, length * ID_COST > share);
            if giant {
                close(&mut tasks, &mut open);
                tasks.extend(crate::parallel::ranges(length, share / ID_COST).map(|piece| Task {
                    bags: bag..bag + 1,
                    ids: start + piece.start..start + piece.end,
                    piece_at: Some(piece.start),
                }));
                (open.bags.start, open.ids.start) = (bag + 1, start + length);
            }
            (open.bags.end, open.ids.end) = (bag + 1, start + length);
            if cost(open.bags.len(), open.ids.len()) > share {
                close(&mut tasks, &mut open);
            }
        }
    }
    close(&mut tasks, &mut open);
    tasks
}

/// The tiles of `ids`, each with the feature that it lies in; features start at `feature_starts`.
pub(super) fn tiles(
    feature_starts: &[usize],
    ids: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (mut feature, mut at) =
        (feature_starts.partition_point(|&start| start <= ids.start) - 1, ids.start);
    std::iter::from_fn(move || {
        if at == ids.end {
            return None;
        }
        while feature_starts[feature + 1] <= at {
            feature += 1;
        }
        let tile = at..ids.end.min(feature_starts[feature + 1]).min(at + TILE);
        at = tile.end;
        Some((feature, tile))
    })
}
