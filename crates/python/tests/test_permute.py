"""The permutes."""

import random

import pytest
import torch

from support import assert_same, check_operator, i32, i64, lists, offsets_of, ops, random_lengths

LENGTHS, VALUES = i32([2, 0], [1, 3], [0, 1]), torch.arange(7)


def random_picks(rng, count):
    """A permutation, or picks with repeats and omissions."""
    if rng.random() < 0.5:
        return torch.randperm(count, dtype=torch.int32)
    return torch.randint(count, (rng.randint(0, 2 * count),), dtype=torch.int32)


def test_permutes_agree_with_fbgemm(fbgemm):
    rng = random.Random(1)
    for _ in range(600):
        features, samples = rng.randint(1, 30), rng.choice([1, 2, 9, 64, 700])
        lengths = random_lengths(rng, features, samples)
        count = int(lengths.sum()) + rng.choice([0, 0, 3])
        dtype = rng.choice([torch.int32, torch.int64, torch.half, torch.bfloat16, torch.float])
        values = torch.randint(1000, (count,)).to(dtype)
        weights = rng.choice([None, torch.rand(count), torch.rand(count, dtype=torch.double)])
        picks = random_picks(rng, features)
        hint = rng.choice([None, int(lengths[picks].sum())])
        flat = lengths.flatten()
        for name, args in [
            ("permute_2D_sparse_data", (picks, lengths, values, weights, hint)),
            ("permute_sparse_data", (picks, lengths, values, weights, hint)),
            ("permute_2D_sparse_data_input1D", (picks, flat, values, samples, weights, hint)),
            ("permute_1D_sparse_data", (random_picks(rng, len(flat)), flat, values, weights)),
            ("permute_sparse_features", (picks, lengths, values.to(lengths), torch.rand(count))),
        ]:
            assert_same(getattr(ops, name)(*args), getattr(fbgemm, name)(*args))


def test_expand_and_invert_agree_with_fbgemm(fbgemm):
    rng = random.Random(2)
    for _ in range(300):
        lengths = random_lengths(rng, rng.choice([1, 5, 300, 40_000]))
        order = torch.randperm(len(lengths), dtype=lengths.dtype)
        assert_same(ops.invert_permute(order), fbgemm.invert_permute(order))
        args = (order, offsets_of(lengths), offsets_of(lengths[order]), int(lengths.sum()))
        assert_same(ops.expand_into_jagged_permute(*args), fbgemm.expand_into_jagged_permute(*args))


def gathers(values, weights):
    """A call of each permute, with a repeat and an omission."""
    picks, flat = i32(1, 0, 1), LENGTHS.flatten()
    return {
        "permute_2D_sparse_data": (picks, LENGTHS, values, weights, 10),
        "permute_sparse_data": (picks, LENGTHS, values, weights),
        "permute_sparse_features": (picks, LENGTHS, values, weights),
        "permute_2D_sparse_data_input1D": (picks, flat, values, 2, weights),
        "permute_1D_sparse_data": (i64(3, 0, 3), flat, values, weights),
    }


GATHERS = list(gathers(None, None))


@pytest.mark.parametrize("name", GATHERS)
def test_is_a_well_behaved_operator(name):
    check_operator(name, *gathers(VALUES, torch.rand(7, 2, requires_grad=True))[name])


def test_expand_and_invert_are_well_behaved_operators():
    check_operator("invert_permute", i32(2, 0, 1))
    check_operator("expand_into_jagged_permute", i64(1, 0), i64(0, 2, 5), i64(0, 3, 5), 5)


@pytest.mark.parametrize("name", GATHERS)
def test_gradients(name):
    # The eighth row is past the last bag.
    inputs = [torch.rand(shape, dtype=torch.double, requires_grad=True) for shape in (8, (8, 2))]
    operator = getattr(ops, name)
    assert torch.autograd.gradcheck(lambda *x: operator(*gathers(*x)[name])[1:], inputs)


def test_strided_permute():
    permuted = ops.permute_2D_sparse_data(i32(1, 1, 0, 0)[::2], i32([2], [1]), i64(5, 6, 7))
    assert lists(permuted) == ([[1], [2]], [7, 5, 6], None)


def test_empty_permute_picks_nothing():
    assert lists(ops.permute_1D_sparse_data(i32(), i32(1, 2), i64(5, 6, 7))) == ([], [], None)
    lengths, values, _ = ops.permute_2D_sparse_data(i32(), i32([1], [2]), i64(5, 6, 7))
    assert (lengths.shape, values.shape) == ((0, 1), (0,))
    assert ops.invert_permute(i32()).tolist() == []
    assert ops.expand_into_jagged_permute(i32(), i32(0), i32(0), 0).tolist() == []


def test_no_samples():
    assert ops.permute_2D_sparse_data(i32(1), i32([], []), i64())[0].shape == (1, 0)
    assert lists(ops.permute_2D_sparse_data_input1D(i32(1, 0), i32(), i64(), 0)) == ([], [], None)


def test_weights_keep_their_width():
    args = (i32(1, 0), i32(1, 1), i64(5, 6))
    assert ops.permute_1D_sparse_data(*args, i64([1, 2], [3, 4]))[2].tolist() == [[3, 4], [1, 2]]
    assert ops.permute_1D_sparse_data(*args, torch.ones(2, 0))[2].shape == (2, 0)
    assert ops.permute_1D_sparse_data(*args, torch.ones(2, 3, 4))[2].shape == (2, 3, 4)


def test_int64_permute():
    permuted = ops.permute_1D_sparse_data(i64(1, 0), i32(1, 2), i64(5, 6, 7))
    assert lists(permuted) == ([2, 1], [6, 7, 5], None)


def test_absent_weights_stay_absent():
    once = ops.permute_2D_sparse_data(i32(1, 0), i32([1], [1]), i64(5, 6))
    assert lists(ops.permute_2D_sparse_data(i32(1, 0), *once)) == ([[1], [1]], [5, 6], None)


@pytest.mark.parametrize(
    "dtype",
    [torch.bool, torch.uint8, torch.int16, torch.uint32, torch.float8_e5m2, torch.complex128],
)
def test_values_of_any_type(dtype):
    values = torch.tensor([1, 0, 0]).to(dtype)
    permuted = ops.permute_1D_sparse_data(i32(1, 0), i32(1, 2), values)[1]
    assert (permuted.dtype, permuted.tolist()) == (dtype, [0, 0, 1])


def test_lazily_negated_and_conjugated_values():
    values = torch.tensor([1 + 2j, 3 + 4j]).conj()
    assert ops.permute_1D_sparse_data(i32(1), i32(1, 1), values)[1].tolist() == [3 - 4j]
    assert ops.permute_1D_sparse_data(i32(1), i32(1, 1), values.imag)[1].tolist() == [-4]
