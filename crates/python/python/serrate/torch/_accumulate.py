"""The gradients of the gathers."""

from types import SimpleNamespace

import torch
from torch import Tensor

from ._operator import gradient, operator

__all__ = ["jagged_index_select_backward"]


@operator("operators/select-gradients", replaces=None)
def jagged_index_select_backward(
    grad: Tensor, lengths: Tensor, indices: Tensor, num_rows: int, batch_size: int | None = None
) -> Tensor:
    """Gives each of `num_rows` source rows the sum of the gradients of its copies, in fixed order.

    `indices` picked among bags of these `lengths`; with `batch_size`, among each feature's.

    >>> grad = torch.tensor([2.0, 3.0])
    >>> jagged_index_select_backward(grad, torch.tensor([2, 1]), torch.tensor([1, 1]), 3)
    tensor([0., 0., 5.])
    """
    return grad.new_empty((num_rows, *grad.shape[1:]))


@gradient(jagged_index_select_backward, "grad")
def _second_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    bags = call.indices
    if call.batch_size:
        firsts = torch.arange(0, call.lengths.numel(), call.batch_size, device=bags.device)
        bags = (firsts[:, None] + bags.flatten()).flatten()
    picked: Tensor = torch.ops.serrate.jagged_index_select(grad, call.lengths, bags)[0]
    return picked
