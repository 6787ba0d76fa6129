"""Cumulative and segmented sums."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import torch

from batches import Batch
from timing import Row, call


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in (batch for batch in batches if not batch.varies_ranks):
        lengths, name = batch.lengths.flatten(), batch.name
        features = torch.arange(0, len(lengths) + 1, batch.lengths.shape[1], dtype=torch.int32)
        yield call("scan", f"{name} cumsum", "asynchronous_complete_cumsum", lengths)
        yield call("scan", f"{name} segment_sum", "segment_sum_csr", 1, features, lengths)
        if sweep:
            yield call("scan", f"{name} exclusive", "asynchronous_exclusive_cumsum", lengths)
            weights = torch.rand(len(batch.ids))
            row = call("scan", f"{name} bag sums", "segment_sum_csr", 1, batch.offsets, weights)
            # The two add floats in different orders.
            yield replace(row, agree=partial(torch.allclose, rtol=1e-3))
