"""Quantized max pooling."""

from collections.abc import Iterable, Iterator

from batches import Batch
from timing import Row


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    yield from ()
