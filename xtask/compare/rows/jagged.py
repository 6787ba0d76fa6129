"""Ranges, padding, regrouping, deduplication and gradients."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from batches import Batch
from timing import Row, call

ROW_WIDTH = 8

MOST_ELEMENTS = 200_000_000
"""Larger dense arrays are left out."""


def _offsets(lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).to(lengths.dtype)


def _backward(family: str, label: str, name: str, inputs: list[Tensor], *args: Any) -> Row:
    """The backward pass alone, through autograd. `args` hold the `inputs` that it is taken for."""

    def prepare(space: Any) -> Callable[[], Any]:
        result = getattr(space, name)(*args)
        outputs = [result] if isinstance(result, Tensor) else result
        outputs = [t for t in outputs if isinstance(t, Tensor) and t.requires_grad]
        # Whole numbers sum exactly in any order.
        generator = torch.Generator().manual_seed(1)
        grads = [torch.randint(9, t.shape, generator=generator, dtype=t.dtype) for t in outputs]
        return partial(torch.autograd.grad, outputs, inputs, grads, retain_graph=True)

    for tensor in inputs:
        tensor.requires_grad_()
    ours = prepare(torch.ops.serrate)
    return Row(family, label, ours, prepare(torch.ops.fbgemm), ours.args[2])  # type: ignore[attr-defined]


def _ranges(batch: Batch) -> Iterator[Row]:
    starts, name = batch.offsets[:-1], batch.name
    yield call("range", f"{name} offsets", "offsets_range", starts, len(batch.ids))
    yield call("range", f"{name} lengths", "lengths_range", batch.lengths.flatten())


def _padding(batch: Batch) -> Iterator[Row]:
    lengths, offsets, name = batch.lengths.flatten(), batch.offsets, batch.name
    width = int(lengths.float().quantile(0.9)) + 1
    to_dense, from_dense = "jagged_to_padded_dense", "dense_to_jagged"
    yield call("pad", f"{name} ids", to_dense, batch.ids, [offsets], [width], 0.0)
    by_feature = torch.arange(0, len(offsets), batch.lengths.shape[1], dtype=offsets.dtype)
    nested = [by_feature, offsets], [batch.lengths.shape[1], width]
    yield call("pad", f"{name} two levels", to_dense, batch.ids, *nested, -1.0)
    if max(len(lengths) * width, len(batch.ids)) * ROW_WIDTH > MOST_ELEMENTS:
        return

    rows = torch.randn(len(batch.ids), ROW_WIDTH)
    yield call("pad", f"{name} rows", to_dense, rows, [offsets], [width], 0.0)
    yield call("pad", f"{name} pack", "pack_segments", rows, lengths, width)
    dense, kept = torch.randn(len(lengths), width, ROW_WIDTH), lengths.clamp(max=width)
    yield call("pad", f"{name} unpad", from_dense, dense, [_offsets(kept)])

    yield _backward("gradient", f"{name} pad", to_dense, [rows], rows, [offsets], [width])
    yield _backward("gradient", f"{name} unpad", from_dense, [dense], dense, [_offsets(kept)])
    # FBGEMM's gradient is wrong for a segment that is cut, so none is.
    packed = torch.randn(int(kept.sum()), ROW_WIDTH)
    yield _backward("gradient", f"{name} pack", "pack_segments", [packed], packed, kept, width)
    select = rows, lengths.long(), torch.randint(len(lengths), (len(lengths) // 2,))
    yield _backward("gradient", f"{name} select", "jagged_index_select", [rows], *select)


def _regrouping(batch: Batch) -> Iterator[Row]:
    """One pooled embedding of 16 to 128 floats for each feature and sample."""
    features, samples = batch.lengths.shape
    widths, order = 16 << torch.randint(4, (features,)), torch.randperm(features)
    if samples * int(widths.sum()) > MOST_ELEMENTS:
        return
    pooled = torch.randn(samples, int(widths.sum()))
    lists = _offsets(widths), order, _offsets(widths[order]), order.argsort()
    yield call("regroup", f"{batch.name} pooled", "permute_pooled_embs", pooled, *lists)

    # Two inputs become three outputs, and the last repeats a feature.
    parts = torch.arange(features).chunk(2)
    inputs = [torch.randn(samples, int(widths[part].sum())) for part in parts]
    keys, groups = ([[f"f{i}" for i in ids] for ids in split] for split in (parts, order.chunk(3)))
    groups[-1].append(groups[0][0])
    named = keys, [widths[part].tolist() for part in parts], groups
    plan = torch.ops.fbgemm.kt_regroup_arguments(inputs[0], *named)
    multi, with_gradient = "permute_multi_embedding", "permute_pooled_embs_auto_grad"
    yield call("regroup", f"{batch.name} multi", multi, inputs, *plan)
    yield _backward("gradient", f"{batch.name} pooled", with_gradient, [pooled], pooled, *lists)
    yield _backward("gradient", f"{batch.name} multi", multi, inputs, inputs, *plan)


def _deduplication(batch: Batch) -> Row:
    """FBGEMM has no CPU kernel. The peer gets ids already offset by their table's start."""
    first_rows, tables = _offsets(batch.rows), torch.arange(len(batch.rows) + 1)
    ids, offsets = batch.ids.long(), batch.offsets.long()
    keys = ids + first_rows[:-1].repeat_interleave(batch.lengths.sum(dim=1))
    return Row(
        "unique",
        batch.name,
        partial(torch.ops.serrate.jagged_unique_indices, first_rows, tables, offsets, ids),
        partial(torch.unique, keys, return_inverse=True),
        (offsets, ids),
        peer_name="torch.unique",
        agree=lambda ours, peer: len(ours[2]) == len(peer[0]) and torch.equal(ours[3], peer[1]),
    )


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in (batch for batch in batches if not batch.varies_ranks):
        yield from _ranges(batch)
        if not batch.huge:
            yield from _padding(batch)
            yield from _regrouping(batch)
            yield _deduplication(batch)
