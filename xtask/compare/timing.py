"""Times one call of serrate beside its peer, after checking that they agree."""

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves


def tensors(tree: Any) -> list[Tensor]:
    leaves = [t for t in tree_leaves(tree) if isinstance(t, Tensor)]
    return [t.int_repr() if t.is_quantized else t for t in leaves]


def identical(left: Any, right: Any) -> bool:
    a, b = tensors(left), tensors(right)
    return len(a) == len(b) and all(
        x.dtype == y.dtype and torch.equal(x, y) for x, y in zip(a, b, strict=True)
    )


@dataclass(frozen=True)
class Row:
    """One line of the comparison."""

    family: str
    label: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    inputs: Any
    """The tensors that the call reads, which with its results size the plain copy."""
    peer_name: str = "FBGEMM"
    agree: Callable[[Any, Any], bool] = identical
    ours_within: Callable[[], AbstractContextManager[Any]] = nullcontext


def call(family: str, label: str, name: str, *args: Any, **kwargs: Any) -> Row:
    """The row for `torch.ops.serrate.<name>` beside FBGEMM's operator of that name."""
    ours, peer = (getattr(space, name) for space in (torch.ops.serrate, torch.ops.fbgemm))
    return Row(
        family,
        label,
        partial(ours, *args, **kwargs),
        partial(peer, *args, **kwargs),
        (args, kwargs),
    )


@dataclass(frozen=True)
class Timing:
    """Seconds per call."""

    family: str
    label: str
    peer_name: str
    peer: float
    ours: float
    copy: float

    @property
    def speedup(self) -> float:
        return self.peer / self.ours

    @property
    def copies(self) -> float:
        return self.ours / self.copy


def _lap(run: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


Contender = tuple[Callable[[], Any], Callable[[], AbstractContextManager[Any]]]


def _medians(contenders: list[Contender], rounds: int) -> list[float]:
    """Runs the contenders in turn, so that a noisy machine slows them alike."""
    laps: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for (run, within), times in zip(contenders, laps, strict=True):
            with within():
                # The first call warms the caches, and the memory: a virtual machine hands pages
                # that lie free for seconds back to its host, and they then fault slowly.
                estimate = min(times, default=_lap(run, 1))
                # Short laps, so that one call in which the heap grows spoils only its own.
                for _ in range(max(1, min(5, int(0.01 / estimate)))):
                    times.append(_lap(run, max(1, int(0.002 / estimate))))
    return [statistics.median(times) for times in laps]


def measure(row: Row, rounds: int) -> Timing:
    with row.ours_within():
        result = row.ours()
    if not row.agree(result, row.peer()):
        raise SystemExit(f"{row.family} {row.label}: the results differ")
    moved = sum(t.nbytes for t in tensors((row.inputs, result)))
    del result
    source = torch.ones(moved // 8 + 1, dtype=torch.int32)
    (copy,) = _medians([(partial(source.clone().copy_, source), nullcontext)], 3)
    del source
    peer, ours = _medians([(row.peer, nullcontext), (row.ours, row.ours_within)], rounds)
    return Timing(row.family, row.label, row.peer_name, peer, ours, copy)
