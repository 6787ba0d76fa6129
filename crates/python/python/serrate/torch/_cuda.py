"""Collecting the errors of CUDA kernels."""

import torch

from ._scan import asynchronous_complete_cumsum


def synchronize(device: torch.device | str | int | None = None) -> None:
    """Waits for a GPU, and raises any error that serrate's kernels have found there.

    Calls on a GPU do not wait for it, so an error in a tensor's contents is otherwise raised by a
    later call on that GPU.
    """
    torch.cuda.synchronize(device)
    empty = torch.empty(0, dtype=torch.int32, device="cuda" if device is None else device)
    asynchronous_complete_cumsum(empty)
