"""TorchRec's own functions, before and after `install()`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torchrec import KeyedJaggedTensor
from torchrec.distributed.embedding_sharding import bucketize_kjt_before_all2all

import serrate.torch
from batches import Batch
from rows.bucketize import block_sizes
from timing import Row


@contextmanager
def _installed() -> Iterator[None]:
    serrate.torch.install()
    try:
        yield
    finally:
        serrate.torch.uninstall()


def _row(family: str, batch: Batch, function: Callable[[Any], Any]) -> Row:
    keys, lengths = [f"f{n}" for n in range(len(batch.lengths))], batch.lengths.flatten()

    def run() -> tuple[Tensor, Tensor]:
        # A new container each time, as in training: it caches its totals after one use.
        result = function(KeyedJaggedTensor(keys, batch.ids, lengths=lengths))
        return result.lengths(), result.values()

    return Row(family, batch.name, run, run, (lengths, batch.ids), ours_within=_installed)


def _route(ranks: int, blocks: Tensor, features: Any) -> Any:
    return bucketize_kjt_before_all2all(features, ranks, blocks)[0]


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for batch in () if sweep else batches:
        yield _row("TorchRec bucketize", batch, partial(_route, batch.ranks, block_sizes(batch)))
        order = torch.randperm(len(batch.lengths)).tolist()
        yield _row("TorchRec permute", batch, partial(KeyedJaggedTensor.permute, indices=order))
