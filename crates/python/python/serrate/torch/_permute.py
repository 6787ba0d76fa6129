"""Reordering features and bags."""

from types import SimpleNamespace

import torch
from torch import Tensor

from ._operator import gradient, operator, unknown_size
from ._select import gathered, ungathered

__all__ = [
    "expand_into_jagged_permute",
    "invert_permute",
    "permute_1D_sparse_data",
    "permute_2D_sparse_data",
    "permute_2D_sparse_data_input1D",
    "permute_sparse_data",
    "permute_sparse_features",
]

Permuted = tuple[Tensor, Tensor, Tensor | None]
Gradients = tuple[Tensor | None, Tensor | None]


def _permuted(
    lengths: Tensor, values: Tensor, weights: Tensor | None, total: int | None
) -> Permuted:
    rows = unknown_size(total)
    return lengths, gathered(values, rows), None if weights is None else gathered(weights, rows)


@operator("operators/permute-2d")
def permute_2D_sparse_data(
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    weights: Tensor | None = None,
    permuted_lengths_sum: int | None = None,
) -> Permuted:
    """Picks the features `permute` of a batch whose `lengths` are [features, samples].

    Returns the lengths, values and weights. Features may repeat or be left out.

    >>> lengths, values = torch.tensor([[1, 1], [0, 1]]), torch.tensor([5, 6, 7])
    >>> permute_2D_sparse_data(torch.tensor([1, 0]), lengths, values)[1]
    tensor([7, 5, 6])
    """
    picked = lengths.new_empty((permute.numel(), lengths.shape[1]))
    return _permuted(picked, values, weights, permuted_lengths_sum)


@operator("operators/permute-2d")
def permute_sparse_data(
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    weights: Tensor | None = None,
    permuted_lengths_sum: int | None = None,
) -> Permuted:
    """The old name of `permute_2D_sparse_data`.

    >>> lengths, values = torch.tensor([[1, 1], [0, 1]]), torch.tensor([5, 6, 7])
    >>> permute_sparse_data(torch.tensor([1]), lengths, values)
    (tensor([[0, 1]]), tensor([7]), None)
    """
    return permute_2D_sparse_data(permute, lengths, values, weights, permuted_lengths_sum)


@operator("operators/permute-2d")
def permute_sparse_features(
    permute: Tensor, lengths: Tensor, indices: Tensor, weights: Tensor | None = None
) -> Permuted:
    """`permute_2D_sparse_data` without the size hint.

    >>> lengths, ids = torch.tensor([[1, 1], [0, 1]]), torch.tensor([5, 6, 7])
    >>> permute_sparse_features(torch.tensor([1, 1]), lengths, ids)[1]
    tensor([7, 7])
    """
    return permute_2D_sparse_data(permute, lengths, indices, weights)


@operator("operators/permute-2d")
def permute_2D_sparse_data_input1D(
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    stride: int,
    weights: Tensor | None = None,
    permuted_lengths_sum: int | None = None,
) -> Permuted:
    """`permute_2D_sparse_data` on flat lengths, with `stride` samples to a feature.

    >>> lengths, values = torch.tensor([1, 1, 0, 1]), torch.tensor([5, 6, 7])
    >>> permute_2D_sparse_data_input1D(torch.tensor([1, 0]), lengths, values, 2)
    (tensor([0, 1, 1, 1]), tensor([7, 5, 6]), None)
    """
    picked = lengths.new_empty(permute.numel() * stride)
    return _permuted(picked, values, weights, permuted_lengths_sum)


@operator("operators/permute-1d")
def permute_1D_sparse_data(
    permute: Tensor,
    lengths: Tensor,
    values: Tensor,
    weights: Tensor | None = None,
    permuted_lengths_sum: int | None = None,
) -> Permuted:
    """Picks the bags `permute`, and returns their lengths, values and weights.

    >>> permute_1D_sparse_data(torch.tensor([1, 0]), torch.tensor([1, 2]), torch.tensor([5, 6, 7]))
    (tensor([2, 1]), tensor([6, 7, 5]), None)
    """
    return _permuted(lengths.new_empty(permute.numel()), values, weights, permuted_lengths_sum)


def _unpermuted(
    call: SimpleNamespace, sizes: Tensor, values: Tensor | None, weights: Tensor | None
) -> Gradients:
    """The gradients of a permute of runs of rows, whose `sizes` are given."""
    shape = call.indices if hasattr(call, "indices") else call.values
    return (
        ungathered(values, sizes, call.permute, shape),
        ungathered(weights, sizes, call.permute, call.weights),
    )


@gradient(permute_2D_sparse_data, "values", "weights")
@gradient(permute_sparse_data, "values", "weights")
@gradient(permute_sparse_features, "indices", "weights")
def _gradient_2d(call: SimpleNamespace, _: None, *grads: Tensor | None) -> Gradients:
    return _unpermuted(call, call.lengths.sum(1), *grads)


@gradient(permute_2D_sparse_data_input1D, "values", "weights")
def _gradient_flat(call: SimpleNamespace, _: None, *grads: Tensor | None) -> Gradients:
    return _unpermuted(call, call.lengths.reshape(-1, torch.sym_max(call.stride, 1)).sum(1), *grads)


@gradient(permute_1D_sparse_data, "values", "weights")
def _gradient_1d(call: SimpleNamespace, _: None, *grads: Tensor | None) -> Gradients:
    return _unpermuted(call, call.lengths.flatten(), *grads)


@operator("operators/expand-permutation")
def expand_into_jagged_permute(
    permute: Tensor, input_offset: Tensor, output_offset: Tensor, output_size: int
) -> Tensor:
    """Turns a permutation of segments into the permutation of their elements.

    >>> before, after = torch.tensor([0, 2, 5]), torch.tensor([0, 3, 5])
    >>> expand_into_jagged_permute(torch.tensor([1, 0]), before, after, 5)
    tensor([2, 3, 4, 0, 1])
    """
    return input_offset.new_empty(output_size)


@operator("operators/invert-permutation")
def invert_permute(permute: Tensor) -> Tensor:
    """The permutation that undoes `permute`.

    >>> invert_permute(torch.tensor([2, 0, 1]))
    tensor([1, 2, 0])
    """
    return permute.new_empty(permute.shape)
