"""Selecting bags and samples."""

from collections.abc import Iterable, Iterator
from functools import partial

import torch

from batches import Batch
from timing import Row, call, identical


def _keyed(batch: Batch) -> Row:
    """FBGEMM has no CPU kernel for this. Its 1D permute, which TorchRec uses there, stands in."""
    features, samples = batch.lengths.shape
    lengths, picks = batch.lengths.flatten(), torch.randint(samples, (samples // 2 + 1,))
    bags = (torch.arange(features)[:, None] * samples + picks).flatten().int()
    args = (batch.ids, lengths, batch.offsets, picks, samples)
    return Row(
        "select",
        f"{batch.name} samples",
        partial(torch.ops.serrate.keyed_jagged_index_select_dim1, *args),
        partial(torch.ops.fbgemm.permute_1D_sparse_data, bags, lengths, batch.ids),
        args,
        agree=lambda ours, peer: identical(ours, [peer[1], peer[0]]),
    )


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in (batch for batch in batches if not batch.varies_ranks):
        yield _keyed(batch)
        if not batch.huge:
            lengths, values = batch.lengths.flatten().long(), torch.randn(len(batch.ids), 8)
            picks = torch.randint(len(lengths), (len(lengths) // 2,))
            yield call(
                "select", f"{batch.name} bags", "jagged_index_select", values, lengths, picks
            )
