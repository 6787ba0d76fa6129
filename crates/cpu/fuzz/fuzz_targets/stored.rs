//! Whatever loads as a plan or a keyed batch can be stored again, and is safe to use.

#![no_main]

use serde::Serialize;
use serde::de::DeserializeOwned;
use serrate_core::Integer;
use serrate_core::prelude::*;
use serrate_cpu::{Cpu, Serial};

fn load<T: Serialize + DeserializeOwned + PartialEq>(text: &[u8]) -> Option<T> {
    let loaded = serde_json::from_slice(text).ok()?;
    assert!(serde_json::from_slice::<T>(&serde_json::to_vec(&loaded).unwrap()).unwrap() == loaded);
    Some(loaded)
}

fn route<I: Integer>(cpu: &Cpu, plan: &Bucketize<I>) {
    let edges = [0, 1, 14, 1 << 31, i64::MAX, i64::MIN, -1].map(I::wrap);
    let (features, ids) = (plan.splits().len(), edges.repeat(plan.splits().len()));
    let lengths = vec![edges.len() as i32; features];
    let batch = Batch::from_lengths(features, &lengths, &ids).unwrap();
    let (ours, plain) =
        (cpu.bucketize(plan, batch).unwrap(), Reference.bucketize(plan, batch).unwrap());
    assert!((ours.lengths(), ours.ids()) == (plain.lengths(), plain.ids()));
    if let Ok(restored) = cpu.unbucketize(plan, &ours) {
        assert_eq!(restored.values(), &ids);
    }
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let cpu = Cpu::detect().with_parallel(Serial);
    load::<Bucketize<i32>>(text).inspect(|plan| route(&cpu, plan));
    load::<Bucketize<i64>>(text).inspect(|plan| route(&cpu, plan));
    if let Some(keyed) = load::<KeyedBatch<i32, i64, i32>>(text) {
        assert!(!keyed.to_string().is_empty());
        let every_key: Vec<_> = (0..keyed.keys().len() as i32).collect();
        assert_eq!(cpu.permute_2d(&every_key, keyed.as_batch()).unwrap().values(), keyed.values());
    }
});
