"""Times the rows of `cargo xtask compare` on a device, beside FBGEMM's kernels for it."""

import argparse
import os
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from through_torch import assert_same, moved

import batches
from timing import tensors

MODULES = ["bucketize", "permute", "scan", "select", "jagged"]
# These stand for one request and for one data set, whatever the scale.
UNSCALED = {"request", "ratings"}
Call = Callable[[], Any]


def scaled(recipe: batches.Recipe, scale: int) -> batches.Recipe:
    def lengths(rng: np.random.Generator) -> Any:
        return np.hstack([recipe.lengths(rng) for _ in range(scale)])

    return recipe if recipe.name in UNSCALED else replace(recipe, lengths=lengths)


def medians(contenders: list[Call], device: str) -> list[float]:
    """Seconds per call, launch and allocation included, of contenders that take turns."""
    wait = torch.get_device_module(device).synchronize

    def lap(call: Call, repeats: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        wait()
        return (time.perf_counter() - start) / repeats

    repeats = [max(1, int(0.005 / min(lap(call, 1), lap(call, 1)))) for call in contenders]
    laps = [list(map(lap, contenders, repeats)) for _ in range(7)]
    return [statistics.median(column) for column in zip(*laps, strict=True)]


def serrate_calls(built: list[batches.Batch], modules: list[str]) -> Iterator[tuple[str, str, Any]]:
    """The rows that are one call of an operator, which gradients are not."""
    for module in modules:
        for row in import_module(f"rows.{module}").rows(built, False):
            if isinstance(getattr(row.ours, "func", None), torch._ops.OpOverloadPacket):
                yield row.family, row.label, row.ours


def peers(name: str, device: str) -> dict[str, Any]:
    has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key
    found = {}
    if hasattr(torch.ops.fbgemm, name) and has_kernel(f"fbgemm::{name}", device.upper()):
        found["FBGEMM"] = getattr(torch.ops.fbgemm, name)
    if name == "permute_2D_sparse_data" and device == "cuda":
        found["Triton"] = import_module("triton_permute_2d").triton_permute_2d_sparse_data
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the samples")
    parser.add_argument("--batch", default=os.environ.get("SERRATE_BATCH", ""), help="a regex")
    options = parser.parse_args()
    device = options.device
    if device == "cuda":
        torch.ops.load_library(Path(os.environ["SERRATE_PEERS"]) / "fbgemm_gpu_py.so")
        print(f"summary: {torch.cuda.get_device_name()}, torch {torch.__version__}")
    else:
        import_module("fbgemm_gpu")
        print("summary: a rehearsal on the CPU")

    torch.manual_seed(3)
    recipes = (recipe for recipe in batches.standard() if re.search(options.batch, recipe.name))
    built = [scaled(recipe, options.scale).build() for recipe in recipes]
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    bandwidth = {}
    print(f"{'':48}{'peer':>8}{'peer µs':>10}{'serrate µs':>12}{'copy µs':>10}{'speed-up':>10}")
    # The targets at larger scales are for the first two families.
    for family, label, call in serrate_calls(built, MODULES if options.scale == 1 else MODULES[:2]):
        args, keywords = moved((call.args, call.keywords), device)
        ours = partial(call.func, *args, **keywords)
        assert_same(result := ours(), call(), f"{family} {label}")
        size = sum(tensor.nbytes for tensor in tensors((args, keywords, result)))
        source = torch.randint(99, (size // 8 + 1,), dtype=torch.int32, device=device)
        copy = partial(source.clone().copy_, source)
        for peer_name, peer in peers(call.func.__name__, device).items():
            try:
                times = medians([partial(peer, *args, **keywords), ours, copy], device)
            except RuntimeError as error:
                print(f"summary: {peer_name} failed on {family} {label}: {str(error)[:60]!r}")
                continue
            ratios[f"{family} over {peer_name}"][label] = speedup = times[0] / times[1]
            if family == "permute" and label.startswith("history"):
                bandwidth[label] = times[2] / times[1]
            micros = "{:10.1f}{:12.1f}{:10.1f}".format(*(seconds * 1e6 for seconds in times))
            print(f"{f'{family} {label}':48}{peer_name:>8}{micros}{speedup:9.2f}x", flush=True)

    for name, rows in ratios.items():
        mean, worst = statistics.geometric_mean(rows.values()), min(rows, key=rows.__getitem__)
        print(f"summary: {name:26} geomean {mean:5.2f}x, worst {rows[worst]:5.2f}x ({worst})")
    if sequence := ratios["bucketize over FBGEMM"].get("history sequence"):
        print(f"summary: bucketize history sequence {sequence:.2f}x")
    for label, share in bandwidth.items():
        print(f"summary: permute {label} runs at {share:.0%} of a copy's speed")


if __name__ == "__main__":
    main()
