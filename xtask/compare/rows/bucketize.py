"""Block bucketize, in the five ways that TorchRec calls it."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from batches import Batch
from timing import Row, call


def block_sizes(batch: Batch) -> Tensor:
    return (-(-batch.rows // batch.ranks)).to(batch.ids.dtype)


def _boundaries(batch: Batch) -> list[Tensor]:
    def cuts(rows: int) -> list[int]:
        return [0, *sorted(torch.randint(rows, (batch.ranks - 1,)).tolist()), rows]

    return [torch.tensor(cuts(rows), dtype=batch.ids.dtype) for rows in batch.rows.tolist()]


def _block(
    batch: Batch, variant: str, ids: Tensor, positions: bool, sequence: bool, **options: Any
) -> Row:
    args = (batch.lengths.flatten(), ids, positions, sequence, block_sizes(batch), batch.ranks)
    label = f"{batch.name} {variant}"
    return call("bucketize", label, "block_bucketize_sparse_features", *args, **options)


def _relatives(batch: Batch) -> Iterator[Row]:
    lengths, ids, name = batch.lengths.flatten(), batch.ids, batch.name
    args = (lengths, ids, False, True, block_sizes(batch), batch.ranks)
    routed = torch.ops.fbgemm.block_bucketize_sparse_features_inference(
        *args, return_bucket_mapping=True
    )
    operator = "populate_bucketized_permute"
    yield call("bucketize", f"{name} populate", operator, lengths, routed[0], routed[5])
    operator, weights = "block_bucketize_sparse_features_2d_weights", torch.rand(len(ids), 3).half()
    yield call("bucketize", f"{name} 2D weights", operator, *args, weights, 3)
    cyclic = (lengths.to(ids.dtype), ids, False, batch.ranks)
    yield call("bucketize", f"{name} cyclic", "bucketize_sparse_features", *cyclic)


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in batches:
        ids, limits = batch.ids, torch.iinfo(batch.ids.dtype)
        yield _block(batch, "uniform", ids, False, False)
        if batch.huge:
            continue
        yield _block(batch, "boundaries", ids, False, False, block_bucketize_pos=_boundaries(batch))
        yield _block(batch, "weighted", ids, True, False, weights=torch.rand(len(ids)))
        yield _block(batch, "sequence", ids, False, True)
        yield _block(batch, "hashed", torch.randint_like(ids, limits.min, limits.max), False, False)
        if sweep:
            yield from _relatives(batch)
