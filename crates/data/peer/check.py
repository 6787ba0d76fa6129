"""Holds the loader to pyarrow's reading: each column is read right, or refused with its cause.

cargo build --example load
python crates/data/peer/check.py target/debug/examples/load [FOLDER OF PARQUET FILES]...
"""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

Bags = list[list[int]]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ROWS = 300


def expected(column: pa.ChunkedArray) -> Bags | str:
    """The bags of `column`, or words that its refusal must hold."""
    item = column.type
    if pa.types.is_list(item) or pa.types.is_large_list(item) or pa.types.is_fixed_size_list(item):
        item = item.value_type
    if pa.types.is_dictionary(item):
        item = item.value_type
    if not (pa.types.is_integer(item) or pa.types.is_null(item)):
        return "not an integer or a list of integers"
    bags = [
        [] if row is None else row if isinstance(row, list) else [row] for row in column.to_pylist()
    ]
    for row, bag in enumerate(bags):
        if None in bag:
            return f"row {row}: the list holds a null"
    return [[value - 2**64 if value >= 2**63 else value for value in bag] for bag in bags]


def load(program: Path, path: Path, names: list[str], *flags: str) -> list[Bags] | str:
    """The bags of each column, or the error."""
    command = [str(program), str(path), "--columns", ",".join(names), "--print", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stderr
    columns: list[Bags] = [[] for _ in names]
    for batch in map(json.loads, done.stdout.splitlines()):
        values, samples = iter(batch["values"]), len(batch["lengths"]) // len(names)
        for bag, length in enumerate(batch["lengths"]):
            columns[bag // samples].append(list(itertools.islice(values, length)))
    return columns


def faults(program: Path, path: Path, table: pa.Table) -> Iterator[str]:
    wanted = {name: expected(table[name]) for name in table.column_names}
    readable = {name: bags for name, bags in wanted.items() if not isinstance(bags, str)}
    for name, cause in wanted.items():
        if isinstance(cause, str):
            error = load(program, path, [name])
            if not (isinstance(error, str) and cause in error and f'"{name}"' in error):
                yield f"{name} should be refused for {cause!r}, but gave {error!s:.200}"
    if readable:
        names, right = list(readable), list(readable.values())
        in_order = load(program, path, names, "--batch-size", "37")
        if in_order != right:
            yield f"reading in order gave {in_order!s:.300}"
        # A shuffle enters row groups in the middle.
        shuffled = load(program, path, names, "--seed", "1")
        if isinstance(shuffled, str) or rows_of(shuffled) != rows_of(right):
            yield f"shuffling gave {shuffled!s:.300}"
    print(f"{path.name}: {len(readable)} columns to read, {len(wanted) - len(readable)} to refuse")


def rows_of(columns: list[Bags]) -> list[tuple[list[int], ...]]:
    return sorted(zip(*columns, strict=True))


def every_type() -> pa.Table:
    rng = random.Random(1)
    columns = {}
    for name in INTEGERS:
        kind = pa.type_for_alias(name)
        low = 0 if name.startswith("u") else -(2 ** (kind.bit_width - 1))
        ids = [low, low + 2**kind.bit_width - 1, *rng.sample(range(100), 40)]
        bags = [
            rng.choices(ids, k=rng.randrange(5)) if rng.random() < 0.9 else None
            for _ in range(ROWS)
        ]
        columns[name] = pa.array([bag[0] if bag else None for bag in bags], kind)
        columns[f"{name}_dictionary"] = columns[name].dictionary_encode()
        columns[f"{name}_list"] = pa.array(bags, pa.list_(kind))
        columns[f"{name}_large"] = pa.array(bags, pa.large_list(kind))
        triples = [rng.choices(ids, k=3) for _ in range(ROWS)]
        columns[f"{name}_fixed"] = pa.array(triples, pa.list_(kind, 3))
    columns["nothing"] = pa.nulls(ROWS)
    columns["holed"] = pa.array([[row, None if row == 211 else 1] for row in range(ROWS)])
    columns["text"] = pa.array(map(str, range(ROWS))).dictionary_encode()
    columns["time"] = pa.array(range(ROWS), pa.duration("s"))
    columns["nested"] = pa.array([[[row]] for row in range(ROWS)])
    return pa.table(columns)


def generated(folder: Path) -> Iterator[tuple[Path, pa.Table]]:
    table = every_type()
    # With pages this small, pyarrow also writes some that hold no values.
    small = {"row_group_size": 130, "data_page_size": 64, "write_batch_size": 16}
    codecs = ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
    for turn, (codec, version) in enumerate(itertools.product(codecs, ["1.0", "2.0"])):
        path = folder / f"{codec}-{version}.parquet"
        pq.write_table(
            table,
            path,
            compression=codec,
            data_page_version=version,
            use_dictionary=turn % 3 > 0,
            use_compliant_nested_type=turn % 4 < 2,
            write_page_index=turn % 5 < 2,
            write_page_checksum=turn > 5,
            **small,
        )
        yield path, table
    for encoding in ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]:
        path, plain = folder / f"{encoding}.parquet", table.drop_columns("text")
        pq.write_table(plain, path, use_dictionary=False, column_encoding=encoding, **small)
        yield path, plain
    for codec, new in itertools.product(
        [None, "lz4", "zstd"], [pa.ipc.new_file, pa.ipc.new_stream]
    ):
        path = folder / f"{codec}-{new.__name__}.arrow"
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
            writer.write_table(table, max_chunksize=130)
        yield path, table

    parts = folder / "parts"
    parts.mkdir()
    for part, (start, rows) in enumerate([(0, 250), (250, 0), (250, 50)]):
        pq.write_table(table.slice(start, rows), parts / f"part-{part:05}.parquet")
    for name in ["_SUCCESS", ".part-00000.parquet.crc"]:
        (parts / name).write_text("crc")
    yield parts, table


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the loader against pyarrow.")
    parser.add_argument("program", type=Path, help="the built `load` example")
    parser.add_argument("folders", type=Path, nargs="*", help="more Parquet files to check")
    args = parser.parse_args()
    given = sorted(path for folder in args.folders for path in folder.rglob("*.parquet"))
    with tempfile.TemporaryDirectory() as scratch:
        files = [*generated(Path(scratch)), *((path, pq.read_table(path)) for path in given)]
        found = [
            f"{path.name}: {fault}"
            for path, table in files
            for fault in faults(args.program, path, table)
        ]
    if found:
        raise SystemExit("\n".join(found))
    print(f"All {len(files)} sources agree with pyarrow {pa.__version__}.")


if __name__ == "__main__":
    main()
