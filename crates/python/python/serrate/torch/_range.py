"""The position of every value within its bag."""

import math
from collections.abc import Sequence

from torch import Tensor

from ._operator import operator, unknown_size

__all__ = ["lengths_range", "offsets_range"]


@operator("operators/ranges")
def offsets_range(offsets: Tensor, range_size: int) -> Tensor:
    """Counts from 0 in each bag. Bags start at `offsets`, and the last ends at `range_size`.

    >>> offsets_range(torch.tensor([0, 2, 2]), 5)
    tensor([0, 1, 0, 1, 2])
    """
    return offsets.new_empty(range_size)


@operator("operators/ranges")
def lengths_range(t_in: Tensor, shape: Sequence[int] | None = None) -> Tensor:
    """Counts from 0 in bags of lengths `t_in`. The product of `shape`, if given, is their sum.

    >>> lengths_range(torch.tensor([2, 0, 3]))
    tensor([0, 1, 0, 1, 2])
    """
    return t_in.new_empty(unknown_size(None if shape is None else math.prod(shape)))
