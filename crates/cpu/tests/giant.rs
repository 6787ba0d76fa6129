//! Batches of more than 2^31 values:
//! `cargo test --release -p serrate-cpu --test giant -- --ignored --test-threads 1`.

use serrate_core::Result;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

const COUNT: usize = (1 << 31) + 1000;

/// Three bags: the last starts below 2^31 and ends above it.
const LENGTHS: [i32; 3] = [1 << 30, (1 << 30) - 500, 1500];

#[test]
#[ignore = "needs 5 GiB"]
fn permute() -> Result<()> {
    let values: Vec<u8> = (0..COUNT).map(|i| (i % 251) as u8).collect();
    let batch = Batch::from_lengths(3, &LENGTHS, &values)?;
    let bags: Vec<_> = batch.bags()?.collect();
    let permuted = Cpu::detect().permute_2d(&[2, 1, 0], batch)?;
    assert!(permuted.as_batch().bags()?.eq([bags[2], bags[1], bags[0]]));
    Ok(())
}

#[test]
#[ignore = "needs 11 GiB"]
fn bucketize() -> Result<()> {
    // Untouched zeros take no memory, so only a few ids are set.
    let mut ids = vec![0i32; COUNT];
    (ids[5], ids[COUNT - 2], ids[COUNT - 1]) = (11, 3, 17);
    let (cpu, batch) = (Cpu::detect(), Batch::flat(&LENGTHS, &ids));
    let plan = Bucketize::builder(2).feature(Split::blocks(10));

    let routed = cpu.bucketize(&plan.clone().build()?, batch)?;
    assert_eq!(routed.lengths(), &[LENGTHS[0] - 1, LENGTHS[1], 1499, 1, 0, 1]);
    assert_eq!(routed.ids()[COUNT - 4..], [0, 3, 1, 7]);
    assert!(routed.ids()[..COUNT - 3].iter().all(|&id| id == 0));

    let error = cpu.bucketize(&plan.with_restore_order().build()?, batch).unwrap_err();
    assert_eq!(error.to_string(), "the number of ids is 2147484648, but must fit in i32");
    Ok(())
}
