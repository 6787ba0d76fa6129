"""Padding and unpadding."""

import math
import random

import pytest
import torch

import serrate.torch
from support import assert_same, check_operator, i32, i64, lists, offsets_of, ops, random_lengths

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
DTYPES = [*FLOATS, torch.int32, torch.int64]
OFFSETS, NESTED = i32(0, 3, 3, 4), [i64(0, 2, 3), i64(0, 3, 3, 4)]


def random_levels(rng):
    """Offsets of one to five levels, a maximum length for each, and the number of values."""
    depth, dtype = rng.choice([1, 1, 1, 2, 3, 4, 5]), rng.choice([torch.int32, torch.int64])
    count, levels = rng.choice([1, 6, 300, 4000] if depth == 1 else [1, 7]), []
    for _ in range(depth):
        lengths = random_lengths(rng, count) if depth == 1 else torch.randint(5, (count,))
        levels.append(offsets_of(lengths).to(dtype))
        count = int(lengths.sum())
    return levels, [rng.choice([1, 3, 9, 80] if depth == 1 else [1, 2, 4]) for _ in levels], count


def numbers(dtype, *shape):
    return torch.randint(1, 99, shape).to(dtype).requires_grad_(dtype in FLOATS)


def assert_same_with_gradients(ours, theirs, source):
    assert_same(ours, theirs)
    if source.requires_grad:
        grad = torch.rand_like(ours)
        assert_same(*(torch.autograd.grad(out, source, grad) for out in (ours, theirs)))


def test_padding_agrees_with_fbgemm(fbgemm):
    rng = random.Random(1)
    for _ in range(200):
        levels, max_lengths, count = random_levels(rng)
        values = numbers(rng.choice(DTYPES), count, *rng.choice([(), (1,), (3,), (8,), (33,)]))
        args = values, levels, max_lengths, rng.choice([0.0, -1.7, 0.1, 300.0])
        assert_same_with_gradients(
            *(o.jagged_to_padded_dense(*args) for o in (ops, fbgemm)), values
        )
        if len(levels) == 1:
            name = f"jagged_{values.dim()}d_to_dense"
            args = values, levels[0], max_lengths[0], *([-3] if values.dim() == 1 else [])
            assert_same_with_gradients(*(getattr(o, name)(*args) for o in (ops, fbgemm)), values)


def test_unpadding_agrees_with_fbgemm(fbgemm):
    rng = random.Random(2)
    for _ in range(200):
        levels, max_lengths, count = random_levels(rng)
        shape = len(levels[0]) - 1, *max_lengths, rng.choice([1, 3, 8])
        dense, total = numbers(rng.choice(DTYPES), *shape), rng.choice([None, count, count + 2])
        ours, theirs = (o.dense_to_jagged(dense, levels, total) for o in (ops, fbgemm))
        assert_same(ours[1], theirs[1])
        assert_same_with_gradients(ours[0], theirs[0], dense)


def test_packing_agrees_with_fbgemm(fbgemm):
    rng = random.Random(3)
    for _ in range(300):
        lengths, max_length = random_lengths(rng, rng.choice([1, 6, 900])), rng.choice([1, 9, 80])
        row = rng.choice([(), (5,), (2, 3)])
        values = numbers(rng.choice(DTYPES[:4]), int(lengths.sum()), *row)
        ours, theirs = (o.pack_segments(values, lengths, max_length) for o in (ops, fbgemm))
        # FBGEMM's gradient is wrong once a segment has been cut.
        is_cut = lengths.max() > max_length
        assert_same_with_gradients(ours, theirs, values.detach() if is_cut else values)


def calls(dtype):
    """A valid call of each operator, which cuts one bag and pads another."""
    vector, rows, dense, nested = (
        torch.rand(shape, dtype=dtype, requires_grad=True)
        for shape in (4, (4, 2), (3, 2, 2), (2, 2, 2, 3))
    )
    return [
        ("jagged_to_padded_dense", (vector, [OFFSETS], [2], 0.5)),
        ("jagged_to_padded_dense", (rows, NESTED, [2, 2])),
        ("jagged_1d_to_dense", (vector, OFFSETS, 2, -1)),
        ("jagged_2d_to_dense", (rows, OFFSETS, 2)),
        ("pack_segments", (rows, i32(3, 0, 1), 2)),
        ("dense_to_jagged", (dense, [OFFSETS])),
        ("dense_to_jagged", (nested, NESTED, 5)),
        ("jagged_to_padded_dense_backward", (dense, [OFFSETS], 5)),
        ("pack_segments_backward", (dense, i32(3, 0, 1), 4, 2)),
    ]


@pytest.mark.parametrize(("name", "args"), calls(torch.float32))
def test_are_well_behaved_operators(name, args):
    check_operator(name, *args)


@pytest.mark.parametrize(("name", "args"), calls(torch.float64))
def test_first_and_second_gradients(name, args):
    def function(data):
        result = getattr(ops, name)(data, *args[1:])
        return (result[0] if name == "dense_to_jagged" else result).square()

    assert torch.autograd.gradcheck(function, args[0])
    assert torch.autograd.gradgradcheck(function, args[0])


@pytest.mark.parametrize(("name", "args"), calls(torch.float32)[:7])
def test_gradients_survive_install(installed, name, args):
    results = [getattr(space, name)(*args) for space in (installed, ops)]
    assert_same_with_gradients(
        *(r[0] if name == "dense_to_jagged" else r for r in results), args[0]
    )


def test_installed_padding_is_served_in_both_directions(installed):
    values, before = torch.ones(4, requires_grad=True), serrate.torch.call_counts()
    installed.jagged_to_padded_dense(values, [OFFSETS], [2]).sum().backward()
    assert lists(values.grad) == [1, 1, 0, 1]
    with torch.inference_mode():
        installed.jagged_to_padded_dense(values, [OFFSETS], [2])
    for name, count in (("forward", 2), ("backward", 1)):
        name = f"jagged_to_padded_dense_{name}"
        assert serrate.torch.call_counts()[name] == before[name] + count


def test_installed_unpadding_keeps_fbgemms_exception_and_offsets(installed):
    before = serrate.torch.call_counts()["dense_to_jagged"]
    assert installed.dense_to_jagged(DENSE, [OFFSETS])[1][0] is OFFSETS
    assert serrate.torch.call_counts()["dense_to_jagged"] == before + 1
    for args in [([OFFSETS], -1), ([-OFFSETS],)]:
        with pytest.raises(ValueError, match="must be >= 0"):
            installed.dense_to_jagged(DENSE, *args)
    with pytest.raises(RuntimeError, match=r"offsets\[3\] is 4"):
        installed.dense_to_jagged(DENSE, [OFFSETS], 3)


def test_no_values_no_bags_and_no_columns():
    assert lists(ops.jagged_to_padded_dense(i64(), [i32(0, 0, 0)], [2], 7)) == [[7, 7], [7, 7]]
    assert lists(ops.jagged_1d_to_dense(i64(), i32(0, 0), 2, 7)) == [[7, 7]]
    assert lists(ops.pack_segments(i64(), i32(0, 0), 1)) == [[0], [0]]
    assert ops.jagged_2d_to_dense(torch.ones(0, 3), i32(0), 2).shape == (0, 2, 3)
    assert ops.jagged_2d_to_dense(torch.ones(4, 0), OFFSETS, 2).shape == (3, 2, 0)
    assert ops.pack_segments(torch.ones(0, 3), i32(), 2).shape == (0, 2, 3)
    assert ops.dense_to_jagged(torch.ones(0, 2, 3), [i32(0)])[0].shape == (0, 3)
    assert ops.dense_to_jagged(torch.ones(3, 2, 0), [OFFSETS])[0].shape == (4, 0)
    assert lists(ops.dense_to_jagged(torch.ones(1, 0, 1), [i32(0, 2)])[0]) == [[0], [0]]


def test_the_gradient_after_a_cut():
    values = torch.ones(4, requires_grad=True)
    ops.pack_segments(values, i32(3, 9, 1)[::2], 2).backward(torch.tensor([[10.0, 20], [30, 40]]))
    assert lists(values.grad) == [10, 20, 0, 30]


def test_the_padding_passes_through_f64():
    assert lists(ops.jagged_1d_to_dense(i64(), i32(0, 0), 1, 2**53 + 1)) == [[2**53]]
    assert lists(ops.jagged_to_padded_dense(i32(), [i32(0, 0)], [1], -1.7)) == [[-1]]
    assert ops.jagged_to_padded_dense(torch.ones(0), [i32(0, 0)], [1], -math.inf) == -math.inf


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float64, torch.complex128])
def test_any_type_can_be_padded_with_zeros(dtype):
    padded = ops.jagged_to_padded_dense(torch.ones(4, dtype=dtype), [OFFSETS], [2])
    assert_same(padded, i64([1, 1], [0, 0], [1, 0]).to(dtype))


ROWS, DENSE, BIG = torch.ones(4, 2), torch.ones(3, 2, 2), 2**31 - 1

BY_OFFSETS = {
    "jagged_to_padded_dense": lambda offsets: (ROWS, [offsets], [2]),
    "jagged_1d_to_dense": lambda offsets: (ROWS[:, 0], offsets, 2, 0),
    "jagged_2d_to_dense": lambda offsets: (ROWS, offsets, 2),
    "dense_to_jagged": lambda offsets: (DENSE, [offsets], 4),
    "jagged_to_padded_dense_backward": lambda offsets: (DENSE, [offsets], 4),
}
BY_LENGTHS = {
    "pack_segments": lambda lengths: (ROWS, lengths, 2),
    "pack_segments_backward": lambda lengths: (DENSE, lengths, 4, 2),
}


@pytest.mark.parametrize("name", BY_OFFSETS)
@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        (i32(-1, 0, 1, 2), r"offsets\[0\] is -1"),
        (i32(0, 3, 2, 4), r"offsets\[2\] is 2"),
        (i32(0, BIG, -BIG, 4), r"offsets\[2\]"),
        (i64(0, 1, 2, 5), r"offsets\[3\] is 5"),
        (i64(0, 1, 2, 2**32 + 3), r"offsets\[3\] is 4294967299"),
        (i32(), "offsets has 0 entries"),
        (torch.zeros(4), "offsets has type f32"),
        (i32([0, 1], [2, 3]), "offsets has shape"),
    ],
)
def test_wrong_offsets(name, offsets, message):
    with pytest.raises(RuntimeError, match=message):
        getattr(ops, name)(*BY_OFFSETS[name](offsets))


@pytest.mark.parametrize("name", BY_LENGTHS)
@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        (i32(2, -1, 1), r"lengths\[1\] is -1"),
        (i32(2, 2, 1), "lengths sums to 5"),
        (i32(BIG, BIG, 4), "lengths sums to 4294967298"),
        (i64(2**63 - 1, 2**63 - 1, 4), "lengths sums to"),
        (torch.ones(3), "lengths has type f32"),
    ],
)
def test_wrong_lengths(name, lengths, message):
    with pytest.raises(RuntimeError, match=message):
        getattr(ops, name)(*BY_LENGTHS[name](lengths))


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("jagged_to_padded_dense", (ROWS, [], []), "offsets has 0 entries"),
        ("jagged_to_padded_dense", (ROWS, [i32(0, 1)] * 6, [1] * 6), "offsets has 6 entries"),
        ("jagged_to_padded_dense", (ROWS, NESTED, [2]), "max_lengths has 1 entry"),
        ("jagged_to_padded_dense", (ROWS, [OFFSETS], [-1]), r"max_lengths\[0\] is -1"),
        ("jagged_to_padded_dense", (ROWS, [i32(0, 4), OFFSETS], [2, 2]), r"offsets\[0\]\[1\] is 4"),
        ("jagged_to_padded_dense", (DENSE, [i32(0, 1)], [2]), "values has shape"),
        ("jagged_to_padded_dense", (i32(1), [i32(0, 1)], [2], math.nan), "padding_value is NaN"),
        ("jagged_to_padded_dense", (i64(1), [i32(0, 1)], [2], 2.0**63), "padding_value"),
        ("jagged_to_padded_dense", (ROWS, [OFFSETS], [2**55]), "fit in memory"),
        ("jagged_to_padded_dense", (ROWS, NESTED, [2**32, 2**32]), "fit in memory"),
        ("jagged_1d_to_dense", (ROWS, OFFSETS, 2, 0), "values has shape"),
        ("jagged_2d_to_dense", (ROWS, OFFSETS, -1), "max_sequence_length is -1"),
        ("pack_segments", (ROWS, i32(4), 0), "max_length is 0"),
        ("pack_segments_backward", (DENSE, i32(1, 1, 1), 3, 5), "data has shape"),
        ("dense_to_jagged", (ROWS, [i32(0, 1, 2, 3, 4)]), "dense has shape"),
        ("dense_to_jagged", (DENSE, [i32(0, 1)]), "dense has shape"),
        ("dense_to_jagged", (DENSE, []), "offsets has 0 entries"),
        ("dense_to_jagged", (DENSE, [OFFSETS], -1), "total_L is -1"),
        ("dense_to_jagged", (DENSE, [i64(0, 1, 2, 2**55)]), "fit in memory"),
    ],
)
def test_other_mistakes(name, args, message):
    with pytest.raises(RuntimeError, match=message):
        getattr(ops, name)(*args)
