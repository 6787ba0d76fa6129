"""Threads, forks and memory."""

import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import serrate.torch
from support import assert_same, i32, i64, ops, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def route(seed):
    """A call large enough to be split between threads."""
    ids = torch.randint(10**6, (400_000,), generator=torch.Generator().manual_seed(seed))
    lengths = torch.full((100_000,), 4)
    return ops.block_bucketize_sparse_features(lengths, ids, False, True, i64(10**5), 10)


def test_results_do_not_depend_on_the_thread_count():
    before, expected = torch.get_num_threads(), route(0)
    try:
        for threads in (1, 2, 7):
            torch.set_num_threads(threads)
            assert_same(route(0), expected)
    finally:
        torch.set_num_threads(before)


@linux_only
def test_runs_on_torchs_threads_and_no_others():
    process = run_python(
        """
        import os, torch, serrate.torch
        count = lambda: len(os.listdir("/proc/self/task"))
        torch.set_num_threads(1)
        ids, lengths = torch.arange(4_000_000), torch.full((1_000_000,), 4)
        before = count()
        run = lambda: torch.ops.serrate.bucketize_sparse_features(lengths, ids, False, 4)
        run()
        print(count() - before)
        torch.set_num_threads(3)
        before = count()
        run()
        print(count() - before)
        """
    )
    assert process.stdout.split() == ["0", "2"], process.stderr


def test_from_several_python_threads():
    expected = [route(seed) for seed in range(4)]
    before = serrate.torch.call_counts()["block_bucketize_sparse_features"]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(route, list(range(4)) * 5)), expected * 5)
    assert serrate.torch.call_counts()["block_bucketize_sparse_features"] == before + 20


def test_in_forked_data_loader_workers():
    expected = [route(seed)[1] for seed in range(4)]
    loader = torch.utils.data.DataLoader(
        range(4),
        batch_size=None,
        collate_fn=lambda seed: route(seed)[1],
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_same(list(loader), expected)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@linux_only
def test_a_million_calls_leak_nothing():
    lengths, ids, blocks, bounds = i32(2), i64(7, 0, 1, 0)[::2], i64(5), [i64(0, 4, 9)]
    weights, picks, offsets = torch.ones(2), i32(0), i32(0, 2)
    tracked = torch.ones(2, requires_grad=True)

    def calls(rounds):
        """Between them: optionals, lists, copies, list results, failures and autograd."""
        for round_ in range(rounds):
            ops.block_bucketize_sparse_features(
                lengths, ids, True, True, blocks, 2, weights, None, -1, bounds
            )
            ops.keyed_jagged_index_select_dim1(weights, lengths, offsets, picks, 1, weights, 2)
            ops.permute_1D_sparse_data(picks, lengths, weights, weights, 2)
            ops.asynchronous_complete_cumsum(lengths)
            if round_ % 10 == 0:
                ops.permute_1D_sparse_data(picks, lengths, tracked)
                with contextlib.suppress(RuntimeError):
                    ops.permute_1D_sparse_data(picks, None, weights, weights, 2)

    calls(1000)
    before = resident_bytes()
    calls(250_000)
    # The smallest leak, 32 bytes in one of the rarer calls, would be 800 kB.
    assert resident_bytes() - before < 500_000
    assert [t._use_count() for t in (ids, weights, tracked, bounds[0])] == [1] * 4
