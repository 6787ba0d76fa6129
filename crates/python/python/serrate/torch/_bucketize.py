"""Routing ids to the ranks that own their rows."""

from torch import Tensor

from ._operator import operator

__all__ = [
    "balanced_boundaries",
    "block_bucketize_sparse_features",
    "block_bucketize_sparse_features_2d_weights",
    "block_bucketize_sparse_features_inference",
    "bucketize_sparse_features",
    "populate_bucketized_permute",
]


def _per_id(ids: Tensor, wanted: bool = True) -> Tensor | None:
    return ids.new_empty(ids.numel()) if wanted else None


def _routed(
    lengths: Tensor, ids: Tensor, buckets: int, weights: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    return (
        lengths.new_empty(buckets * lengths.numel()),
        ids.new_empty(ids.numel()),
        None if weights is None else weights.new_empty(weights.shape),
    )


@operator("operators/bucketize")
def block_bucketize_sparse_features(
    lengths: Tensor,
    indices: Tensor,
    bucketize_pos: bool,
    sequence: bool,
    block_sizes: Tensor,
    my_size: int,
    weights: Tensor | None = None,
    batch_size_per_feature: Tensor | None = None,
    max_B: int = -1,
    block_bucketize_pos: list[Tensor] | None = None,
    keep_orig_idx: bool = False,
    total_num_blocks: Tensor | None = None,
    keep_orig_idx_per_feature: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """Routes each id to one of `my_size` buckets, by its feature's block size or boundaries.

    Returns the lengths, ids and weights ordered by bucket; with `bucketize_pos`, each id's position
    in its bag; and with `sequence`, where each input id went.

    >>> lengths, ids = torch.tensor([2, 1]), torch.tensor([7, 1, 9])
    >>> block_bucketize_sparse_features(lengths, ids, False, True, torch.tensor([5]), 2)
    (tensor([1, 0, 1, 1]), tensor([1, 2, 4]), None, None, tensor([1, 0, 2]))
    """
    routed = _routed(lengths, indices, my_size, weights)
    return *routed, _per_id(indices, bucketize_pos), _per_id(indices, sequence)


@operator("operators/bucketize")
def block_bucketize_sparse_features_inference(
    lengths: Tensor,
    indices: Tensor,
    bucketize_pos: bool,
    sequence: bool,
    block_sizes: Tensor,
    my_size: int,
    weights: Tensor | None = None,
    batch_size_per_feature: Tensor | None = None,
    max_B: int = -1,
    block_bucketize_pos: list[Tensor] | None = None,
    return_bucket_mapping: bool = False,
    keep_orig_idx: bool = False,
    total_num_blocks: Tensor | None = None,
    keep_orig_idx_per_feature: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None, Tensor | None, Tensor | None]:
    """`block_bucketize_sparse_features`, which can also return the bucket of each input id.

    >>> lengths, ids, blocks = torch.tensor([2, 1]), torch.tensor([7, 1, 9]), torch.tensor([5])
    >>> block_bucketize_sparse_features_inference(
    ...     lengths, ids, False, True, blocks, 2, return_bucket_mapping=True
    ... )[5]
    tensor([1, 0, 1])
    """
    return (
        *_routed(lengths, indices, my_size, weights),
        _per_id(indices, bucketize_pos),
        _per_id(indices, sequence),
        _per_id(indices, return_bucket_mapping),
    )


@operator("operators/bucketize")
def block_bucketize_sparse_features_2d_weights(
    lengths: Tensor,
    indices: Tensor,
    bucketize_pos: bool,
    sequence: bool,
    block_sizes: Tensor,
    my_size: int,
    weights: Tensor,
    weights_dim: int = 1,
    batch_size_per_feature: Tensor | None = None,
    max_B: int = -1,
    block_bucketize_pos: list[Tensor] | None = None,
    keep_orig_idx: bool = False,
    total_num_blocks: Tensor | None = None,
    keep_orig_idx_per_feature: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    """`block_bucketize_sparse_features` with a row of `weights_dim` weights for each id.

    >>> lengths, ids, blocks = torch.tensor([2]), torch.tensor([7, 1]), torch.tensor([5])
    >>> weights = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> block_bucketize_sparse_features_2d_weights(
    ...     lengths, ids, False, False, blocks, 2, weights, 2
    ... )[2].tolist()
    [[3.0, 4.0], [1.0, 2.0]]
    """
    return (
        *_routed(lengths, indices, my_size, None)[:2],
        weights.new_empty((indices.numel(), weights_dim)),
        _per_id(indices, bucketize_pos),
        _per_id(indices, sequence),
    )


@operator("operators/bucketize")
def bucketize_sparse_features(
    lengths: Tensor,
    indices: Tensor,
    bucketize_pos: bool,
    my_size: int,
    weights: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    """Routes id `i` to bucket `i % my_size`, where it becomes `i // my_size`.

    >>> bucketize_sparse_features(torch.tensor([3]), torch.tensor([7, 4, 9]), False, 2)
    (tensor([1, 2]), tensor([2, 3, 4]), None, None)
    """
    return *_routed(lengths, indices, my_size, weights), _per_id(indices, bucketize_pos)


@operator("operators/restore-order")
def populate_bucketized_permute(
    lengths: Tensor, bucketized_lengths: Tensor, bucket_mapping: Tensor
) -> Tensor:
    """Where bucketize put each id, worked out from the bucket of each.

    >>> before, after = torch.tensor([3]), torch.tensor([1, 2])
    >>> populate_bucketized_permute(before, after, torch.tensor([1, 0, 1]))
    tensor([1, 0, 2])
    """
    return bucket_mapping.new_empty(bucket_mapping.shape)


@operator("operators/balance", replaces=None)
def balanced_boundaries(
    sample: Tensor, rows: int, buckets: int, max_rows: int | None = None
) -> Tensor:
    """Boundaries that cut a table of `rows` rows into `buckets` shards of about equal load.

    `sample` holds ids as they occur in real batches, and `max_rows` caps the rows of one shard. The
    result has the dtype of the ids, and is one entry of `block_bucketize_pos`.

    >>> balanced_boundaries(torch.tensor([0, 1, 2, 3]), 100, 2)
    tensor([  0,   2, 100])
    """
    return sample.new_empty(buckets + 1)
