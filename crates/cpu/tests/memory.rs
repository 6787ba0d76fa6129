//! Scratch space stays small, and memory that cannot be had is an error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use serrate_core::prelude::*;
use serrate_core::{Constraint, Result, ndarray};
use serrate_cpu::{Cpu, Serial};

thread_local! {
    /// What this thread may still allocate.
    static BUDGET: Cell<usize> = const { Cell::new(usize::MAX / 2) };
}

struct Capped;

// SAFETY: it forwards to the system's allocator, or reports failure.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = BUDGET.get().checked_sub(layout.size()) else {
            return std::ptr::null_mut();
        };
        BUDGET.set(left);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BUDGET.set(BUDGET.get() + layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

fn within<T>(bytes: usize, run: impl FnOnce() -> T) -> T {
    let before = BUDGET.replace(bytes);
    let result = run();
    BUDGET.set(before);
    result
}

fn cpu() -> Cpu {
    Cpu::detect().with_parallel(Serial)
}

#[test]
fn bucketize_needs_four_bytes_per_id_and_a_tile() -> Result<()> {
    let (lengths, ids) = (vec![50; 20_000], (0..1_000_000).collect::<Vec<i64>>());
    for (buckets, bytes_per_id) in [(64, 1), (512, 4)] {
        let plan = Bucketize::builder(buckets).feature(Split::hashed()).with_positions();
        let (plan, batch) = (plan.with_restore_order().build()?, Batch::flat(&lengths, &ids));
        let mut routed = cpu().bucketize(&plan, batch)?;
        within(ids.len() * bytes_per_id + (300 << 10), || {
            cpu().bucketize_into(&plan, batch, &mut routed)
        })?;
        assert_eq!(routed.ids().len(), ids.len());
    }
    Ok(())
}

fn refuses_large_outputs<B>(backend: &B) -> Result<()>
where
    B: BucketizeOps<Memory = serrate_core::Host> + PermuteOps + ScanOps + PadOps + RangeOps,
{
    let (zeros, ids) = (vec![0; 10_000], vec![0i64; 10_000]);
    let plan = Bucketize::<i64>::builder(1 << 20).feature(Split::hashed()).build()?;
    let one_bag = Batch::flat(&[10_000], &ids);
    let (nest, one) = (Nest::from_lengths(&[1i64 << 40], 1)?, ndarray::arr0(0));
    let errors = within(16 << 20, || {
        [
            backend.bucketize(&plan, Batch::flat(&zeros, &ids[..0])).err(),
            backend.permute_1d(&zeros, one_bag).err(),
            backend.permute_2d(&zeros, one_bag).err(),
            backend.take_rows(&zeros, &ids, ids.len()).err(),
            backend.expand_permutation(&[0], &[0, 1 << 30], &[0, 1 << 30], 1 << 30).err(),
            backend.cumsum_rows(Cumsum::Complete, &ids[..0], 1 << 40).err(),
            backend.cumsum_rows(Cumsum::Complete, &ids[..0], usize::MAX).err(),
            backend.pad_1d(one_bag, 1 << 40, 0).err(),
            backend.pad_1d(one_bag, usize::MAX, 0).err(),
            backend.pad_nested(nest, one.broadcast(1 << 40).unwrap(), 0).err(),
            backend.lengths_range(&[1i64 << 40]).err(),
        ]
    });
    for (call, error) in errors.into_iter().enumerate() {
        assert_eq!(
            error.map(|error| error.constraint()),
            Some(Constraint::Allocation),
            "call {call}"
        );
    }
    Ok(())
}

#[test]
fn an_output_that_does_not_fit_is_an_error() -> Result<()> {
    refuses_large_outputs(&cpu())?;
    refuses_large_outputs(&Reference)
}
