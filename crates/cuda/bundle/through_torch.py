"""Holds `torch.ops.serrate` on a device equal to the CPU: goldens, a side stream and a graph."""

import argparse
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import serrate.torch  # noqa: F401
from golden_cases import CASES, read_arguments

OPS = torch.ops.serrate


def moved(tree: Any, device: str) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.to(device), tree)


def assert_same(found: Any, expected: Any, label: str) -> None:
    found, expected = (tree_leaves(moved(tree, "cpu")) for tree in (found, expected))
    torch.testing.assert_close(
        found, expected, rtol=0, atol=0, equal_nan=True, msg=lambda why: f"{label}: {why}"
    )


def outcome(name: str, arguments: dict[str, Any], device: str) -> Any:
    """The results, or `None` after an error, which a device reports at the next call."""
    try:
        results = moved(getattr(OPS, name)(**moved(arguments, device)), "cpu")
        torch.get_device_module(device).synchronize()
        OPS.asynchronous_complete_cumsum(torch.zeros(0, dtype=torch.int32, device=device))
    except RuntimeError:
        return None
    return [results]


def goldens(device: str) -> int:
    # The planner has no kernel for a device.
    cases = [path for path in CASES if path.parent.name != "balanced_boundaries"]
    for path in cases:
        arguments = read_arguments(path)
        found, expected = (outcome(path.parent.name, arguments, on) for on in (device, "cpu"))
        assert (found is None) == (expected is None), f"{path}: only one device refuses it"
        assert_same(found, expected, str(path))
    assert cases, "no golden cases were found"
    return len(cases)


def random_batch() -> list[Tensor]:
    lengths = (torch.randperm(4 * 5000) % 5).int()
    sizes, cuts = torch.tensor([100, 0, 7, 250]), torch.tensor([0, 10, 10, 600, 900])
    return [lengths, torch.randint(1000, (40_000,)), sizes, cuts, torch.randperm(4).int()]


def calls(lengths: Tensor, ids: Tensor, sizes: Tensor, cuts: Tensor, order: Tensor) -> Any:
    """Calls whose output sizes are known, so that none of them may wait for the device."""
    offsets = OPS.asynchronous_complete_cumsum(lengths)
    return (
        OPS.block_bucketize_sparse_features(lengths, ids, True, True, sizes, 4),
        OPS.block_bucketize_sparse_features(
            lengths, ids, False, False, sizes, 4, block_bucketize_pos=[cuts] * 4
        ),
        OPS.permute_2D_sparse_data(order, lengths.view(4, -1), ids, None, len(ids)),
        OPS.jagged_to_padded_dense(ids, [offsets], [3], 0.0),
    )


def streams_and_graphs() -> None:
    batch = random_batch()
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = moved(batch, "cuda")
        assert_same(calls(*inputs), calls(*batch), "a side stream")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls(*inputs)
    for _ in range(3):
        batch = random_batch()
        for target, source in zip(inputs, batch, strict=True):
            target.copy_(source)
        graph.replay()
        assert_same(results, calls(*batch), "a graph")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    torch.manual_seed(0)
    print(f"summary: {goldens(device)} golden cases on {device}")
    if device == "cuda":
        streams_and_graphs()
    else:
        calls(*random_batch())
        print("summary: streams and graphs were skipped")


if __name__ == "__main__":
    main()
