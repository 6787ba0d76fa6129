//! Regrouping pooled embeddings.

use serrate_core::regroup::{Regroup, RegroupCall, RegroupOps};
use serrate_core::{Array, DType, Rows, check};

use crate::range::sizes;
use crate::{Device, Output, Result, Table, Tensor};

pub fn register<B: Device + RegroupOps>(table: &mut Table) {
    for schema in [
        "permute_pooled_embs(Tensor pooled_embs, Tensor offset_dim_list, Tensor permute_list, \
         Tensor inv_offset_dim_list, Tensor inv_permute_list) -> Tensor",
        "permute_pooled_embs_auto_grad(Tensor pooled_embs, Tensor offset_dim_list, \
         Tensor permute_list, Tensor inv_offset_dim_list, Tensor inv_permute_list) -> Tensor",
    ] {
        table.add(schema, pooled::<B>);
    }
    table.add(
        "permute_multi_embedding(Tensor[] pooled_embs, Tensor permutes, Tensor in_shapes, \
         Tensor out_shapes, SymInt[] out_lengths) -> Tensor[]",
        |backend: &B, inputs, permutes, in_shapes, out_shapes, widths| {
            multi(backend, inputs, permutes, in_shapes, out_shapes, widths, false)
        },
    );
    table.add(
        "permute_multi_embedding_function(Tensor[] pooled_embs, Tensor permutes, Tensor in_shapes, \
         Tensor out_shapes, SymInt[] out_lengths, bool reverse=False) -> Tensor[]",
        multi::<B>,
    );
    table.add(
        "regroup_keyed_tensor(Tensor[] pooled_embs, str[][] keys, int[][] lengths, \
         str[][] groups) -> Tensor[]",
        |backend: &B, inputs: Vec<Tensor>, keys: Names, lengths: Vec<Vec<i64>>, groups: Names| {
            regroup(backend, &by_key(&keys, &lengths, &groups)?, &inputs)
        },
    );
    table.add(
        "kt_regroup_arguments(Tensor embs, str[][] keys, int[][] lengths, str[][] groups) \
         -> (Tensor, Tensor, Tensor, int[])",
        arguments::<B>,
    );
}

fn pooled<B: Device + RegroupOps>(
    backend: &B,
    embeddings: Tensor,
    offsets: Tensor,
    permute: Tensor,
    new_offsets: Tensor,
    inverse: Tensor,
) -> Result<Tensor> {
    // A rank that has no features sends an empty tensor of any shape.
    if embeddings.numel() == 0 {
        return embeddings.copy_to(embeddings.place());
    }
    let [samples, width, ref inner @ ..] = *embeddings.shape() else {
        return Err(embeddings.wrong_shape("have at least 2 dimensions"));
    };
    let (offsets, permute) = (offsets.on_host()?, permute.on_host()?);
    let plan =
        Regroup::from_pooled_lists(offsets, permute, new_offsets.on_host()?, inverse.on_host()?)?;
    if width != plan.input_widths()[0] {
        let requirement = format!("have {} columns, the last offset", plan.input_widths()[0]);
        return Err(embeddings.wrong_shape(requirement));
    }
    // Any further dimensions move as one element.
    let column = match inner.iter().product() {
        1 => embeddings.dtype(),
        count => DType::Opaque(count * embeddings.dtype().size()),
    };
    let columns = Array::from_bytes("pooled_embs", backend.bytes(&embeddings)?, column)?;
    let call = RegroupCall::new(&plan, vec![Rows::new("pooled_embs", columns, samples, width)?])?;
    let mut permuted = Output::like(&embeddings);
    backend.run_regroup(&call, vec![B::sink(&mut permuted)])?;
    permuted.finish()
}

/// With `reverse`, the inputs are gradients, and `permutes` describes the forward call.
fn multi<B: Device + RegroupOps>(
    backend: &B,
    inputs: Vec<Tensor>,
    permutes: Tensor,
    in_shapes: Tensor,
    out_shapes: Tensor,
    widths: Vec<i64>,
    reverse: bool,
) -> Result<Vec<Tensor>> {
    if permutes.numel() > 0 && !matches!(permutes.shape(), [_, 6]) {
        return Err(permutes.wrong_shape("have 2 dimensions, and 6 columns"));
    }
    let (permutes, from, to) = (permutes.on_host()?, in_shapes.on_host()?, out_shapes.on_host()?);
    let plan = match reverse {
        false => Regroup::from_permutes(permutes, from, to)?,
        true => Regroup::from_permutes(permutes, to, from)?.gradient()?,
    };
    check::count("out_lengths", widths.len(), to.len(), "as out_shapes has")?;
    for (i, (&width, &planned)) in widths.iter().zip(plan.output_widths()).enumerate() {
        check::equal("out_lengths", width.into(), planned as i128, "as in out_shapes")
            .map_err(|error| error.at(i))?;
    }
    regroup(backend, &plan, &inputs)
}

fn regroup<B: Device + RegroupOps>(
    backend: &B,
    plan: &Regroup,
    inputs: &[Tensor],
) -> Result<Vec<Tensor>> {
    let rows = inputs.iter().map(|input| input.dims::<2>().and_then(|_| backend.rows(input)));
    let call = RegroupCall::new(plan, rows.collect::<Result<_>>()?)
        .map_err(|error| error.rename(&[("inputs", "pooled_embs")]))?;
    let output = |&width| Output::shaped(&inputs[0], &[call.rows(), width]);
    let mut outputs: Vec<_> = plan.output_widths().iter().map(output).collect();
    backend.run_regroup(&call, outputs.iter_mut().map(B::sink).collect())?;
    outputs.into_iter().map(Output::finish).collect()
}

type Names = Vec<Vec<String>>;

fn by_key(keys: &Names, lengths: &[Vec<i64>], groups: &Names) -> serrate_core::Result<Regroup> {
    check::count("lengths", lengths.len(), keys.len(), "as keys has")?;
    let mut inputs = Vec::with_capacity(keys.len());
    for (i, (keys, lengths)) in keys.iter().zip(lengths).enumerate() {
        let widths = check::count("lengths", lengths.len(), keys.len(), "one per key")
            .and_then(|()| sizes("lengths", lengths))
            .map_err(|error| error.at(i))?;
        inputs.push(keys.iter().map(String::as_str).zip(widths).collect::<Vec<_>>());
    }
    let groups: Vec<Vec<_>> =
        groups.iter().map(|g| g.iter().map(String::as_str).collect()).collect();
    let groups: Vec<_> = groups.iter().map(Vec::as_slice).collect();
    Regroup::by_key(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), &groups)
}

/// The last four arguments of `permute_multi_embedding`, on the device of `model`.
fn arguments<B: Device>(
    backend: &B,
    model: Tensor,
    keys: Names,
    lengths: Vec<Vec<i64>>,
    groups: Names,
) -> Result<(Tensor, Tensor, Tensor, Vec<i64>)> {
    let plan = by_key(&keys, &lengths, &groups)?;
    let tensor = |name, numbers: &[i64], shape: &[usize]| {
        let narrow = |&number: &i64| check::fits(name, number.into(), DType::I32).map(|n| n as i32);
        let numbers =
            backend.upload(&numbers.iter().map(narrow).collect::<Result<Vec<_>, _>>()?)?;
        let mut out = Output::shaped(&model, shape).of_type(DType::I32);
        backend.copy(Array::of::<i32>(&numbers), B::sink(&mut out))?;
        out.finish()
    };
    let [inputs, outputs] = [plan.input_widths(), plan.output_widths()]
        .map(|widths| widths.iter().map(|&width| width as i64).collect::<Vec<_>>());
    let permutes = plan.to_permutes();
    Ok((
        tensor("permutes", permutes.as_flattened(), &[permutes.len(), 6])?,
        tensor("in_shapes", &inputs, &[inputs.len()])?,
        tensor("out_shapes", &outputs, &[outputs.len()])?,
        outputs,
    ))
}
