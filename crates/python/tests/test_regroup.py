"""Regrouping pooled embeddings."""

import random
import re

import pytest
import torch

import serrate.torch
from support import assert_same, check_operator, i32, i64, lists, offsets_of, ops

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
POOLED_LISTS = i64(0, 2, 3, 4), i64(2, 0, 1), i64(0, 1, 3, 4), i64(1, 2, 0)
# The first two columns are used twice, and the third not at all.
PERMUTES = i32([0, 0, 0, 0, 2, 2], [1, 0, 0, 2, 1, 0], [0, 1, 0, 0, 2, -3])
MULTI = PERMUTES, i32(3, 1), i32(3, 2), [3, 2]
NAMED = [["a", "b"], ["c"]], [[2, 1], [1]], [["a", "c"], ["a"]]


def matrices(samples, dtype=torch.float32):
    return [torch.rand(samples, width, dtype=dtype, requires_grad=True) for width in (3, 1)]


def assert_same_with_gradients(ours, theirs, inputs):
    """Small whole numbers add exactly, in any order and any precision."""
    assert_same(ours, theirs)
    grads = [torch.randint_like(out, 9) for out in ours]
    assert_same(*(torch.autograd.grad(outputs, inputs, grads) for outputs in (ours, theirs)))


def test_pooled_agrees_with_fbgemm(fbgemm):
    rng = random.Random(1)
    for _ in range(80):
        widths = torch.randint(1, rng.choice([3, 40, 400]), (rng.randint(1, 30),))
        order = torch.randperm(len(widths))
        plan = offsets_of(widths), order, offsets_of(widths[order]), order.argsort()
        shape = rng.choice([1, 7, 300]), int(widths.sum()), *rng.choice([(), (), (3,)])
        pooled = torch.rand(shape).to(rng.choice(FLOATS))
        assert_same(*(o.permute_pooled_embs(pooled, *plan) for o in (ops, fbgemm)))
        pooled.requires_grad_()
        results = ([o.permute_pooled_embs_auto_grad(pooled, *plan)] for o in (ops, fbgemm))
        assert_same_with_gradients(*results, pooled)


def test_multi_agrees_with_fbgemm(fbgemm):
    rng = random.Random(2)
    for _ in range(60):
        keys = [[f"{i}é{j}" for j in range(rng.randint(1, 9))] for i in range(rng.randint(1, 4))]
        widths = [[rng.choice([1, 4, 33, 300]) for _ in names] for names in keys]
        used = [key for names in keys for key in names]
        used += rng.choices(used, k=rng.choice([0, 1, 8]))
        rng.shuffle(used)
        count = rng.randint(1, min(4, len(used)))
        named = keys, widths, [used[i::count] for i in range(count)]
        samples, dtype = rng.choice([1, 7, 200]), rng.choice(FLOATS)
        inputs = [torch.rand(samples, sum(w)).to(dtype).requires_grad_() for w in widths]

        plan, theirs = (o.kt_regroup_arguments(inputs[0], *named) for o in (ops, fbgemm))
        assert_same(plan, theirs)
        for name, args in [("permute_multi_embedding", plan), ("regroup_keyed_tensor", named)]:
            results = (getattr(o, name)(inputs, *args) for o in (ops, fbgemm))
            assert_same_with_gradients(*results, inputs)


def test_are_well_behaved_operators():
    for name in ("permute_pooled_embs", "permute_pooled_embs_auto_grad"):
        check_operator(name, torch.rand(2, 4, requires_grad=True), *POOLED_LISTS)
    for name in ("permute_multi_embedding", "permute_multi_embedding_function"):
        check_operator(name, matrices(2), *MULTI)
    check_operator("regroup_keyed_tensor", matrices(2), *NAMED)


def test_gradients_of_repeated_and_unused_columns():
    for function in (
        lambda *x: tuple(out.square() for out in ops.permute_multi_embedding(x, *MULTI)),
        lambda *x: tuple(out.square() for out in ops.regroup_keyed_tensor(x, *NAMED)),
    ):
        assert torch.autograd.gradcheck(function, matrices(2, torch.double))
        assert torch.autograd.gradgradcheck(function, matrices(2, torch.double))


def test_no_samples_and_no_features():
    assert [t.shape for t in ops.permute_multi_embedding(matrices(0), *MULTI)] == [(0, 3), (0, 2)]
    for shape in [(0, 4), (3, 0), (0,)]:
        assert ops.permute_pooled_embs(torch.ones(shape), *POOLED_LISTS).shape == shape


def test_torchrec_sparse_calls_nothing_else(installed):
    """Its containers run with every call of FBGEMM served, whether or not autograd is on."""
    sparse = pytest.importorskip("torchrec.sparse.jagged_tensor")
    with open(sparse.__file__, encoding="utf-8") as source:
        called = set(re.findall(r"torch\.ops\.fbgemm\.(\w+)", source.read()))
    assert called
    assert called <= {name.removesuffix("_forward") for name in serrate.torch.install()}

    keys, widths, groups = NAMED
    inputs = [torch.tensor([[1.0, 2, 3]]), torch.tensor([[4.0]])]
    tensors = [sparse.KeyedTensor(*parts) for parts in zip(keys, widths, inputs, strict=True)]
    for regroup in (sparse.permute_multi_embedding, sparse.regroup_kts):
        for mode in (torch.enable_grad, torch.inference_mode):
            before = serrate.torch.call_counts()
            with mode():
                assert lists(regroup(tensors, groups)) == [[[1, 2, 4]], [[1, 2]]]
            assert serrate.torch.call_counts() != before


@pytest.mark.parametrize(
    ("index", "wrong", "message"),
    [
        (0, torch.ones(2, 5), "pooled_embs has shape"),
        (0, torch.ones(4), "pooled_embs has shape"),
        (1, i64(1, 2, 3, 4), r"offset_dim_list\[0\] is 1"),
        (1, i64(0, 3, 2, 4), r"offset_dim_list\[2\] is 2"),
        (1, i64(), "offset_dim_list has 0 entries"),
        (2, i64(0, 0, 1), r"permute_list\[1\] is 0"),
        (2, i64(2, 0, 3), r"permute_list\[2\] is 3"),
        (2, i64(1, 0), "permute_list has 2 entries"),
        (3, i64(0, 2, 3, 4), r"inv_offset_dim_list\[1\] is 2"),
        (4, i64(2, 0, 1), r"inv_permute_list\[2\] is 1"),
    ],
)
def test_mistakes_of_pooled(index, wrong, message):
    args = [torch.ones(2, 4), *POOLED_LISTS]
    args[index] = wrong
    with pytest.raises(RuntimeError, match=message):
        ops.permute_pooled_embs(*args)


@pytest.mark.parametrize(
    ("index", "wrong", "message"),
    [
        (0, [], "pooled_embs has 0 entries"),
        (0, [torch.ones(2, 3), torch.ones(1, 1)], r"pooled_embs\[1\] has shape"),
        (0, [torch.ones(2, 3), torch.ones(2, 1).half()], r"pooled_embs\[1\] has type"),
        (1, PERMUTES[:2], r"out_shapes\[1\] is 2"),
        (1, PERMUTES[[0, 0, 1, 2]], r"permutes\[1\]"),
        (1, PERMUTES[:, :5], "permutes has shape"),
        (1, -PERMUTES, r"permutes\[0\]\[4\] is -2"),
        (1, PERMUTES + i32(2, 0, 0, 0, 0, 0), r"permutes\[0\].*input 2"),
        (1, PERMUTES + i32(0, 0, 2**31 - 1, 0, 0, 0), r"permutes\[0\].*within"),
        (2, i32(4, 1), r"pooled_embs\[0\] has shape"),
        (4, [3, 3], r"out_lengths\[1\] is 3"),
        (4, [3], "out_lengths has 1 entry"),
    ],
)
def test_mistakes_of_multi(index, wrong, message):
    args = [[torch.ones(2, 3), torch.ones(2, 1)], *MULTI]
    args[index] = wrong
    with pytest.raises(RuntimeError, match=message):
        ops.permute_multi_embedding(*args)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ((*NAMED[:2], [["a"], ["z"]]), r"groups\[1\]\[0\] is z"),
        ((NAMED[0], [[2, 1]], NAMED[2]), "lengths has 1 entry"),
        ((NAMED[0], [[2], [1]], NAMED[2]), r"lengths\[0\] has 1 entry"),
        ((NAMED[0], [[4, -1], [1]], NAMED[2]), r"lengths\[0\]\[1\] is -1"),
    ],
)
def test_mistakes_of_names(named, message):
    with pytest.raises(RuntimeError, match=message):
        ops.regroup_keyed_tensor([torch.ones(2, 3), torch.ones(2, 1)], *named)
    with pytest.raises(RuntimeError, match=message):
        ops.kt_regroup_arguments(torch.ones(2, 3), *named)
