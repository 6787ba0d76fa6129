"""The index selects."""

import random

import torch

from support import assert_same, check_operator, i32, i64, lists, offsets_of, ops, random_lengths

LENGTHS = i32(2, 0, 1, 3, 0, 1)


def select(values):
    return ops.jagged_index_select(values, LENGTHS, i64(3, 0, 3))


def keyed(values, weights=None):
    return values, LENGTHS, offsets_of(LENGTHS).long(), i32(2, 0, 0), 3, weights


def test_select_agrees_with_fbgemm_and_so_does_its_gradient(fbgemm):
    rng = random.Random(1)
    for _ in range(300):
        lengths = random_lengths(rng, rng.choice([1, 6, 300, 5000]))
        picks = torch.randint(len(lengths), (rng.randint(1, 2 * len(lengths)),))
        picks = picks.to(rng.choice([torch.int32, torch.int64]))
        values = torch.rand(int(lengths.sum()), rng.choice([1, 3, 8, 40]), requires_grad=True)
        hint = rng.choice([None, int(lengths[picks].sum())])
        ours, theirs = (o.jagged_index_select(values, lengths, picks, hint) for o in (ops, fbgemm))
        assert_same(ours, theirs)
        grad = torch.randint_like(ours[0], 9)
        assert_same(*(torch.autograd.grad(out[0], values, grad) for out in (ours, theirs)))


def test_keyed_select_is_a_permute_of_bags(fbgemm):
    rng = random.Random(2)
    for _ in range(300):
        features, samples = rng.randint(1, 9), rng.choice([1, 5, 800])
        lengths = random_lengths(rng, features * samples)
        values = torch.randint(1000, (int(lengths.sum()),))
        weights = rng.choice([None, torch.rand(len(values))])
        picks = torch.randint(samples, (rng.randint(0, 2 * samples),))
        bags = (torch.arange(features)[:, None] * samples + picks).flatten().int()
        picked, ids, moved = fbgemm.permute_1D_sparse_data(bags, lengths, values, weights)
        args = (values, lengths, offsets_of(lengths), picks, samples, weights)
        expected = [ids, picked] if weights is None else [ids, picked, moved]
        assert_same(ops.keyed_jagged_index_select_dim1(*args), expected)


def test_are_well_behaved_operators():
    check_operator("jagged_index_select", torch.rand(7, 2, requires_grad=True), LENGTHS, i64(3, 0))
    check_operator("keyed_jagged_index_select_dim1", *keyed(torch.arange(7)))
    floats = (torch.rand(7, requires_grad=True) for _ in range(2))
    check_operator("keyed_jagged_index_select_dim1", *keyed(*floats))


def test_gradients():
    rows, values, weights = (
        torch.rand(shape, dtype=torch.double, requires_grad=True) for shape in ((7, 2), 7, 7)
    )
    assert torch.autograd.gradcheck(lambda x: select(x)[0], rows)
    assert torch.autograd.gradcheck(
        lambda *x: tuple(ops.keyed_jagged_index_select_dim1(*keyed(*x))[::2]), (values, weights)
    )


def test_only_empty_bags_are_chosen():
    chosen = ops.keyed_jagged_index_select_dim1(i64(4, 5), i32(0, 2), i32(0, 0, 2), i32(0, 0), 2)
    assert lists(chosen) == [[], [0, 0]]


def test_transposed_values():
    chosen = ops.jagged_index_select(i64([1, 3], [2, 4]).T, i64(1, 1), i64(1))
    assert lists(chosen) == [[[3, 4]], [1]]


def test_no_indices_and_no_columns():
    assert [t.shape for t in ops.jagged_index_select(torch.ones(7, 2), LENGTHS, i64())] == [
        (0, 2),
        (0,),
    ]
    assert select(torch.ones(7, 0))[0].shape == (8, 0)
    assert select(torch.ones(7, 1025))[0].shape == (8, 1025)
