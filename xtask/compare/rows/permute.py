"""Permuting features and bags."""

from collections.abc import Iterable, Iterator

import torch

from batches import Batch
from timing import Row, call


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in (batch for batch in batches if not batch.varies_ranks):
        lengths, ids, name = batch.lengths, batch.ids, batch.name
        features = torch.randperm(len(lengths), dtype=torch.int32)
        bags = torch.randperm(lengths.numel(), dtype=torch.int32)
        yield call("permute", f"{name} 2D", "permute_2D_sparse_data", features, lengths, ids)
        weighted = (features, lengths, ids, torch.rand(len(ids)), len(ids))
        yield call("permute", f"{name} 2D weighted", "permute_2D_sparse_data", *weighted)
        yield call("permute", f"{name} 1D", "permute_1D_sparse_data", bags, lengths.flatten(), ids)
        if sweep:
            yield call("permute", f"{name} invert", "invert_permute", bags)
            after = torch.nn.functional.pad(lengths.flatten()[bags].cumsum(0), (1, 0)).int()
            args = (bags, batch.offsets.int(), after, len(ids))
            yield call("permute", f"{name} expand", "expand_into_jagged_permute", *args)
