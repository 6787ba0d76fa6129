"""Cumulative and segmented sums."""

from torch import Tensor

from ._operator import operator

__all__ = [
    "asynchronous_complete_cumsum",
    "asynchronous_exclusive_cumsum",
    "asynchronous_inclusive_cumsum",
    "segment_sum_csr",
]


@operator("operators/cumsum")
def asynchronous_complete_cumsum(t_in: Tensor) -> Tensor:
    """Turns lengths into offsets: zero, then each running total. A matrix is scanned row by row.

    >>> asynchronous_complete_cumsum(torch.tensor([2, 0, 3]))
    tensor([0, 2, 2, 5])
    """
    return t_in.new_empty((*t_in.shape[:-1], t_in.shape[-1] + 1))


@operator("operators/cumsum")
def asynchronous_inclusive_cumsum(t_in: Tensor) -> Tensor:
    """The running total up to and including each element, in row-major order.

    >>> asynchronous_inclusive_cumsum(torch.tensor([2, 0, 3]))
    tensor([2, 2, 5])
    """
    return t_in.new_empty(t_in.shape)


@operator("operators/cumsum")
def asynchronous_exclusive_cumsum(t_in: Tensor) -> Tensor:
    """The running total before each element, in row-major order.

    >>> asynchronous_exclusive_cumsum(torch.tensor([2, 0, 3]))
    tensor([0, 2, 2])
    """
    return t_in.new_empty(t_in.shape)


@operator("operators/segment-sum")
def segment_sum_csr(batch_size: int, csr_seg: Tensor, values: Tensor) -> Tensor:
    """Sums `values` from `csr_seg[i] * batch_size` up to `csr_seg[i + 1] * batch_size`, for each i.

    >>> segment_sum_csr(2, torch.tensor([0, 1, 3]), torch.tensor([1, 2, 3, 4, 5, 6]))
    tensor([ 3, 18])
    """
    return values.new_empty(csr_seg.numel() - 1)
