"""Seeded batches of sparse features: the standard ones, and the sweep's unusual ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

# MLPerf's DLRM-DCNv2: ids per sample, and table rows, of its 26 features.
MULTI_HOT = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
TABLE_ROWS = [
    40_000_000, 39_060, 17_295, 7_424, 20_265, 3, 7_122, 1_543, 63, 40_000_000, 3_067_956,
    405_282, 10, 2_209, 11_938, 155, 4, 976, 14, 40_000_000, 40_000_000, 40_000_000, 590_152,
    12_973, 108, 36,
]  # fmt: skip


@dataclass(frozen=True)
class Batch:
    name: str
    lengths: Tensor  # [features, samples]
    ids: Tensor
    rows: Tensor  # table rows per feature
    ranks: int

    @property
    def offsets(self) -> Tensor:
        totals = self.lengths.flatten().cumsum(0)
        return torch.nn.functional.pad(totals, (1, 0)).to(self.lengths.dtype)

    @property
    def huge(self) -> bool:
        """Too large to give each id a row of floats, or to time in every variant."""
        return len(self.ids) > 20_000_000

    @property
    def varies_ranks(self) -> bool:
        """Differs from another batch only in its ranks, which matter only to bucketize."""
        return self.name.endswith(" buckets")


@dataclass(frozen=True)
class Recipe:
    """A batch that is not built until it is wanted."""

    name: str
    lengths: Callable[[Generator], NDArray[np.number]]
    ranks: int = 8
    rows: list[int] | int = 10_000_000
    id_type: torch.dtype = torch.int64
    length_type: torch.dtype = torch.int32

    def build(self) -> Batch:
        """Fills the bags with skewed ids: a few popular rows, spread over each table."""
        rng = np.random.default_rng(1)
        lengths = self.lengths(rng).astype(np.int64)
        rows = np.broadcast_to(self.rows, len(lengths)).copy()
        ids = [
            (size * rng.random(count) ** 3).astype(np.int64) * 2_654_435_761 % size
            for size, count in zip(rows, lengths.sum(axis=1), strict=True)
        ]
        return Batch(
            self.name,
            torch.from_numpy(lengths).to(self.length_type),
            torch.from_numpy(np.concatenate(ids)).to(self.id_type),
            torch.from_numpy(rows),
            self.ranks,
        )


def _poisson(mean: float, features: int, samples: int, rng: Generator) -> NDArray[np.number]:
    return rng.poisson(mean, (features, samples))


def _sparse(share: float, features: int, samples: int, rng: Generator) -> NDArray[np.number]:
    return rng.geometric(0.12, (features, samples)) * (rng.random((features, samples)) < share)


def _long(means: list[float], samples: int, rng: Generator) -> NDArray[np.number]:
    return rng.lognormal(np.array(means)[:, None], 1, (len(means), samples)).clip(0, 16_384)


def standard() -> Iterator[Recipe]:
    """Batches shaped like the ones that recommenders see."""
    yield Recipe("request", partial(_poisson, 3, 26, 32), rows=TABLE_ROWS)
    yield Recipe("one-hot", lambda _: np.ones((26, 16_384)), rows=TABLE_ROWS, id_type=torch.int32)
    yield Recipe("multi-hot", lambda _: np.outer(MULTI_HOT, np.ones(8192)), rows=TABLE_ROWS)
    tables = np.random.default_rng(2).integers(10_000, 100_000_000, 128).tolist()
    yield Recipe("wide", partial(_sparse, 0.6, 128, 1024), ranks=64, rows=tables)
    yield Recipe("history", partial(_long, [6] * 4, 1024), ranks=16, rows=100_000_000)
    yield Recipe("ratings", partial(_long, [4.6, 3.9, 0.5], 610), ranks=4, rows=200_000)


def sweep() -> Iterator[Recipe]:
    """Batches that no kernel was tuned for: one property at a time, pushed to each extreme."""
    usual = partial(_poisson, 12, 20, 1000)
    for ranks in (1, 2, 3, 33, 257, 4096):
        yield Recipe(f"{ranks} buckets", partial(_poisson, 50, 10, 300), ranks=ranks)
    for features in (1, 7, 300, 2000):
        yield Recipe(f"{features} features", partial(_poisson, 5, features, 60_000 // features))
    yield Recipe("mostly empty", partial(_sparse, 0.02, 50, 4000))
    yield Recipe("single-id bags", lambda _: np.ones((40, 5000)))
    yield Recipe("one giant bag", lambda _: np.pad([[1_000_000]], ((1, 2), (7, 24))))
    means = np.array([400] + [0.5] * 39)[:, None]
    yield Recipe("skewed features", lambda rng: rng.poisson(means, (40, 2000)))
    yield Recipe("100 ids", partial(_poisson, 10, 2, 5))
    for name, samples in [("10k", 50), ("1M", 5000), ("10M", 50_000), ("100M", 500_000)]:
        yield Recipe(f"{name} ids", partial(_poisson, 10, 20, samples))
    for lengths in (32, 64):
        for ids in (32, 64):
            yield Recipe(
                f"i{lengths} lengths i{ids} ids",
                usual,
                id_type=getattr(torch, f"int{ids}"),
                length_type=getattr(torch, f"int{lengths}"),
            )
