//! What the typed layer adds to the kernels: offsets, layouts and reused outputs.

use serrate_core::prelude::*;
use serrate_core::{Constraint, Result};
use serrate_cpu::Cpu;

fn plan(features: usize) -> Bucketize<i64> {
    let splits = vec![Split::blocks(50); features];
    Bucketize::builder(2).features(splits).with_restore_order().build().unwrap()
}

#[test]
fn offsets_of_a_sliced_array_give_what_lengths_do() -> Result<()> {
    let (cpu, ids) = (Cpu::detect(), [1, 7, 93, 4, 60, 2]);
    let sliced = cpu.bucketize(&plan(2), Batch::from_offsets(2, &[1, 3, 3, 4, 5], &ids)?)?;
    let plain = cpu.bucketize(&plan(2), Batch::from_lengths(2, &[2, 0, 1, 1], &ids[1..5])?)?;
    assert_eq!((sliced.lengths(), sliced.ids()), (plain.lengths(), plain.ids()));
    Ok(())
}

#[test]
fn bad_offsets_are_named() {
    let message =
        |offsets: &[i32]| Batch::from_offsets(1, offsets, &[5, 6]).unwrap_err().to_string();
    assert_eq!(message(&[]), "offsets has 0 entries, but must have at least 1");
    assert_eq!(message(&[-1, 2]), "offsets[0] is -1, but must not be negative");
    assert_eq!(message(&[0, 2, 1]), "offsets[2] is 1, but must be at least 2, the entry before it");
    assert_eq!(message(&[0, 3]), "offsets[1] is 3, but must be in 0..3");
}

#[test]
fn batch_sizes_and_weight_rows_survive_a_round_trip() -> Result<()> {
    let cpu = Cpu::detect();
    let weights = [[1u8, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12], [13, 14, 15], [16, 17, 18]];
    let batch = Batch::flat(&[1, 0, 2], &[93, 7, 60]).with_batch_sizes(&[1, 2]);
    let routed = cpu.bucketize(&plan(2), batch.weighted_rows(&weights, 2)?)?;
    assert_eq!(routed.bucket(0).weights(), &weights[2..4]);
    assert_eq!(routed.bucket(1).batch_sizes(), Some(&[1, 2][..]));

    let restored = cpu.unbucketize(&plan(2), &routed)?;
    let restored = restored.as_batch();
    assert_eq!((restored.ids(), restored.weights()), (batch.ids(), &weights[..]));
    assert_eq!((restored.batch_sizes(), restored.weight_width()), (batch.batch_sizes(), Some(2)));
    Ok(())
}

#[test]
fn an_output_keeps_its_memory_and_is_empty_after_an_error() -> Result<()> {
    let (cpu, good) = (Cpu::detect(), Batch::flat(&[2, 1], &[93, 7, 60]));
    let mut routed = cpu.bucketize(&plan(1), good)?;
    let address = routed.ids().as_ptr();

    assert!(cpu.bucketize_into(&plan(1), Batch::flat(&[4, -1], good.ids()), &mut routed).is_err());
    assert!(routed.ids().is_empty() && routed.lengths().is_empty() && routed.iter().len() == 0);
    assert_eq!(
        cpu.unbucketize(&plan(1), &routed).unwrap_err().constraint(),
        Constraint::Consistent
    );

    cpu.bucketize_into(&plan(1), good, &mut routed)?;
    assert_eq!((routed.ids().as_ptr(), &routed.ids()[..]), (address, &[7, 43, 10][..]));

    // This one fails after it has written the lengths.
    let mut picked = cpu.permute_1d(&[1, 0], good)?;
    assert!(cpu.permute_1d_into(Picks::with_total(&[1, 0], 4), good, &mut picked).is_err());
    assert_eq!(picked.as_batch().bags()?.len(), 0);
    Ok(())
}

#[test]
fn a_plan_must_fit_the_call() -> Result<()> {
    let (cpu, batch) = (Cpu::detect(), Batch::from_lengths(2, &[1, 1], &[7, 93])?);
    let error = cpu.bucketize(&plan(1), batch).unwrap_err();
    assert_eq!(error.to_string(), "features is 2, but must be 1, the number in the plan");

    let other = Bucketize::builder(2).features([Split::blocks(50), Split::blocks(60)]).build()?;
    let error = cpu.unbucketize(&other, &cpu.bucketize(&plan(2), batch)?).unwrap_err();
    assert!(error.to_string().contains("the one that routed"), "{error}");
    let error = cpu.unbucketize(&other, &cpu.bucketize(&other, batch)?).unwrap_err();
    assert!(error.to_string().contains("with_restore_order"), "{error}");
    Ok(())
}

#[test]
fn many_buckets_route_one_id() -> Result<()> {
    for buckets in [20_000, 1 << 20] {
        let plan = Bucketize::<i32>::builder(buckets).feature(Split::blocks(1)).build()?;
        let routed = Cpu::detect().bucketize(&plan, Batch::flat(&[1], &[12_345]))?;
        assert_eq!((routed.bucket(12_345).ids(), routed.lengths().len()), (&[0][..], buckets));
    }
    Ok(())
}

#[test]
fn a_long_bag_gets_each_place_once() -> Result<()> {
    let mapping: Vec<i32> = (0..70).map(|i| i % 2).collect();
    let expected: Vec<_> = (0..70).map(|i| i / 2 + 35 * (i % 2)).collect();
    assert_eq!(Cpu::detect().restore_order(&[70], &[35, 35], &mapping)?, expected);
    Ok(())
}
