"""Bucketize and its planner."""

import random

import pytest
import torch

from support import assert_same, check_operator, i32, i64, lists, ops, random_lengths


def route(ids, block, buckets, lengths=None, **options):
    """The (bucket, new id) of each id of one bag."""
    lengths = i32(len(ids)) if lengths is None else lengths
    _, new_ids, _, _, places, mapping = ops.block_bucketize_sparse_features_inference(
        lengths, ids, False, True, ids.new_tensor([block]), buckets,
        return_bucket_mapping=True, **options,
    )  # fmt: skip
    return list(zip(mapping.tolist(), new_ids[places.long()].tolist(), strict=True))


def random_call(rng):
    """A call for which FBGEMM's CPU kernel is defined and right."""
    dtype = rng.choice([torch.int32, torch.int64])
    features, buckets = rng.randint(1, 5), rng.choice([1, 2, 3, 8, 9, 64, 300])
    samples = [rng.choice([0, 1, 7, 7, 40, 1500])] * features
    options = {}
    if rng.random() < 0.3:
        samples = [rng.randint(0, 30) for _ in samples]
    lengths = random_lengths(rng, sum(samples))
    if len(set(samples)) > 1:
        options |= {"batch_size_per_feature": lengths.new_tensor(samples), "max_B": max(samples)}

    blocks = [rng.choice([0, 1, 5, 64, 1000, 77_777]) for _ in samples]
    limits = torch.iinfo(dtype)
    low, high = rng.choice([(0, 50), (0, 100_000), (-5, 3000), (limits.min, limits.max)])
    ids = torch.randint(low, high, (int(lengths.sum()),), dtype=dtype)
    if rng.random() < 0.3:
        totals = [buckets * rng.randint(1, 4) for _ in samples]
        options["total_num_blocks"] = ids.new_tensor([totals])
    if rng.random() < 0.4:
        options["block_bucketize_pos"] = [
            ids.new_tensor([0, *sorted(rng.choices(range(1, 2000), k=buckets))]) for _ in samples
        ]
    if rng.random() < 0.3:
        options["keep_orig_idx"] = True
    if rng.random() < 0.2:
        options["keep_orig_idx_per_feature"] = torch.rand(features) < 0.5
    flags = rng.random() < 0.5, rng.random() < 0.5
    return (lengths, ids, *flags, ids.new_tensor(blocks), buckets), options


def test_block_forms_agree_with_fbgemm(fbgemm):
    rng = random.Random(1)
    for _ in range(1500):
        args, options = random_call(rng)
        count, sequence = len(args[1]), args[3]
        name = "block_bucketize_sparse_features" + rng.choice(["", "_inference", "_2d_weights"])
        if name.endswith("2d_weights"):
            width, dtype = rng.randint(1, 5), rng.choice([torch.half, torch.float, torch.double])
            options |= {"weights": torch.rand(count, width, dtype=dtype), "weights_dim": width}
        elif rng.random() < 0.5:
            options["weights"] = torch.rand(count, dtype=rng.choice([torch.float, torch.double]))
        if name.endswith("inference"):
            options["return_bucket_mapping"] = sequence
        expected = getattr(fbgemm, name)(*args, **options)
        assert_same(getattr(ops, name)(*args, **options), expected)


def test_populate_and_cyclic_agree_with_fbgemm(fbgemm):
    rng = random.Random(2)
    for _ in range(300):
        args, options = random_call(rng)
        lengths, ids, positions, _, blocks, buckets = args
        routed = fbgemm.block_bucketize_sparse_features_inference(
            lengths, ids, False, True, blocks, buckets, return_bucket_mapping=True, **options
        )
        assert_same(ops.populate_bucketized_permute(lengths, routed[0], routed[5]), routed[4])
        weights = rng.choice([None, torch.rand(len(ids))])
        cyclic = (lengths.to(ids.dtype), ids, positions, buckets, weights)
        assert_same(
            ops.bucketize_sparse_features(*cyclic), fbgemm.bucketize_sparse_features(*cyclic)
        )


LENGTHS, IDS, BLOCKS = i32(2, 0, 1, 3), i64(7, 1, 9, 30, 2, -1), i64(5, 12)
OPTIONS = {
    "batch_size_per_feature": i32(1, 3),
    "block_bucketize_pos": [i64(0, 2, 10), i64(0, 20, 24)],
    "total_num_blocks": i64([2, 4]),
    "keep_orig_idx_per_feature": torch.tensor([True, False]),
}
BLOCK = (LENGTHS, IDS, True, True, BLOCKS, 2)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("block_bucketize_sparse_features", (LENGTHS, IDS, False, False, BLOCKS, 2), {}),
        ("block_bucketize_sparse_features", (*BLOCK, torch.rand(6)), OPTIONS),
        ("block_bucketize_sparse_features_inference", BLOCK, {"return_bucket_mapping": True}),
        ("block_bucketize_sparse_features_2d_weights", (*BLOCK, torch.rand(6, 3), 3), {}),
        ("bucketize_sparse_features", (LENGTHS, IDS, True, 3, torch.rand(6)), {}),
        ("populate_bucketized_permute", (i32(3), i32(1, 2), i64(1, 0, 1)), {}),
        ("balanced_boundaries", (i64(0, 1, 2, 50), 100, 2), {}),
    ],
)
def test_is_a_well_behaved_operator(name, args, options):
    check_operator(name, *args, **options)


def test_ids_past_the_last_block_fall_back():
    assert route(i64(7, 9), 3, 2) == [(1, 3), (1, 4)]


def test_wide_and_negative_ids():
    assert route(i64(2**40 + 1, -1), 2**40, 2) == [(1, 1), (1, 2**63 - 1)]


def test_boundaries_have_the_width_of_the_ids():
    boundaries = [i64(0, 2**33, 2**34)]
    assert route(i64(1, 2**33 + 2), 2**33, 2, block_bucketize_pos=boundaries) == [(0, 1), (1, 2)]


def test_twenty_thousand_buckets():
    assert route(i64(12345), 1, 20_000) == [(12345, 0)]


def test_populate_on_a_bag_longer_than_a_warp():
    places = ops.populate_bucketized_permute(i32(70), i32(35, 35), torch.arange(70) % 2)
    assert places.tolist() == [i // 2 + 35 * (i % 2) for i in range(70)]


def test_no_bags():
    empty = ops.block_bucketize_sparse_features(i32(), i64(), True, True, i64(5), 3, torch.rand(0))
    assert lists(empty) == ([],) * 5
    assert ops.populate_bucketized_permute(i32(), i32(), i64()).tolist() == []


def test_an_empty_list_of_boundaries_is_none():
    assert route(i64(7), 5, 2, block_bucketize_pos=[]) == [(1, 2)]


def test_expanded_inputs():
    ids, blocks = i64(7).expand(4), i64(5).expand(2)
    routed = ops.block_bucketize_sparse_features(i32(1).expand(4), ids, False, False, blocks, 2)
    assert lists(routed[:2]) == ([0] * 4 + [1] * 4, [2] * 4)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.bfloat16, torch.complex128])
def test_weights_of_any_type_and_width(dtype):
    weights = torch.tensor([[0, 1], [1, 1], [1, 0]]).to(dtype)
    routed = ops.block_bucketize_sparse_features(
        i32(3), i64(7, 1, 9), False, False, i64(5), 2, weights
    )
    assert_same(routed[2], weights[[1, 0, 2]])


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_planned_boundaries_even_out_a_skewed_load(dtype):
    ids = (torch.rand(50_000) ** 2 * 1_000_000).to(dtype)
    boundaries = ops.balanced_boundaries(ids, 1_000_000, 5)
    loads = ops.block_bucketize_sparse_features(
        i32(len(ids)), ids, False, False, ids.new_ones(1), 5, block_bucketize_pos=[boundaries]
    )[0]
    assert (loads - 10_000).abs().max() <= 100
    assert ops.balanced_boundaries(ids, 1_000_000, 5, 250_000).diff().max() <= 250_000
