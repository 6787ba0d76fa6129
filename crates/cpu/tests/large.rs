//! Arrays whose positions do not fit 32 bits. A test needs up to 11 GiB, so they run only with
//! `cargo test --release -p serrate-cpu --test large -- --ignored --test-threads 1`.

use serrate_core::half::f16;
use serrate_core::prelude::*;
use serrate_cpu::Cpu;

const LONG: usize = 1 << 30;

/// Where `values` differ from zero.
fn marks(values: &[f16]) -> Vec<(usize, f32)> {
    let marked = values.iter().enumerate().filter(|(_, value)| value.to_bits() != 0);
    marked.map(|(at, value)| (at, value.to_f32())).collect()
}

#[test]
#[ignore = "needs 6 GiB"]
fn padding_and_unpadding() {
    let (cpu, values) = (Cpu::detect(), [1.0, 2.0, 3.0].map(f16::from_f32));
    let (mut dense, mut back) = (Vec::new(), Vec::new());
    let by_offsets = Nest::from_offsets([&[0, 1, 2, 3]], &[LONG]).unwrap();
    for nest in [by_offsets, Nest::from_lengths(&[1, 1, 1], LONG).unwrap()] {
        cpu.pad_nested_into(nest, &values, 1, f16::ZERO, &mut dense).unwrap();
        assert_eq!(dense.len(), 3 * LONG);
        assert_eq!(marks(&dense), [(0, 1.0), (LONG, 2.0), (2 * LONG, 3.0)]);
        cpu.unpad_into(nest, &dense, 1, None, &mut back).unwrap();
        assert_eq!(back, values);
    }
    // Lengths of 32 bits whose sum has more.
    let nest = Nest::from_lengths(&[LONG as i32; 3], 1).unwrap();
    cpu.unpad_into(nest, &values, 1, None, &mut dense).unwrap();
    assert_eq!(marks(&dense), [(0, 1.0), (LONG, 2.0), (2 * LONG, 3.0)]);
}

#[test]
#[ignore = "needs 8 GiB"]
fn ranges() {
    let range = Cpu::detect().lengths_range(&[i32::MAX, 3]).unwrap();
    assert_eq!(range[i32::MAX as usize - 1..], [i32::MAX - 1, 0, 1, 2]);
}

#[test]
#[ignore = "needs 4 GiB"]
fn regrouping() {
    // Untouched zeros take no memory.
    let mut input = vec![0_u8; 4 * (LONG + 1)];
    input[3 * (LONG + 1) + LONG] = 7;
    let (plan, mut outputs) = (Regroup::permutation(&[LONG, 1], &[1, 0]).unwrap(), Vec::new());
    Cpu::detect().regroup_into(&plan, 4, [&input], &mut outputs).unwrap();
    assert_eq!(outputs[0].iter().rposition(|&byte| byte != 0), Some(3 * (LONG + 1)));
}

#[test]
#[ignore = "needs 4 GiB"]
fn select_gradients() {
    let values = vec![0_u8; 2 * LONG + 1];
    let batch = Batch::flat(&[LONG as i32, LONG as i32, 1], &values);
    let gradient = Cpu::detect().permute_1d_gradient(&[2, 2], batch, &[f16::ONE; 2], 1).unwrap();
    assert_eq!(marks(&gradient), [(2 * LONG, 2.0)]);
}

const COUNT: usize = (1 << 31) + 1000;

/// Three bags: the last starts below 2^31 and ends above it.
const LENGTHS: [i32; 3] = [1 << 30, (1 << 30) - 500, 1500];

#[test]
#[ignore = "needs 5 GiB"]
fn permuting() -> serrate_core::Result<()> {
    let values: Vec<u8> = (0..COUNT).map(|i| (i % 251) as u8).collect();
    let batch = Batch::from_lengths(3, &LENGTHS, &values)?;
    let bags: Vec<_> = batch.bags()?.collect();
    let permuted = Cpu::detect().permute_2d(&[2, 1, 0], batch)?;
    assert!(permuted.as_batch().bags()?.eq([bags[2], bags[1], bags[0]]));
    Ok(())
}

#[test]
#[ignore = "needs 11 GiB"]
fn bucketizing() -> serrate_core::Result<()> {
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
