//! Mechanism: the stable partition, and the radix sort built on it. See `partition.cuh`.

use serrate_core::Result;

use crate::abi::{Ints, Kernel, kernels, tiles};
use crate::job::Job;

kernels!("sort": SORT_COUNT = sort_count(SortPass), SORT_SCATTER = sort_scatter(SortPass));

/// The most parts that one partition makes.
pub(crate) const MAX_PARTS: usize = 256;
/// Counts are never wrong unless the kernel that writes them was skipped over an earlier fault.
const LAST_CHECK: u64 = 250;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Partition {
    counts: u64,
    cursors: u64,
    tiles: usize,
    parts: u32,
    bits: u32,
}

/// The bits that it takes to number `count` things.
pub(crate) fn bits_for(count: usize) -> u32 {
    usize::BITS - count.saturating_sub(1).leading_zeros()
}

#[repr(C)]
struct SortPass {
    partition: Partition,
    count: usize,
    shift: u64,
    keys: Ints,
    indices: u64,
    sorted_keys: Ints,
    sorted_indices: u64,
}

/// Keys in ascending order, and for each its original position, as `i64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Sorted {
    pub keys: Ints,
    pub indices: u64,
}

impl Job<'_> {
    /// Plans a partition of `count` elements into `1..=MAX_PARTS` parts.
    pub fn partition(&mut self, count: usize, parts: usize) -> Result<Partition> {
        let tiles = tiles(count);
        let [counts, cursors] = match tiles {
            0 | 1 => [0, 0],
            _ => self.scratch([(parts * tiles, 4), (parts * tiles + 1, 8)])?,
        };
        Ok(Partition { counts, cursors, tiles, parts: parts as u32, bits: bits_for(parts) })
    }

    /// Queues the two kernels of a partition, and the scan between them. One tile needs no count.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), and `args` holds `partition`.
    pub unsafe fn run_partition<A>(
        &mut self,
        partition: Partition,
        [count, scatter]: [&Kernel<A>; 2],
        args: &A,
    ) -> Result<()> {
        let Partition { counts, cursors, tiles, parts, .. } = partition;
        if tiles > 1 {
            let counts = Ints { data: counts, width: 4 };
            let scan = self.length_scan(counts, parts as usize * tiles, cursors, LAST_CHECK)?;
            // SAFETY: the caller vouches for `args`, and `partition` allocated the scan's arrays.
            unsafe {
                self.launch(count, tiles, args)?;
                self.scan_lengths(scan)?;
            }
        }
        // SAFETY: as above.
        unsafe { self.launch(scatter, tiles, args) }
    }

    /// Sorts `count` keys, stably, by their low `bits`. Up to seven more bits may count too.
    ///
    /// # Safety
    ///
    /// `keys` is an array of this call with `count` entries.
    pub unsafe fn sort(&mut self, keys: Ints, count: usize, bits: u32) -> Result<Sorted> {
        let passes = bits.div_ceil(8).max(1);
        let digit_bits = bits.div_ceil(passes);
        let partition = self.partition(count, 1 << digit_bits)?;
        let spare = if passes > 1 { count } else { 0 };
        let arrays =
            self.scratch([(count, keys.width), (count, 8), (spare, keys.width), (spare, 8)])?;
        let mut sorted = Sorted { keys, indices: 0 };
        for (pass, target) in (0..passes).zip(arrays.chunks(2).cycle()) {
            let args = SortPass {
                partition,
                count,
                shift: u64::from(pass * digit_bits),
                keys: sorted.keys,
                indices: sorted.indices,
                sorted_keys: Ints { data: target[0], ..keys },
                sorted_indices: target[1],
            };
            // SAFETY: the passes alternate between two pairs of arrays of `count` entries.
            unsafe { self.run_partition(partition, [&SORT_COUNT, &SORT_SCATTER], &args) }?;
            sorted = Sorted { keys: args.sorted_keys, indices: args.sorted_indices };
        }
        Ok(sorted)
    }
}
