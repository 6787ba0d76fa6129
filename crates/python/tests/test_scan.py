"""Cumulative and segmented sums."""

import random

import pytest
import torch

from support import assert_same, check_operator, i32, i64, offsets_of, ops, random_lengths

CUMSUMS = [f"asynchronous_{kind}_cumsum" for kind in ("complete", "inclusive", "exclusive")]


@pytest.mark.parametrize("name", CUMSUMS)
def test_cumsums_agree_with_fbgemm(fbgemm, name):
    rng = random.Random(1)
    for _ in range(300):
        shape = rng.choice([(0,), (1,), (rng.randint(2, 99),), (300_001,), (3, 17), (2, 0), (0, 2)])
        dtype = rng.choice([torch.int32, torch.int64, torch.float])
        values = torch.randint(-9, 20, shape).to(dtype)
        assert_same(getattr(ops, name)(values), getattr(fbgemm, name)(values))


def test_segment_sums_agree_with_fbgemm(fbgemm):
    rng = random.Random(2)
    for _ in range(300):
        csr = offsets_of(random_lengths(rng, rng.choice([0, 1, 9, 2000]))) + rng.choice([0, 2])
        batch_size = rng.choice([1, 1, 2, 33])
        dtype = rng.choice([torch.int32, torch.int64, torch.float])
        values = torch.randint(-9, 20, (int(csr[-1]) * batch_size + rng.choice([0, 5]),)).to(dtype)
        args = (batch_size, csr, values)
        assert_same(ops.segment_sum_csr(*args), fbgemm.segment_sum_csr(*args))


@pytest.mark.parametrize("name", CUMSUMS)
def test_cumsum_is_a_well_behaved_operator(name):
    check_operator(name, i32([1, 2, 0], [3, 4, 5]))


def test_segment_sum_is_a_well_behaved_operator():
    check_operator("segment_sum_csr", 2, i64(0, 1, 3), torch.rand(6))


def test_inclusive_cumsum_keeps_any_shape():
    assert ops.asynchronous_inclusive_cumsum(torch.tensor(4)).tolist() == 4
    assert ops.asynchronous_inclusive_cumsum(i32([[1], [2]])).tolist() == [[[1], [3]]]


def test_half_precision_is_summed_in_single():
    assert ops.segment_sum_csr(1, i32(0, 4096), torch.ones(4096, dtype=torch.half)).item() == 4096
