"""Selecting samples and bags."""

from types import SimpleNamespace

import torch
from torch import Tensor

from ._operator import gradient, operator, unknown_size

__all__ = ["jagged_index_select", "keyed_jagged_index_select_dim1"]


def gathered(source: Tensor, rows: int) -> Tensor:
    """In a fake kernel, `rows` rows of `source`."""
    return source.new_empty((rows, *source.shape[1:]))


def ungathered(
    grad: Tensor | None,
    lengths: Tensor,
    picks: Tensor,
    source: torch.Size | None,
    batch_size: int | None = None,
) -> Tensor | None:
    """The gradient of a tensor of shape `source` from which the bags `picks` were gathered; with
    `batch_size`, from each feature."""
    if grad is None or source is None:
        return None
    result: Tensor = torch.ops.serrate.jagged_index_select_backward(
        grad, lengths, picks, source[0], batch_size
    )
    return result


@operator("operators/permute-1d")
def jagged_index_select(
    values: Tensor, lengths: Tensor, indices: Tensor, num_dense_output_rows: int | None = None
) -> list[Tensor]:
    """Picks the bags `indices` of a jagged matrix, and returns their values and lengths.

    >>> values = torch.tensor([[1, 2], [3, 4], [5, 6]])
    >>> jagged_index_select(values, torch.tensor([2, 1]), torch.tensor([1]))
    [tensor([[5, 6]]), tensor([1])]
    """
    rows = unknown_size(num_dense_output_rows)
    return [gathered(values, rows), lengths.new_empty(indices.numel())]


@gradient(jagged_index_select, "values")
def _select_gradient(call: SimpleNamespace, grad: Tensor, _: None) -> Tensor | None:
    return ungathered(grad, call.lengths, call.indices, call.values)


@operator("operators/select-samples")
def keyed_jagged_index_select_dim1(
    values: Tensor,
    lengths: Tensor,
    offsets: Tensor,
    indices: Tensor,
    batch_size: int,
    weights: Tensor | None = None,
    selected_lengths_sum: int | None = None,
) -> list[Tensor]:
    """Picks the samples `indices` of every feature, and returns values, lengths and any weights.

    >>> values, lengths = torch.tensor([5, 6, 7, 8]), torch.tensor([1, 2, 0, 1])
    >>> offsets = torch.tensor([0, 1, 3, 3, 4])
    >>> keyed_jagged_index_select_dim1(values, lengths, offsets, torch.tensor([1]), 2)
    [tensor([6, 7, 8]), tensor([2, 1])]
    """
    rows = unknown_size(selected_lengths_sum)
    picked = lengths.new_empty(lengths.numel() // batch_size * indices.numel())
    return [gathered(values, rows), picked, *([] if weights is None else [gathered(weights, rows)])]


@gradient(keyed_jagged_index_select_dim1, "values", "weights")
def _keyed_gradient(
    call: SimpleNamespace, values: Tensor | None, _: None, weights: Tensor | None = None
) -> tuple[Tensor | None, Tensor | None]:
    return (
        ungathered(values, call.lengths, call.indices, call.values, call.batch_size),
        ungathered(weights, call.lengths, call.indices, call.weights, call.batch_size),
    )
