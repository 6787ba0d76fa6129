"""Trains row-wise sharded TorchRec models on FBGEMM's kernels, then on serrate's, and compares.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 row_wise.py

Each rank owns some rows of every table. Bucketize routes each id to the rank that owns its row, and
the permutes reorder what arrives. Nothing in the models mentions serrate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torchrec
from torch import Tensor
from torchrec import KeyedJaggedTensor
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.dist_data import KJTAllToAll
from torchrec.distributed.embedding import EmbeddingCollectionSharder
from torchrec.distributed.embedding_sharding import bucketize_kjt_before_all2all
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.sharding_plan import construct_module_sharding_plan, row_wise
from torchrec.distributed.types import ShardingPlan

import serrate.torch

TABLES = {"item": 5000, "shop": 301, "query": 1200}
WIDTH, SAMPLES, STEPS = 8, 64, 4


def skewed_ids(rows: int, count: int) -> Tensor:
    """Ids that favour the first rows, as they do in a table sorted by popularity."""
    return (torch.rand(count) ** 4 * rows).long()


def random_batch(*, weighted: bool = False, variable: bool = False) -> Any:
    """With `variable`, each feature has its own number of samples, and an index expands them."""
    samples = [SAMPLES // (n + 2) if variable else SAMPLES for n in range(len(TABLES))]
    lengths = [torch.randint(6, (count,), dtype=torch.int32) for count in samples]
    sizes = zip(TABLES.values(), lengths, strict=True)
    ids = torch.cat([skewed_ids(rows, int(bags.sum())) for rows, bags in sizes])
    expand = torch.stack([torch.randint(count, (SAMPLES,)) for count in samples])
    return KeyedJaggedTensor(
        keys=list(TABLES),
        values=ids,
        lengths=torch.cat(lengths),
        weights=torch.rand(len(ids)) if weighted else None,
        stride_per_key_per_rank=[[count] for count in samples] if variable else None,
        inverse_indices=(list(TABLES), expand) if variable else None,
    )


# ANCHOR: shard
def shard(module: Any, sharder: Any) -> Any:
    """Gives every rank a block of the rows of every table."""
    rows = {name: row_wise(compute_kernel="fused") for name in TABLES}
    plan = construct_module_sharding_plan(
        module, rows, sharder, local_size=dist.get_world_size(), device_type="cpu"
    )
    return DistributedModelParallel(
        module, device=torch.device("cpu"), plan=ShardingPlan({"": plan}), sharders=[sharder]
    )
    # ANCHOR_END: shard


def configs(kind: Any) -> list[Any]:
    # Listed in another order than the batch's features, so that TorchRec has to permute them.
    return [
        kind(name=name, num_embeddings=rows, embedding_dim=WIDTH, feature_names=[name])
        for name, rows in reversed(TABLES.items())
    ]


def train(loss_of_a_batch: Callable[[], Tensor]) -> list[float]:
    """The tables' optimizer is fused into their backward pass."""
    losses = []
    for _ in range(STEPS):
        loss = loss_of_a_batch()
        loss.backward()
        losses.append(loss.item())
    return losses


def pooled(*, weighted: bool = False, variable: bool = False) -> list[float]:
    tables = configs(torchrec.EmbeddingBagConfig)
    bags = torchrec.EmbeddingBagCollection(tables, weighted, torch.device("meta"))
    model = shard(bags, EmbeddingBagCollectionSharder(fused_params={"learning_rate": 5.0}))
    batch = partial(random_batch, weighted=weighted, variable=variable)
    return train(lambda: error(model(batch()).wait().values()))


def sequence() -> list[float]:
    rows = torchrec.EmbeddingCollection(configs(torchrec.EmbeddingConfig), torch.device("meta"))
    model = shard(rows, EmbeddingCollectionSharder(fused_params={"learning_rate": 5.0}))
    return train(
        lambda: error(torch.cat([rows.values() for rows in model(random_batch()).wait().values()]))
    )


def error(embeddings: Tensor) -> Tensor:
    """A loss that changes if any embedding lands in the wrong place."""
    target = torch.linspace(-1, 1, embeddings.numel()).view_as(embeddings)
    return (embeddings - target).square().mean()


def uneven() -> list[float]:
    """Shards of equal load instead of equal size, with boundaries from serrate's planner."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    boundaries = []
    for rows in TABLES.values():
        cuts = serrate.torch.balanced_boundaries(skewed_ids(rows, 10_000), rows, ranks)
        dist.broadcast(cuts, src=0)
        boundaries.append(cuts)
    blocks = torch.tensor([-(-rows // ranks) for rows in TABLES.values()])
    exchange = KJTAllToAll(dist.group.WORLD, splits=[len(TABLES)] * ranks)
    shards = torch.nn.ModuleList(
        torch.nn.EmbeddingBag(int(cuts[rank + 1] - cuts[rank]), WIDTH) for cuts in boundaries
    )
    optimizer = torch.optim.SGD(shards.parameters(), lr=5.0)

    def loss_of_a_batch() -> Tensor:
        optimizer.step()
        optimizer.zero_grad()
        routed, _ = bucketize_kjt_before_all2all(
            random_batch(), ranks, blocks, block_bucketize_row_pos=boundaries
        )
        mine = exchange(routed).wait().wait()
        parts = [
            table(mine[name].values(), mine[name].offsets()[:-1].long())
            for name, table in zip(TABLES, shards, strict=True)
        ]
        return error(torch.cat(parts, dim=1))

    return train(loss_of_a_batch)


MODELS: dict[str, Callable[[], list[float]]] = {
    "pooled": pooled,
    "weighted": partial(pooled, weighted=True),
    "sequence": sequence,
    "variable batch": partial(pooled, variable=True),
    "uneven shards": uneven,
}


def main() -> None:
    dist.init_process_group("gloo")
    for name, model in MODELS.items():
        torch.manual_seed(dist.get_rank())
        expected = model()

        serrate.torch.install()
        before = serrate.torch.call_counts()
        torch.manual_seed(dist.get_rank())
        losses = model()
        served = {op: n - before[op] for op, n in serrate.torch.call_counts().items()}
        serrate.torch.uninstall()

        if losses != expected or not served["block_bucketize_sparse_features"]:
            raise SystemExit(f"{name}: {losses} on serrate, {expected} on FBGEMM; served {served}")
        if dist.get_rank() == 0:
            print(f"{name}: identical losses {losses}")
            print("  served:", ", ".join(f"{op} {n}" for op, n in served.items() if n))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
