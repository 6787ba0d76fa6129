"""Quantized max pooling."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._operator import operator

__all__ = ["quantized_max_pool1d", "quantized_max_pool2d"]

Sizes = int | Sequence[int]


@operator("operators/max-pool", replaces="aten", quantized=True)
def quantized_max_pool1d(
    self: Tensor,
    kernel_size: Sizes,
    stride: Sizes = (),
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest code in each window of a `[C, L]` or `[N, C, L]` tensor.

    It is quantized per tensor, or holds plain `uint8`, `int8` or `int32` codes. An empty `stride`
    means the kernel size.

    >>> quantized_max_pool1d(torch.tensor([[1, 5, 2, 4, 3]], dtype=torch.uint8), 2, ceil_mode=True)
    tensor([[5, 4, 3]], dtype=torch.uint8)
    """
    return _pooled(self, 1, kernel_size, stride, padding, dilation, ceil_mode)


@operator("operators/max-pool", replaces="aten", quantized=True)
def quantized_max_pool2d(
    self: Tensor,
    kernel_size: Sizes,
    stride: Sizes = (),
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest code in each window of a `[C, H, W]` or `[N, C, H, W]` tensor.

    It is quantized per tensor, or holds plain `uint8`, `int8` or `int32` codes. An empty `stride`
    means the kernel size. A channels-last batch gives a channels-last result.

    >>> quantized_max_pool2d(torch.tensor([[[1, 2, 0, 0], [3, 0, 0, -4]]], dtype=torch.int8), 2)
    tensor([[[3, 0]]], dtype=torch.int8)
    """
    return _pooled(self, 2, kernel_size, stride, padding, dilation, ceil_mode)


def _pooled(
    codes: Tensor,
    axes: int,
    kernel_size: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Tensor:
    """An unwritten result, with the shape and strides that the kernel gives it."""
    if codes.dim() not in (axes + 1, axes + 2):
        raise RuntimeError(
            f"self has {codes.dim()} dimensions, but must have {axes + 1} or {axes + 2}"
        )

    def per_axis(sizes: Sizes) -> list[int]:
        listed = list(sizes) if isinstance(sizes, Sequence) else [sizes]
        return listed * axes if len(listed) == 1 else listed

    kernels = per_axis(kernel_size)
    windows = (kernels, per_axis(stride) or kernels, per_axis(padding), per_axis(dilation))
    shape: list[int | torch.SymInt] = list(codes.shape[:-axes])
    for n, k, s, p, d in zip(codes.shape[-axes:], *windows, strict=True):
        count = (n + 2 * p - d * (k - 1) - 1 + (s - 1 if ceil_mode else 0)) // s + 1
        # No window starts after the input's last position.
        shape.append(torch.sym_min(count, (n + p - 1) // s + 1) if ceil_mode else count)

    if (
        codes.dim() == axes + 2
        and codes.movedim(1, -1).is_contiguous()
        and not codes.is_contiguous()
    ):
        in_memory = codes.new_empty([shape[0], *shape[2:], shape[1]]).movedim(-1, 1)
        return codes.new_empty_strided(shape, in_memory.stride())
    return codes.new_empty(shape)
