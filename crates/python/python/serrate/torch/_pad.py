"""Padding jagged data to dense, and back. With zero padding, each is the other's gradient."""

from collections.abc import Sequence
from types import SimpleNamespace

from torch import Tensor

from ._operator import OPERATORS, gradient, operator, unknown_size

__all__ = [
    "dense_to_jagged",
    "jagged_1d_to_dense",
    "jagged_2d_to_dense",
    "jagged_to_padded_dense",
    "jagged_to_padded_dense_backward",
    "jagged_to_padded_dense_forward",
    "pack_segments",
    "pack_segments_backward",
]


def _padded(values: Tensor, bags: int, max_lengths: Sequence[int]) -> Tensor:
    return values.new_empty((bags, *max_lengths, *values.shape[1:]))


# FBGEMM's operator of this name is made of `_forward` and `_backward`, and exported graphs are
# expected to hold the first. So `install` replaces those two, and leaves this one.
@operator("operators/pad", replaces=None)
def jagged_to_padded_dense(
    values: Tensor,
    offsets: Sequence[Tensor],
    max_lengths: Sequence[int],
    padding_value: float = 0.0,
) -> Tensor:
    """Pads or cuts one to five levels of bags to their `max_lengths`.

    >>> jagged_to_padded_dense(torch.tensor([7, 8, 9, 4]), [torch.tensor([0, 3, 4])], [2], -1)
    tensor([[ 7,  8],
            [ 4, -1]])
    """
    return _padded(values, offsets[0].numel() - 1, max_lengths)


@operator("operators/pad")
def jagged_to_padded_dense_forward(
    values: Tensor,
    offsets: Sequence[Tensor],
    max_lengths: Sequence[int],
    padding_value: float = 0.0,
) -> Tensor:
    """`jagged_to_padded_dense` without its gradient, as FBGEMM's own autograd calls it.

    >>> jagged_to_padded_dense_forward(torch.tensor([7]), [torch.tensor([0, 1])], [2])
    tensor([[7, 0]])
    """
    return _padded(values, offsets[0].numel() - 1, max_lengths)


@operator("operators/pad")
def jagged_1d_to_dense(
    values: Tensor, offsets: Tensor, max_sequence_length: int, padding_value: int
) -> Tensor:
    """Pads or cuts bags of single values to `[bags, max_sequence_length]`.

    >>> jagged_1d_to_dense(torch.tensor([7]), torch.tensor([0, 1]), 3, -1)
    tensor([[ 7, -1, -1]])
    """
    return _padded(values, offsets.numel() - 1, [max_sequence_length])


@operator("operators/pad")
def jagged_2d_to_dense(values: Tensor, offsets: Tensor, max_sequence_length: int) -> Tensor:
    """Pads bags of rows with zeros, or cuts them, to `[bags, max_sequence_length, width]`.

    >>> jagged_2d_to_dense(torch.tensor([[1, 2]]), torch.tensor([0, 1]), 2)
    tensor([[[1, 2],
             [0, 0]]])
    """
    return _padded(values, offsets.numel() - 1, [max_sequence_length])


@gradient(jagged_to_padded_dense, "values")
@gradient(jagged_1d_to_dense, "values")
@gradient(jagged_2d_to_dense, "values")
def _pad_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    levels = [call.offsets] if isinstance(call.offsets, Tensor) else call.offsets
    return jagged_to_padded_dense_backward(grad, levels, call.values[0])


@operator("operators/unpad")
def jagged_to_padded_dense_backward(
    grad_output: Tensor, offsets: Sequence[Tensor], total_L: int
) -> Tensor:
    """The gradient of padding `total_L` values. Those that were cut off get zero.

    >>> jagged_to_padded_dense_backward(torch.tensor([[1.0, 2.0]]), [torch.tensor([0, 3])], 3)
    tensor([1., 2., 0.])
    """
    return grad_output.new_empty((total_L, *grad_output.shape[len(offsets) + 1 :]))


@gradient(jagged_to_padded_dense_backward, "grad_output")
def _second_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    return jagged_to_padded_dense(grad, call.offsets, call.grad_output[1 : len(call.offsets) + 1])


@operator("operators/unpad")
def dense_to_jagged(
    dense: Tensor, x_offsets: Sequence[Tensor], total_L: int | None = None
) -> tuple[Tensor, list[Tensor]]:
    """Takes each bag's rows from `[bags, *max_lengths, width]`; returns them, and the offsets.

    >>> dense = torch.tensor([[[1], [2]], [[3], [4]]])
    >>> dense_to_jagged(dense, [torch.tensor([0, 1, 3])])[0].flatten()
    tensor([1, 3, 4])
    """
    values = dense.new_empty((unknown_size(total_L), dense.shape[-1]))
    return values, [offsets.new_empty(offsets.shape) for offsets in x_offsets]


@gradient(dense_to_jagged, "dense")
def _unpad_gradient(call: SimpleNamespace, grad: Tensor, *_: None) -> Tensor:
    return jagged_to_padded_dense(grad, call.x_offsets, call.dense[1:-1])


class _NegativeTotalError(ValueError, RuntimeError):
    """FBGEMM raises a `ValueError` for this mistake, which the stable C ABI cannot."""


def _as_fbgemm(
    dense: Tensor, x_offsets: Sequence[Tensor], total_L: int | None = None
) -> tuple[Tensor, Sequence[Tensor]]:
    """`fbgemm::dense_to_jagged`, which returns the very offsets that it was given."""
    try:
        return dense_to_jagged(dense, x_offsets, total_L)[0], x_offsets
    except RuntimeError as error:
        if total_L is None and x_offsets and x_offsets[-1].numel():
            total_L = int(x_offsets[-1].flatten()[-1])
        if total_L is not None and total_L < 0:
            message = f"dense_to_jagged: total_L, or else the last offset, is {total_L}"
            raise _NegativeTotalError(f"{message}, but must be >= 0") from error
        raise


OPERATORS["dense_to_jagged"].stand_in = _as_fbgemm


@operator("operators/pack-segments")
def pack_segments(t_in: Tensor, lengths: Tensor, max_length: int) -> Tensor:
    """Pads segments of these `lengths` with zeros, or cuts them, to `max_length`.

    >>> pack_segments(torch.tensor([1, 2, 3, 4]), torch.tensor([3, 1]), 2)
    tensor([[1, 2],
            [4, 0]])
    """
    return _padded(t_in, lengths.numel(), [max_length])


@gradient(pack_segments, "t_in")
def _pack_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    return pack_segments_backward(grad, call.lengths, call.t_in[0], call.max_length)


@operator("operators/pack-segments")
def pack_segments_backward(
    data: Tensor, lengths: Tensor, total_length: int, max_length: int
) -> Tensor:
    """The gradient of packing `total_length` rows. Those that were cut off get zero.

    >>> pack_segments_backward(torch.tensor([[10, 20], [30, 40]]), torch.tensor([3, 1]), 4, 2)
    tensor([10, 20,  0, 30])
    """
    return data.new_empty((total_length, *data.shape[2:]))


@gradient(pack_segments_backward, "data")
def _unpack_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    return pack_segments(grad, call.lengths, call.max_length)
