"""Trains a sharded TorchRec model with index deduplication on CPU, beside an unsharded copy.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 index_dedup.py

`use_index_dedup=True` sends each distinct id once. It calls `jagged_unique_indices`, for which
FBGEMM has no CPU kernel, so it needs `serrate.torch.install()`.
"""

from typing import Any

import torch
import torch.distributed as dist
import torchrec
from torch import Tensor
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.embedding import EmbeddingCollectionSharder
from torchrec.distributed.sharding_plan import construct_module_sharding_plan, row_wise, table_wise
from torchrec.distributed.types import ShardingPlan

import serrate.torch

# Each table's rows, and the features that share it.
TABLES = {"item": (500, ["viewed", "bought"]), "shop": (31, ["shop"])}
FEATURES = {name: rows for rows, names in TABLES.values() for name in names}
WIDTH, SAMPLES, STEPS, LEARNING_RATE = 8, 64, 4, 5.0


def collection(device: str) -> Any:
    tables = [
        torchrec.EmbeddingConfig(rows, WIDTH, name, feature_names=features)
        for name, (rows, features) in TABLES.items()
    ]
    return torchrec.EmbeddingCollection(tables, torch.device(device))


def random_batch() -> Any:
    """Ids that favour the first rows, so that many repeat."""
    lengths = torch.randint(6, (len(FEATURES), SAMPLES))
    rows = torch.tensor(list(FEATURES.values())).repeat_interleave(lengths.sum(dim=1))
    ids = (torch.rand(len(rows)) ** 4 * rows).long()
    return torchrec.KeyedJaggedTensor(list(FEATURES), ids, lengths=lengths.flatten())


def embed(model: Any, batch: Any) -> Tensor:
    found = model(batch)
    return torch.cat([found[name].values() for name in FEATURES])


def error(embeddings: Tensor) -> Tensor:
    """A loss that changes if any embedding lands in the wrong place."""
    target = torch.linspace(-1, 1, embeddings.numel()).view_as(embeddings)
    return (embeddings - target).square().mean()


def shard(unsharded: Any, shardings: dict[str, Any]) -> Any:
    """A sharded model that starts from the weights of `unsharded`."""
    module = collection("meta")
    sharder = EmbeddingCollectionSharder({"learning_rate": LEARNING_RATE}, use_index_dedup=True)
    plan = construct_module_sharding_plan(
        module, shardings, sharder, local_size=dist.get_world_size(), device_type="cpu"
    )
    model = DistributedModelParallel(
        module, device=torch.device("cpu"), plan=ShardingPlan({"": plan}), sharders=[sharder]
    )
    for name, weights in unsharded.state_dict().items():
        for part in model.state_dict()[name].local_shards():
            first = part.metadata.shard_offsets[0]
            part.tensor.copy_(weights[first : first + len(part.tensor)])
    return model


def train(shardings: dict[str, Any]) -> None:
    """Every rank draws the batches of all ranks, for its unsharded copy to learn from."""
    torch.manual_seed(0)
    unsharded = collection("cpu")
    sharded = shard(unsharded, shardings)
    optimizer = torch.optim.SGD(unsharded.parameters(), lr=LEARNING_RATE)
    torch.manual_seed(1)
    for _ in range(STEPS):
        batches = [random_batch() for _ in range(dist.get_world_size())]
        expected = [embed(unsharded, batch) for batch in batches]
        found = embed(sharded, batches[dist.get_rank()])
        torch.testing.assert_close(found, expected[dist.get_rank()])

        # The sharded tables' optimizer is fused into their backward pass.
        torch.autograd.backward(error(found))
        optimizer.zero_grad()
        torch.autograd.backward(torch.stack([error(rows) for rows in expected]).mean())
        optimizer.step()


def main() -> None:
    serrate.torch.install()
    dist.init_process_group("gloo")
    ranks = dist.get_world_size()
    for name, shardings in {
        "row_wise": {table: row_wise(compute_kernel="fused") for table in TABLES},
        "table_wise": {
            table: table_wise(i % ranks, compute_kernel="fused") for i, table in enumerate(TABLES)
        },
    }.items():
        before = serrate.torch.call_counts()["jagged_unique_indices"]
        train(shardings)
        calls = serrate.torch.call_counts()["jagged_unique_indices"] - before
        if calls < STEPS:
            raise SystemExit(f"{name}: only {calls} of {STEPS} batches were deduplicated")
        if dist.get_rank() == 0:
            print(f"{name}: matches the unsharded model over {STEPS} steps")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
