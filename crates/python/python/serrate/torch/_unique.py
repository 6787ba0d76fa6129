"""Deduplicating ids."""

import torch
from torch import Tensor

from ._operator import operator, unknown_size

__all__ = ["jagged_unique_indices"]


@operator("operators/deduplicate")
def jagged_unique_indices(
    hash_size_cumsum: Tensor, hash_size_offsets: Tensor, offsets: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns lengths, offsets, each table's distinct ids, and where each input id is among them.

    Feature `t` has rows from `hash_size_cumsum[t]` on, and neighbouring `hash_size_offsets` enclose
    the features of one table.

    >>> rows, tables = torch.tensor([0, 10, 20]), torch.tensor([0, 1, 2])
    >>> offsets, ids = torch.tensor([0, 3, 5]), torch.tensor([7, 3, 7, 3, 3])
    >>> jagged_unique_indices(rows, tables, offsets, ids)
    (tensor([2, 1]), tensor([0, 2, 3]), tensor([3, 7, 3]), tensor([1, 0, 1, 2, 2]))
    """
    return (
        offsets.new_empty(offsets.numel() - 1),
        offsets.new_empty(offsets.numel()),
        indices.new_empty(unknown_size(None)),
        indices.new_empty(indices.numel(), dtype=torch.int64),
    )
