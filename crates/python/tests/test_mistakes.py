"""Each ordinary mistake raises a `RuntimeError` that names the argument, by either route."""

# The table of mistakes has a line for each.
# ruff: noqa: E501

import pytest
import torch

from support import i32, i64, ops

BIG = 2**31 - 1
BLOCK = "block_bucketize_sparse_features"
ROUTE = {
    "lengths": i32(2, 0, 1, 1),
    "indices": i64(7, 1, 9, 3),
    "bucketize_pos": False,
    "sequence": True,
    "block_sizes": i64(5, 5),
    "my_size": 2,
}
PERMUTE = {"permute": i32(1, 0), "lengths": i32([2, 0], [1, 1]), "values": i64(5, 6, 7, 8)}
FLAT = {"lengths": i32(2, 0, 1, 1)}

# A valid call of each operator.
VALID = {
    BLOCK: ROUTE,
    BLOCK + "_inference": ROUTE,
    BLOCK + "_2d_weights": ROUTE | {"weights": torch.ones(4, 2), "weights_dim": 2},
    "bucketize_sparse_features": {
        k: ROUTE[k] for k in ("lengths", "indices", "bucketize_pos", "my_size")
    },
    "populate_bucketized_permute": {
        "lengths": i32(3),
        "bucketized_lengths": i32(1, 2),
        "bucket_mapping": i64(1, 0, 1),
    },
    "balanced_boundaries": {"sample": i64(1, 2, 3), "rows": 10, "buckets": 2},
    "permute_2D_sparse_data": PERMUTE,
    "permute_sparse_data": PERMUTE,
    "permute_2D_sparse_data_input1D": PERMUTE | FLAT | {"stride": 2},
    "permute_1D_sparse_data": PERMUTE | FLAT,
    "invert_permute": {"permute": i32(1, 0, 2)},
    "expand_into_jagged_permute": {
        "permute": i32(1, 0),
        "input_offset": i32(0, 2, 5),
        "output_offset": i32(0, 3, 5),
        "output_size": 5,
    },
    "asynchronous_complete_cumsum": {"t_in": i32(1, 2)},
    "asynchronous_inclusive_cumsum": {"t_in": i32(1, 2)},
    "asynchronous_exclusive_cumsum": {"t_in": i32(1, 2)},
    "segment_sum_csr": {"batch_size": 2, "csr_seg": i32(0, 1, 2), "values": i32(1, 2, 3, 4)},
    "jagged_index_select": FLAT | {"values": torch.ones(4, 2), "indices": i64(2, 0)},
    "keyed_jagged_index_select_dim1": FLAT
    | {
        "values": i64(5, 6, 7, 8),
        "offsets": i32(0, 2, 2, 3, 4),
        "indices": i64(0),
        "batch_size": 2,
    },
}

BLOCKS = [name for name in VALID if name.startswith(BLOCK)]
ROUTES = [*BLOCKS, "bucketize_sparse_features"]
SQUARE = ["permute_2D_sparse_data", "permute_sparse_data"]
PERMUTES = [*SQUARE, "permute_2D_sparse_data_input1D", "permute_1D_sparse_data"]
SELECT, KEYED = ["jagged_index_select"], ["keyed_jagged_index_select_dim1"]
CUMSUMS = [name for name in VALID if name.endswith("cumsum")]
POPULATE, EXPAND = ["populate_bucketized_permute"], ["expand_into_jagged_permute"]
SUM, PLAN = ["segment_sum_csr"], ["balanced_boundaries"]

# The mistake, the operators that it can be made on, the arguments changed, and a part of the message.
MISTAKES = [
    ("a negative length", ROUTES + PERMUTES[2:] + SELECT + KEYED, {"lengths": i32(3, -1, 1, 1)}, r"lengths\[1\].*-1"),
    ("a negative length", SQUARE, {"lengths": i32([3, -1], [1, 1])}, r"lengths\[1\].*-1"),
    ("lengths past the ids", ROUTES + PERMUTES[2:] + SELECT + KEYED, {"lengths": i32(2, 9, 1, 1)}, "lengths"),
    ("lengths past the values", SQUARE, {"lengths": i32([2, 9], [1, 1])}, "lengths"),
    ("lengths short of the ids", ROUTES, {"lengths": i32(1, 0, 1, 1)}, "lengths"),
    ("lengths whose sum wraps", ROUTES + PERMUTES[2:] + SELECT, {"lengths": i32(BIG, BIG, 2, 4)}, "lengths"),
    ("lengths whose sum wraps 64 bits", ROUTES + PERMUTES[2:] + SELECT, {"lengths": i64(*[2**62] * 3, 2**62 + 4)}, "lengths"),
    ("float lengths", ROUTES + PERMUTES[2:] + SELECT + KEYED, {"lengths": torch.ones(4)}, "lengths.*(float32|f32)"),
    ("no lengths", ROUTES + PERMUTES + SELECT + KEYED, {"lengths": None}, "lengths"),
    ("float ids", ROUTES, {"indices": torch.ones(4)}, "(indices|ids).*(float32|f32)"),
    ("too few weights", ROUTES + PERMUTES + KEYED, {"weights": torch.ones(3, 2)}, "weights"),
    ("a scalar for weights", ROUTES + PERMUTES + KEYED, {"weights": torch.tensor(1.0)}, "weights"),
    ("too many weights", ROUTES, {"weights": torch.ones(8, 2)}, "weights"),
    ("the wrong weight width", BLOCKS[2:], {"weights_dim": 3}, "weights"),
    ("no buckets", ROUTES, {"my_size": 0}, "my_size|buckets"),
    ("negative buckets", ROUTES, {"my_size": -2}, "my_size|buckets"),
    ("absurdly many buckets", ROUTES, {"my_size": 2**40}, "my_size|buckets"),
    ("no features", BLOCKS, {"block_sizes": i64()}, "block_sizes|features"),
    ("bags that do not divide into features", BLOCKS, {"block_sizes": i64(5, 5, 5)}, "lengths|features"),
    ("block sizes of another type", BLOCKS, {"block_sizes": i32(5, 5)}, "block_sizes"),
    ("a span that overflows", BLOCKS, {"indices": i32(7, 1, 9, 3), "block_sizes": i32(2**30, 5), "my_size": 4}, "64-bit"),
    ("blocks that do not divide into buckets", BLOCKS, {"total_num_blocks": i64(3, 2)}, "is 3, but must be a multiple of my_size, 2$"),
    ("no blocks", BLOCKS, {"total_num_blocks": i64(0, 2)}, "blocks"),
    ("too few block counts", BLOCKS, {"total_num_blocks": i64(2)}, "total_num_blocks"),
    ("too few keep flags", BLOCKS, {"keep_orig_idx_per_feature": torch.tensor([True])}, "keep_orig_idx_per_feature"),
    ("decreasing boundaries", BLOCKS, {"block_bucketize_pos": [i64(0, 8, 4)] * 2}, "boundaries|block_bucketize_pos"),
    ("negative boundaries", BLOCKS, {"block_bucketize_pos": [i64(-3, 4, 8)] * 2}, "boundaries|block_bucketize_pos"),
    ("too few boundaries", BLOCKS, {"block_bucketize_pos": [i64(0, 4)] * 2}, "boundaries|block_bucketize_pos"),
    ("too many boundaries", BLOCKS, {"block_bucketize_pos": [i64(0, 4, 8, 9)] * 2}, "boundaries|block_bucketize_pos"),
    ("boundaries for one feature only", BLOCKS, {"block_bucketize_pos": [i64(0, 4, 8)]}, "block_bucketize_pos"),
    ("boundaries typed like the lengths", BLOCKS, {"block_bucketize_pos": [i32(0, 4, 8)] * 2}, "block_bucketize_pos"),
    ("hashing into no rows", BLOCKS, {"block_sizes": i64(0, 0), "block_bucketize_pos": [i64(0, 0, 0)] * 2}, "boundaries|block_bucketize_pos"),
    ("batch sizes with the wrong sum", BLOCKS, {"batch_size_per_feature": i32(1, 2)}, "batch_size"),
    ("a negative batch size", BLOCKS, {"batch_size_per_feature": i32(5, -1)}, "batch_size"),
    ("too few batch sizes", BLOCKS, {"batch_size_per_feature": i32(4)}, "batch_size"),
    ("a bucket past the end", POPULATE, {"bucket_mapping": i64(1, 0, 2)}, "mapping"),
    ("a mapping that disagrees", POPULATE, {"bucket_mapping": i64(0, 0, 1)}, "mapping|bucketized_lengths"),
    ("a short mapping", POPULATE, {"bucket_mapping": i64(1, 0)}, "mapping|lengths"),
    ("a sample id past the table", PLAN, {"sample": i64(1, 10)}, "sample"),
    ("a cap that cannot hold the table", PLAN, {"max_rows": 4}, "rows"),
    ("a permute entry past the end", [*PERMUTES, "invert_permute"], {"permute": i32(0, 4)}, r"permute\[1\].*4"),
    ("a negative permute entry", [*PERMUTES, "invert_permute", *EXPAND], {"permute": i32(0, -1)}, r"permute\[1\].*-1"),
    ("a float permute", [*PERMUTES, "invert_permute", *EXPAND], {"permute": torch.zeros(2)}, "permute.*(float32|f32)"),
    ("a repeat in a permutation", ["invert_permute"], {"permute": i32(1, 1, 0)}, "permute"),
    ("flat lengths", SQUARE, FLAT, "lengths"),
    ("a stride of zero", PERMUTES[2:3], {"stride": 0}, "stride"),
    ("a stride that does not divide", PERMUTES[2:3], {"stride": 3}, "stride"),
    ("a size hint too small", PERMUTES, {"permuted_lengths_sum": 1}, "permuted_lengths_sum"),
    ("a size hint too large", PERMUTES, {"permuted_lengths_sum": 2**50}, "permuted_lengths_sum"),
    ("a negative size hint", PERMUTES, {"permuted_lengths_sum": -1}, "permuted_lengths_sum"),
    ("a wrong size hint", SELECT, {"num_dense_output_rows": 2}, "num_dense_output_rows"),
    ("a wrong size hint", KEYED, {"selected_lengths_sum": 9}, "selected_lengths_sum"),
    ("a wrong output size", EXPAND, {"output_size": 4}, "output_size"),
    ("segments of other sizes", EXPAND, {"output_offset": i32(0, 2, 5)}, "offset"),
    ("offsets without their end", EXPAND, {"input_offset": i32(0, 2)}, "offset"),
    ("an index past the end", SELECT + KEYED, {"indices": i64(0, 4)}, r"indices\[1\].*4"),
    ("a negative index", SELECT + KEYED, {"indices": i64(-1)}, r"indices\[0\].*-1"),
    ("an index into the next feature", KEYED, {"indices": i64(2)}, r"indices\[0\].*2"),
    ("offsets that are not the lengths'", KEYED, {"offsets": i32(0, 1, 2, 3, 4)}, "offsets"),
    ("too few offsets", KEYED, {"offsets": i32(0, 2, 2, 3)}, "offsets"),
    ("a batch size of zero", KEYED, {"batch_size": 0}, "batch_size"),
    ("a batch size that does not divide", KEYED, {"batch_size": 3}, "batch_size"),
    ("an overflowing sum", CUMSUMS, {"t_in": i32(BIG, 1, 1)}, "running sum"),
    ("an overflowing 64-bit sum", CUMSUMS, {"t_in": i64(2**62, 2**62, 1)}, "running sum"),
    ("booleans to sum", CUMSUMS, {"t_in": torch.tensor([True])}, "bool"),
    ("three dimensions", CUMSUMS[:1], {"t_in": i32([[1]])}, "t_in"),
    ("decreasing segments", SUM, {"csr_seg": i32(0, 2, 1)}, "csr_seg|segments"),
    ("segments past the values", SUM, {"csr_seg": i32(0, 1, 3)}, "csr_seg|segments"),
    ("no segment bounds", SUM, {"csr_seg": i32()}, "csr_seg|segments"),
    ("a negative batch size", SUM, {"batch_size": -1}, "batch_size"),
]  # fmt: skip

CASES = [
    pytest.param(name, VALID[name] | changed, message, id=f"{name}: {mistake}")
    for mistake, names, changed, message in MISTAKES
    for name in names
]


@pytest.mark.parametrize("name", VALID)
def test_the_call_is_valid_before_the_mistake(name):
    assert getattr(ops, name)(**VALID[name]) is not None


@pytest.mark.parametrize(("name", "arguments", "message"), CASES)
def test_mistake(name, arguments, message):
    with pytest.raises(RuntimeError, match=f"^{name}: .*({message})"):
        getattr(ops, name)(**arguments)


def test_mistakes_through_fbgemm(installed):
    for name, arguments, message in (case.values for case in CASES if case.values[0] not in PLAN):
        # The dispatcher gives a call without a required tensor to FBGEMM, which also refuses it.
        ours = all(value is not None for value in arguments.values())
        with pytest.raises(RuntimeError, match=f"^{name}: .*({message})" if ours else None):
            getattr(installed, name)(**arguments)


def test_mixed_devices():
    with pytest.raises(RuntimeError, match="one device, not cpu and meta"):
        ops.permute_2D_sparse_data(**PERMUTE | {"values": PERMUTE["values"].to("meta")})


def test_a_tensor_whose_storage_was_released():
    values = i64(5, 6, 7, 8)
    values.untyped_storage().resize_(8)
    with pytest.raises(RuntimeError, match=r"values.*storage"):
        ops.permute_2D_sparse_data(**PERMUTE | {"values": values})


def test_an_input_too_large_to_make_contiguous():
    with pytest.raises(RuntimeError, match="t_in"):
        ops.asynchronous_complete_cumsum(i64(1).expand(2**50))


def test_an_output_too_large_to_allocate():
    picks, values = torch.zeros(2**23, dtype=torch.int32), torch.empty(2**24, dtype=torch.int64)
    with pytest.raises(RuntimeError, match="must fit in memory"):
        ops.permute_1D_sparse_data(picks, i32(len(values)), values)
