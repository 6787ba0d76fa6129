//! Padding jagged data to dense, and back.

use serrate_core::pad::{MAX_LEVELS, Nest, PadCall, PadOps, UnpadCall, padding_bytes};
use serrate_core::range::Bounds;
use serrate_core::{Constraint, Memory, Rows, check};
use smallvec::SmallVec;

use crate::range::sizes;
use crate::{Device, Output, Result, Table, Tensor};

type Shape = SmallVec<[usize; MAX_LEVELS + 2]>;

pub fn register<B: Device + PadOps>(table: &mut Table) {
    table.add(
        "jagged_to_padded_dense(Tensor values, Tensor[] offsets, SymInt[] max_lengths, \
         float padding_value=0.) -> Tensor",
        nested::<B>,
    );
    table.add(
        "jagged_to_padded_dense_forward(Tensor values, Tensor[] offsets, SymInt[] max_lengths, \
         float padding_value=0.) -> Tensor",
        nested::<B>,
    );
    table.add(
        "jagged_1d_to_dense(Tensor values, Tensor offsets, SymInt max_sequence_length, \
         int padding_value) -> Tensor",
        |backend: &B, values: Tensor, offsets: Tensor, max_length: i64, padding: i64| {
            values.dims::<1>()?;
            one_level(backend, &values, &offsets, max_length, padding as f64)
        },
    );
    table.add(
        "jagged_2d_to_dense(Tensor values, Tensor offsets, SymInt max_sequence_length) -> Tensor",
        |backend: &B, values: Tensor, offsets: Tensor, max_length: i64| {
            one_level(backend, &values, &offsets, max_length, 0.0)
        },
    );
    table.add("pack_segments(Tensor t_in, Tensor lengths, SymInt max_length) -> Tensor", pack::<B>);
    table.add(
        "dense_to_jagged(Tensor dense, Tensor[] x_offsets, SymInt? total_L=None) \
         -> (Tensor, Tensor[])",
        dense_to_jagged::<B>,
    );
    table.add(
        "jagged_to_padded_dense_backward(Tensor grad_output, Tensor[] offsets, SymInt total_L) \
         -> Tensor",
        |backend: &B, gradient: Tensor, offsets: Vec<Tensor>, total: i64| {
            unpad_nested(backend, &gradient, &offsets, Some(total))
        },
    );
    table.add(
        "pack_segments_backward(Tensor data, Tensor lengths, SymInt total_length, \
         SymInt max_length) -> Tensor",
        unpack::<B>,
    );
}

fn nested<B: Device + PadOps>(
    backend: &B,
    values: Tensor,
    offsets: Vec<Tensor>,
    max_lengths: Vec<i64>,
    padding: f64,
) -> Result<Tensor> {
    let nest = nest_of(backend, &offsets, &sizes("max_lengths", &max_lengths)?)?;
    pad(backend, nest, vector_or_matrix(&values)?, padding)
}

fn one_level<B: Device + PadOps>(
    backend: &B,
    values: &Tensor,
    offsets: &Tensor,
    max_length: i64,
    padding: f64,
) -> Result<Tensor> {
    let max_length = check::non_negative("max_sequence_length", max_length)?;
    let nest = nest_of(backend, std::slice::from_ref(offsets), &[max_length])?;
    pad(backend, nest, vector_or_matrix(values)?, padding)
}

fn pack<B: Device + PadOps>(
    backend: &B,
    values: Tensor,
    lengths: Tensor,
    max_length: i64,
) -> Result<Tensor> {
    pad(backend, segments(backend, &lengths, max_length)?, &values, 0.0)
}

fn unpack<B: Device + PadOps>(
    backend: &B,
    gradient: Tensor,
    lengths: Tensor,
    total: i64,
    max_length: i64,
) -> Result<Tensor> {
    let total = check::non_negative("total_length", total)?;
    unpad(backend, segments(backend, &lengths, max_length)?, &gradient, Some(total), &lengths)
}

/// An operator cannot return its arguments, so the offsets that come back are copies.
fn dense_to_jagged<B: Device + PadOps>(
    backend: &B,
    dense: Tensor,
    offsets: Vec<Tensor>,
    total: Option<i64>,
) -> Result<(Tensor, Vec<Tensor>)> {
    let rank = offsets.len() + 2;
    if !offsets.is_empty() && dense.shape().len() != rank {
        return Err(dense.wrong_shape(format!("have {rank} dimensions, two more than the levels")));
    }
    let copy = |offsets: &Tensor| {
        let mut copy = Output::like(offsets);
        backend.copy(backend.array(offsets)?, B::sink(&mut copy))?;
        copy.finish()
    };
    let values = unpad_nested(backend, &dense, &offsets, total)?;
    Ok((values, offsets.iter().map(copy).collect::<Result<_>>()?))
}

fn unpad_nested<B: Device + PadOps>(
    backend: &B,
    dense: &Tensor,
    offsets: &[Tensor],
    total: Option<i64>,
) -> Result<Tensor> {
    let total = total.map(|total| check::non_negative("total_L", total)).transpose()?;
    let Some(max_lengths) = dense.shape().get(1..offsets.len() + 1) else {
        return Err(dense.wrong_shape("have a dimension for the bags, and one for each level"));
    };
    let nest = nest_of(backend, offsets, max_lengths)?;
    unpad(backend, nest, dense, total, &offsets[offsets.len() - 1])
}

fn vector_or_matrix(values: &Tensor) -> Result<&Tensor> {
    match values.shape().len() {
        1 | 2 => Ok(values),
        _ => Err(values.wrong_shape("have 1 or 2 dimensions")),
    }
}

fn nest_of<'a, B: Device>(
    backend: &B,
    offsets: &'a [Tensor],
    max_lengths: &[usize],
) -> Result<Nest<'a, B::Memory>> {
    let array = |offsets: &'a Tensor| offsets.dims::<1>().and_then(|_| backend.array(offsets));
    let arrays: SmallVec<[_; MAX_LEVELS]> = offsets.iter().map(array).collect::<Result<_>>()?;
    Ok(Nest::new(&arrays, max_lengths)?)
}

fn segments<'a, B: Device>(
    backend: &B,
    lengths: &'a Tensor,
    max_length: i64,
) -> Result<Nest<'a, B::Memory>> {
    lengths.dims::<1>()?;
    if max_length < 1 {
        let error = serrate_core::Error::new(
            Constraint::InRange,
            "max_length",
            max_length,
            "be at least 1",
        );
        return Err(error.into());
    }
    Ok(Nest::flat(Bounds::Lengths(backend.array(lengths)?), max_length as usize)?)
}

fn pad<B: Device + PadOps>(
    backend: &B,
    nest: Nest<'_, B::Memory>,
    values: &Tensor,
    padding: f64,
) -> Result<Tensor> {
    let rows: Rows<'_, B::Memory> = backend.rows(values)?;
    let mut element = SmallVec::<[u8; 8]>::from(padding_bytes(padding, values.dtype())?);
    element.resize(values.dtype().size(), 0);
    let mut dense = Output::shaped(values, &joined(&nest, &values.shape()[1..]));
    backend
        .run_pad(PadCall::new(nest.shorten(), rows.shorten(), &element)?, B::sink(&mut dense))?;
    dense.finish()
}

/// `innermost` is the tensor of the nest's last level.
fn unpad<B: Device + PadOps>(
    backend: &B,
    nest: Nest<'_, B::Memory>,
    dense: &Tensor,
    total: Option<usize>,
    innermost: &Tensor,
) -> Result<Tensor> {
    let outer = joined(&nest, &[]);
    let Some(row_shape) = dense.shape().strip_prefix(&outer[..]) else {
        return Err(dense.wrong_shape(format!("start with {outer:?}")));
    };
    let (elements, width) = (backend.rows(dense)?.array(), check::size(dense.name(), row_shape)?);
    let mut values = Output::rows_of(dense, row_shape);
    UnpadCall::new(nest.shorten(), elements.shorten(), width, total)
        .and_then(|call| backend.run_unpad(call, B::sink(&mut values)))
        .map_err(|error| error.rename(&[("offsets", innermost.name())]))?;
    values.finish_with_rows(|| match total {
        Some(total) => Ok(total),
        None => Ok(Bounds::Offsets(innermost.on_host()?).check()? as usize),
    })
}

/// The nest's dense shape, and then `row_shape`.
fn joined<M: Memory>(nest: &Nest<'_, M>, row_shape: &[usize]) -> Shape {
    nest.shape().chain(row_shape.iter().copied()).collect()
}
