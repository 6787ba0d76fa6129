"""Positions within bags."""

import random

import pytest
import torch

from support import assert_same, check_operator, i32, i64, offsets_of, ops, random_lengths


def test_agree_with_fbgemm(fbgemm):
    rng = random.Random(1)
    for _ in range(300):
        lengths = random_lengths(rng, rng.choice([1, 6, 300, 20_000]))
        offsets, total = offsets_of(lengths), int(lengths.sum())
        starts, shape = rng.choice([offsets, offsets[:-1]]), rng.choice([None, [total], [1, total]])
        assert_same(*(o.offsets_range(starts, total) for o in (ops, fbgemm)))
        assert_same(*(o.lengths_range(lengths, shape) for o in (ops, fbgemm)))


def test_are_well_behaved_operators():
    check_operator("offsets_range", i32(0, 2, 2), 5)
    check_operator("lengths_range", i64(2, 0, 3))
    check_operator("lengths_range", i32(1, 3), [2, 2])


def test_no_bags_and_only_empty_bags():
    for empty in (i32(), i64(0, 0)):
        assert_same(ops.lengths_range(empty), torch.empty(0, dtype=empty.dtype))
        assert_same(ops.offsets_range(empty, 0), torch.empty(0, dtype=empty.dtype))


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("offsets_range", (i32(1, 2), 3), r"offsets\[0\] is 1"),
        ("offsets_range", (i32(0, 2, 1), 3), r"offsets\[2\] is 1"),
        ("offsets_range", (i64(0, 2**62, -(2**63) + 1, 3), 3), r"offsets\[2\]"),
        ("offsets_range", (i32(0, 4), 3), r"offsets\[1\] is 4"),
        ("offsets_range", (i32(), 3), "offsets has 0 entries"),
        ("offsets_range", (i32(0), -1), "range_size is -1"),
        ("offsets_range", (i32(0), 2**31), "range_size.*fit in i32"),
        ("offsets_range", (i64(0), 2**55), "fit in memory"),
        ("offsets_range", (torch.zeros(1), 3), "offsets has type f32"),
        ("lengths_range", (i32(2, -1),), r"t_in\[1\] is -1"),
        ("lengths_range", (i32(2, 1), [5]), "t_in sums to 3"),
        ("lengths_range", (i32(2, 2), [3]), "t_in sums to 4"),
        ("lengths_range", (i32(2, 2), [-2, -2]), r"shape\[0\] is -2"),
        ("lengths_range", (i32(2**31 - 1, 2**31 - 1, 4), [2]), "t_in sums to 4294967298"),
        ("lengths_range", (i64(*[2**62] * 4),), "fit in i64"),
    ],
)
def test_mistakes(name, args, message):
    with pytest.raises(RuntimeError, match=message):
        getattr(ops, name)(*args)
