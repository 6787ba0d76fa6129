//! Deduplicating ids.

use serrate_core::DType;
use serrate_core::range::Bounds;
use serrate_core::unique::{Tables, UniqueCall, UniqueOps, UniqueOuts};

use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + UniqueOps>(table: &mut Table) {
    table.add(
        "jagged_unique_indices(Tensor hash_size_cumsum, Tensor hash_size_offsets, Tensor offsets, \
         Tensor indices) -> (Tensor, Tensor, Tensor, Tensor)",
        unique::<B>,
    );
}

fn unique<B: Device + UniqueOps>(
    backend: &B,
    first_rows: Tensor,
    first_features: Tensor,
    offsets: Tensor,
    ids: Tensor,
) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    let tables = Tables::from_arrays(first_rows.on_host()?, first_features.on_host()?)?;
    let (mut lengths, mut new_offsets) = (Output::vector(&offsets), Output::vector(&offsets));
    let (mut distinct, mut reverse) =
        (Output::vector(&ids), Output::vector(&ids).of_type(DType::I64));
    let outs = UniqueOuts {
        lengths: B::sink(&mut lengths),
        offsets: B::sink(&mut new_offsets),
        ids: B::sink(&mut distinct),
        reverse_index: B::sink(&mut reverse),
    };
    UniqueCall::new(&tables, Bounds::Offsets(backend.array(&offsets)?), backend.array(&ids)?)
        .and_then(|call| backend.run_unique(call, outs))
        .map_err(|error| error.rename(&[("ids", "indices")]))?;
    Ok((lengths.finish()?, new_offsets.finish()?, distinct.finish()?, reverse.finish()?))
}
