"""Times the loader beside pyarrow's iter_batches plus a KeyedJaggedTensor, and its peak memory.

cargo build --release --example load
python crates/data/peer/bench.py target/release/examples/load
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from torchrec.sparse.jagged_tensor import KeyedJaggedTensor

# The 26 features of MLPerf's DLRM-DCNv2: ids per sample, and table rows.
BAG_LENGTHS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
TABLE_ROWS = [
    40_000_000, 39_060, 17_295, 7_424, 20_265, 3, 7_122, 1_543, 63, 40_000_000, 3_067_956,
    405_282, 10, 2_209, 11_938, 155, 4, 976, 14, 40_000_000, 40_000_000, 40_000_000, 590_152,
    12_973, 108, 36,
]  # fmt: skip
KEYS = [f"f{feature}" for feature in range(len(TABLE_ROWS))]
ROWS = 262_144


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    batch_size: int = 8192
    shuffled: bool = False
    epochs: int = 3


CASES = [
    Case("Multi-hot, batch 8192", "multi-hot"),
    Case("Multi-hot, batch 256", "multi-hot", batch_size=256),
    Case("Multi-hot, one row group", "one-group"),
    Case("Multi-hot, Zstandard", "zstd"),
    Case("Bags of uneven length, 32-bit ids", "uneven"),
    Case("Multi-hot, shuffled (the peer is not)", "multi-hot", shuffled=True),
]


def table(uneven: bool = False) -> pa.Table:
    """Skewed ids: a few popular rows, spread over each table."""
    rng = np.random.default_rng(1)
    columns = {}
    for key, length, size in zip(KEYS, BAG_LENGTHS, TABLE_ROWS, strict=True):
        lengths = rng.poisson(length, ROWS) if uneven else np.full(ROWS, length)
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        ids = (size * rng.random(offsets[-1]) ** 3).astype(np.int64) * 2_654_435_761 % size
        columns[key] = pa.ListArray.from_arrays(offsets, ids.astype(np.int32) if uneven else ids)
    return pa.table(columns)


def write(path: Path, copies: int = 1, group: int = 32_768, codec: str = "snappy") -> None:
    rows = table(uneven=path.stem == "uneven")
    with pq.ParquetWriter(path, rows.schema, compression=codec) as writer:
        for _ in range(copies):
            writer.write_table(rows, row_group_size=group)


WRITERS: dict[str, Callable[[Path], None]] = {
    "multi-hot": write,
    "uneven": write,
    "one-group": lambda path: write(path, group=ROWS),
    "zstd": lambda path: write(path, codec="zstd"),
    "tenfold": lambda path: write(path, copies=10),
}


def prepared(folder: Path, name: str) -> Path:
    path = folder / f"{name}.parquet"
    if not path.exists():
        WRITERS[name](path)
    return path


def peer_batches(path: Path, batch_size: int) -> Iterator[KeyedJaggedTensor]:
    for batch in pq.ParquetFile(path).iter_batches(batch_size, columns=KEYS):
        lengths = np.concatenate([pc.list_value_length(c).to_numpy() for c in batch.columns])
        ids = np.concatenate([c.flatten().to_numpy() for c in batch.columns], dtype=np.int64)
        yield KeyedJaggedTensor(KEYS, torch.from_numpy(ids), lengths=torch.from_numpy(lengths))


def run_peer(path: Path, case: Case) -> dict[str, float]:
    started = time.perf_counter()
    batches = (batch for _ in range(case.epochs) for batch in peer_batches(path, case.batch_size))
    ids = sum(batch.values().numel() for batch in batches)
    return {"ids": ids, "seconds": time.perf_counter() - started}


def run_ours(program: Path, path: Path, case: Case, threads: int) -> dict[str, float]:
    command = [str(program), str(path), "--columns", ",".join(KEYS), "--threads", str(threads)]
    command += ["--batch-size", str(case.batch_size), "--epochs", str(case.epochs)]
    command += ["--seed", "1"] if case.shuffled else []
    result: dict[str, float] = json.loads(subprocess.check_output(command))
    return result


def speed(args: argparse.Namespace, folder: Path) -> None:
    print("| Case | serrate, M ids/s | pyarrow + KJT, M ids/s | Ratio |\n|---|---|---|---|")
    for case in (case for case in CASES if args.only in case.name):
        path = prepared(folder, case.file)
        # The two take turns, so that a change in the machine's load touches both.
        pairs = [
            (run_ours(args.program, path, case, args.threads), run_peer(path, case))
            for _ in range(args.repeats)
        ]
        if any(ours["ids"] != peer["ids"] for ours, peer in pairs):
            raise SystemExit(f"{case.name}: the two read different numbers of ids")
        ours, peer = (
            statistics.median(run["ids"] / run["seconds"] / 1e6 for run in runs)
            for runs in zip(*pairs, strict=True)
        )
        print(f"| {case.name} | {ours:.0f} | {peer:.0f} | {ours / peer:.1f}x |", flush=True)


def memory(args: argparse.Namespace, folder: Path) -> None:
    print(
        f"| Peak memory, MiB | {ROWS:,} rows | The same, 10 epochs | {10 * ROWS:,} rows |",
        "|---|---|---|---|",
        sep="\n",
    )
    for name, shuffled in (("In order", False), ("Shuffled", True)):
        runs = [("multi-hot", 1), ("multi-hot", 10), ("tenfold", 1)]
        cases = (Case(name, file, shuffled=shuffled, epochs=epochs) for file, epochs in runs)
        results = (run_ours(args.program, prepared(folder, c.file), c, args.threads) for c in cases)
        print(f"| {name} |", *(f"{r['peak_bytes'] / 2**20:.0f} |" for r in results), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the loader beside pyarrow.")
    parser.add_argument("program", type=Path, help="the built `load` example")
    parser.add_argument("--folder", type=Path, help="keep the generated files (4 GB) here")
    parser.add_argument("--only", default="", help="'memory', or a part of some cases' names")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pa.set_cpu_count(args.threads)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if args.only != "memory":
            speed(args, folder)
        if args.only in ("", "memory"):
            print()
            memory(args, folder)


if __name__ == "__main__":
    main()
