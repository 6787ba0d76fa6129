"""Regrouping pooled embeddings."""

from collections.abc import Sequence
from types import SimpleNamespace

import torch
from torch import Tensor

from ._operator import gradient, operator

__all__ = [
    "kt_regroup_arguments",
    "permute_multi_embedding",
    "permute_multi_embedding_function",
    "permute_pooled_embs",
    "permute_pooled_embs_auto_grad",
    "regroup_keyed_tensor",
]

Names = Sequence[Sequence[str]]
Widths = Sequence[Sequence[int]]


@operator("operators/regroup")
def permute_pooled_embs(
    pooled_embs: Tensor,
    offset_dim_list: Tensor,
    permute_list: Tensor,
    inv_offset_dim_list: Tensor,
    inv_permute_list: Tensor,
) -> Tensor:
    """Reorders the features of each row: output feature `i` is input feature `permute_list[i]`.

    The offsets say where features start, in the input and in the output.

    >>> lists = [torch.tensor(x) for x in ([0, 2, 3], [1, 0], [0, 1, 3], [1, 0])]
    >>> permute_pooled_embs(torch.tensor([[1, 2, 3]]), *lists)
    tensor([[3, 1, 2]])
    """
    return pooled_embs.new_empty(pooled_embs.shape)


@operator("operators/regroup")
def permute_pooled_embs_auto_grad(
    pooled_embs: Tensor,
    offset_dim_list: Tensor,
    permute_list: Tensor,
    inv_offset_dim_list: Tensor,
    inv_permute_list: Tensor,
) -> Tensor:
    """`permute_pooled_embs`, under the name that has a gradient in FBGEMM too.

    >>> lists = [torch.tensor(x) for x in ([0, 2, 3], [1, 0], [0, 1, 3], [1, 0])]
    >>> permute_pooled_embs_auto_grad(torch.tensor([[1, 2, 3]]), *lists)
    tensor([[3, 1, 2]])
    """
    return pooled_embs.new_empty(pooled_embs.shape)


@gradient(permute_pooled_embs, "pooled_embs")
@gradient(permute_pooled_embs_auto_grad, "pooled_embs")
def _pooled_gradient(call: SimpleNamespace, grad: Tensor) -> Tensor:
    inverse = call.inv_offset_dim_list, call.inv_permute_list
    return permute_pooled_embs(grad, *inverse, call.offset_dim_list, call.permute_list)


def _regrouped(inputs: Sequence[Tensor], widths: Sequence[int]) -> list[Tensor]:
    return [inputs[0].new_empty((inputs[0].shape[0], width)) for width in widths]


@operator("operators/regroup")
def permute_multi_embedding(
    pooled_embs: Sequence[Tensor],
    permutes: Tensor,
    in_shapes: Tensor,
    out_shapes: Tensor,
    out_lengths: Sequence[int],
) -> list[Tensor]:
    """Copies blocks of columns from several matrices to several others.

    A row of `permutes` is input, output, input column, output column, width, and an unused link.

    >>> inputs = [torch.tensor([[1, 2]]), torch.tensor([[3]])]
    >>> permutes = torch.tensor([[1, 0, 0, 0, 1, 0], [0, 0, 0, 1, 2, 0]])
    >>> permute_multi_embedding(inputs, permutes, torch.tensor([2, 1]), torch.tensor([3]), [3])
    [tensor([[3, 1, 2]])]
    """
    return _regrouped(pooled_embs, out_lengths)


@operator("operators/regroup")
def permute_multi_embedding_function(
    pooled_embs: Sequence[Tensor],
    permutes: Tensor,
    in_shapes: Tensor,
    out_shapes: Tensor,
    out_lengths: Sequence[int],
    reverse: bool = False,
) -> list[Tensor]:
    """`permute_multi_embedding`, or with `reverse` its gradient, in which repeats add up.

    >>> twice = torch.tensor([[0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, -2]])
    >>> grad, shapes = torch.tensor([[1.0, 2.0]]), (torch.tensor([2]), torch.tensor([1]))
    >>> permute_multi_embedding_function([grad], twice, *shapes, [1], reverse=True)
    [tensor([[3.]])]
    """
    return _regrouped(pooled_embs, out_lengths)


@gradient(permute_multi_embedding, "pooled_embs")
@gradient(permute_multi_embedding_function, "pooled_embs")
def _multi_gradient(call: SimpleNamespace, *grads: Tensor) -> list[Tensor]:
    widths, reverse = [shape[1] for shape in call.pooled_embs], getattr(call, "reverse", False)
    return permute_multi_embedding_function(
        grads, call.permutes, call.out_shapes, call.in_shapes, widths, not reverse
    )


def _group_widths(keys: Names, lengths: Widths, groups: Names) -> list[int]:
    widths: dict[str, int] = {}
    for names, sizes in zip(keys, lengths, strict=True):
        widths = dict(reversed(list(zip(names, sizes, strict=True)))) | widths
    return [sum(widths[key] for key in group) for group in groups]


@operator("operators/regroup")
def kt_regroup_arguments(
    embs: Tensor, keys: Names, lengths: Widths, groups: Names
) -> tuple[Tensor, Tensor, Tensor, list[int]]:
    """The last four arguments of `permute_multi_embedding`, on the device of `embs`.

    Input `i` has the features `keys[i]`, of widths `lengths[i]`; output `j` has `groups[j]`.

    >>> kt_regroup_arguments(torch.ones(1), [["a", "b"]], [[2, 1]], [["b"]])[0].tolist()
    [[0, 0, 2, 0, 1, 0]]
    """
    permutes, inputs, outputs = (
        embs.new_empty(shape, dtype=torch.int32)
        for shape in ((sum(map(len, groups)), 6), (len(keys),), (len(groups),))
    )
    return permutes, inputs, outputs, _group_widths(keys, lengths, groups)


@operator("operators/regroup")
def regroup_keyed_tensor(
    pooled_embs: Sequence[Tensor], keys: Names, lengths: Widths, groups: Names
) -> list[Tensor]:
    """Makes a matrix of the features of each of `groups`. Input `i` has `keys[i]` of `lengths[i]`.

    >>> regroup_keyed_tensor([torch.tensor([[1, 2, 3]])], [["a", "b"]], [[2, 1]], [["b", "a"]])
    [tensor([[3, 1, 2]])]
    """
    return _regrouped(pooled_embs, _group_widths(keys, lengths, groups))


@gradient(regroup_keyed_tensor, "pooled_embs")
def _keyed_gradient(call: SimpleNamespace, *grads: Tensor) -> list[Tensor]:
    named = call.keys, call.lengths, call.groups
    permutes, inputs, outputs, _ = kt_regroup_arguments(grads[0].detach(), *named)
    widths = [shape[1] for shape in call.pooled_embs]
    return permute_multi_embedding_function(grads, permutes, outputs, inputs, widths, True)
