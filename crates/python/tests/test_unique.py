"""Deduplication."""

import random
from pathlib import Path

import pytest
import torch

from support import assert_same, check_operator, i32, i64, lists, offsets_of, ops, random_lengths
from test_torchrec import torchrun

VALID = i64(0, 10, 20), i64(0, 1, 2), i64(0, 2, 3, 4, 5), i64(7, 3, 7, 3, 3)


def test_agrees_with_torch_unique():
    rng = random.Random(1)
    for _ in range(300):
        dtype, samples = rng.choice([torch.int32, torch.int64]), rng.choice([1, 5, 700])
        features = torch.randint(1, 4, (rng.randint(1, 6),))
        sizes = [3, 500, 2**25, 2**25 if dtype == torch.int32 else 2**59]
        rows = i64(*rng.choices(sizes, k=len(features)))
        lengths = random_lengths(rng, int(features.sum()), samples)
        table = torch.arange(len(rows)).repeat_interleave(features)
        table_of_id = table.repeat_interleave(lengths.sum(dim=1))
        ids = (
            torch.randint(rng.choice([9, 3000]), table_of_id.shape)
            * (2**49 + 77)
            % rows[table_of_id]
        )
        first_rows = offsets_of(rows)
        cumsum = torch.cat([first_rows[table], first_rows[-1:]])
        cuts = torch.cat([offsets_of(features)[table], features.sum()[None]])

        args = (t.to(dtype) for t in (cumsum, cuts, offsets_of(lengths), ids))
        new_lengths, new_offsets, distinct, reverse = ops.jagged_unique_indices(*args)
        keys, expected = torch.unique(ids + first_rows[table_of_id], return_inverse=True)
        assert_same(reverse, expected)
        assert_same(distinct[reverse], ids.to(dtype))
        assert_same(new_offsets, offsets_of(new_lengths))
        table_starts = new_offsets[offsets_of(features) * samples]
        assert_same(table_starts, torch.searchsorted(keys, first_rows).to(dtype))


def test_is_a_well_behaved_operator():
    check_operator("jagged_unique_indices", *VALID)


def test_no_ids_and_no_samples():
    assert lists(ops.jagged_unique_indices(*VALID[:2], i64(0, 0, 0), i64())) == (
        [0, 0],
        [0, 0, 0],
        [],
        [],
    )
    assert lists(ops.jagged_unique_indices(*VALID[:2], i64(0), i64())) == ([], [0], [], [])


def test_ids_keep_all_their_bits():
    ids = i64(2**63 - 1, 2**32 + 1, 1, 2**63 - 1)
    _, _, distinct, reverse = ops.jagged_unique_indices(*VALID[:2], i32(0, 0, 4), ids)
    assert lists([distinct, reverse]) == [[1, 2**32 + 1, 2**63 - 1], [2, 1, 0, 2]]


def test_torchrec_trains_with_it_on_cpu_and_matches_an_unsharded_model():
    printed = torchrun(Path(__file__).parents[1] / "examples/index_dedup.py")
    for sharding in ("row_wise", "table_wise"):
        assert f"{sharding}: matches the unsharded model" in printed


@pytest.mark.parametrize(
    ("index", "wrong", "message"),
    [
        (0, i64(0), "hash_size_cumsum has 1 entry"),
        (0, i64(0, 10, 5), r"hash_size_cumsum\[2\] is 5"),
        (1, i64(0, 1, 3), r"hash_size_offsets\[2\] is 3"),
        (1, i64(0, 2, 2), r"hash_size_cumsum\[1\] is 10"),
        (2, i64(1, 2, 3, 4, 5), r"offsets\[0\] is 1"),
        (2, i64(0, 3, 2, 4, 5), r"offsets\[2\] is 2"),
        (2, i64(0, 2, 3, 4, 6), r"offsets\[4\] is 6"),
        (2, i64(0, 2, 3, 5), "offsets has 4 entries"),
        (3, i64(7, 10, 7, 3, 3), r"indices\[1\] is 10"),
        (3, i64(7, 3, 7, 3, -1), r"indices\[4\] is -1"),
        (3, torch.ones(5), "indices has type f32"),
    ],
)
def test_mistakes(index, wrong, message):
    with pytest.raises(RuntimeError, match=message):
        ops.jagged_unique_indices(*VALID[:index], wrong, *VALID[index + 1 :])
