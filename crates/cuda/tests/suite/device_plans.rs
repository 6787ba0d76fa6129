//! A plan that the device derives from arrays must route, and fail, as one that the host built.

use serrate_core::bucketize::{BucketizeCall, BucketizeOps, BucketizeOuts, Routing, RoutingArrays};
use serrate_core::{Backend, DType, Jagged, Reference, Result};
use serrate_cuda::DeviceRouting;
use serrate_golden::{Dice, Staged, Tensor};

use super::{cuda, named};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    named![device_plans_agree_with_host_plans]
}

struct Case {
    buckets: i64,
    keep_ids: bool,
    /// Lengths, ids, block sizes, total blocks and keep flags; then the lists of boundaries.
    tensors: Vec<Tensor>,
    has_total_blocks: bool,
    has_flags: bool,
}

fn random(dice: &mut Dice) -> Case {
    let (dtype, buckets) = (dice.index_type(), dice.pick(&[1, 2, 3, 8, 40, 300]));
    let features = dice.pick(&[1, 1, 2, 3, 9, 140, 300]);
    let max = if dtype == DType::I32 { i32::MAX.into() } else { i64::MAX };
    // About one plan in three has a flaw.
    let mut list = |count: usize, good: &mut dyn FnMut(&mut Dice) -> i64, sorted: bool| {
        let mut values: Vec<_> = (0..count).map(|_| good(dice)).collect();
        if sorted {
            values.sort();
            (values[0], values[count - 1]) = (0, values[count - 1].max(1));
        }
        if dice.one_in(if sorted { 6 * features } else { 8 }) {
            let (at, value) = (dice.below(count), dice.pick(&[-1, 0, 1, 7, max]));
            values[at] = value;
        }
        Tensor::ints(dtype, values)
    };
    let sizes = list(features, &mut |dice| dice.pick(&[0, 1, 5, 1000, max / buckets / 2]), false);
    let blocks = list(features, &mut |dice| buckets * dice.int(1..=4), false);
    let mut cut = |dice: &mut Dice| dice.pick(&[3000, max]) / dice.int(1..=3000);
    let lists: Vec<_> = (0..features).map(|_| list(buckets as usize + 1, &mut cut, true)).collect();
    let id = |dice: &mut Dice| dice.pick(&[3000, max, -max]) / dice.int(1..=3000);
    let ids = Tensor::ints(dtype, (0..features * 8).map(|_| id(dice)));
    let flags = Tensor::of(&(0..features).map(|_| u8::from(dice.one_in(3))).collect::<Vec<_>>());
    let mut tensors = vec![Tensor::of(&vec![4; features * 2]), ids, sizes, blocks, flags];
    if dice.one_in(2) {
        tensors.extend(lists);
    }
    let [keep_ids, has_total_blocks, has_flags] = [4, 2, 3].map(|n| dice.one_in(n));
    Case { buckets, keep_ids, tensors, has_total_blocks, has_flags }
}

/// Stages the case's tensors, and returns the lengths and ids that `bucketize` makes of them.
fn run<B: Backend>(
    backend: &B,
    case: &Case,
    bucketize: impl FnOnce(&[Staged<B>], Jagged<'_, B::Memory>, BucketizeOuts<B::Out<'_>>) -> Result<()>,
) -> Result<[Tensor; 2]> {
    let inputs = case.tensors.iter().map(|tensor| Staged::input(backend, tensor));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let [mut lengths, mut ids] = [0, 1].map(|i| Staged::<B>::output(inputs[i].dtype()));
    let outs = BucketizeOuts {
        lengths: lengths.out(),
        ids: ids.out(),
        weights: None,
        positions: None,
        restore_order: None,
        bucket_mapping: None,
        bucket_offsets: None,
        used_fallback: None,
    };
    let source = Jagged { lengths: inputs[0].array(), values: inputs[1].rows(), weights: None };
    bucketize(&inputs, source, outs)?;
    Ok([lengths.download(backend)?, ids.download(backend)?])
}

fn device_plans_agree_with_host_plans() {
    let (cuda, mut refused) = (cuda(), 0);
    for seed in 0..250 {
        let case = random(&mut Dice::seeded(seed, 100));
        let expected = run(&Reference, &case, |inputs, source, outs| {
            let arrays = RoutingArrays {
                buckets: case.buckets,
                block_sizes: inputs[2].array(),
                total_blocks: case.has_total_blocks.then(|| inputs[3].array()),
                boundaries: &inputs[5..].iter().map(Staged::array).collect::<Vec<_>>(),
                keep_ids: case.keep_ids,
                keep_ids_per_feature: case.has_flags.then(|| inputs[4].array().bytes()),
            };
            let routing = Routing::from_arrays(inputs[1].dtype(), arrays)?;
            Reference.run_bucketize(BucketizeCall::new(&routing, source.shorten(), None)?, outs)
        });
        let found = run(&cuda, &case, |inputs, source, outs| {
            let plan = DeviceRouting {
                buckets: case.buckets,
                block_sizes: inputs[2].array(),
                total_blocks: case.has_total_blocks.then(|| inputs[3].array()),
                boundaries: &inputs[5..].iter().map(Staged::array).collect::<Vec<_>>(),
                keep_ids: case.keep_ids,
                keep_ids_per_feature: case.has_flags.then(|| inputs[4].array()),
            };
            cuda.run_bucketize_by(plan, source, None, outs)
        });
        assert_eq!(found.as_ref().err(), expected.as_ref().err(), "seed {seed}");
        assert!(found == expected, "seed {seed}");
        refused += usize::from(expected.is_err());
    }
    assert!((20..200).contains(&refused), "{refused} plans were refused");
}
