"""The specification's golden cases, through torch: on serrate, and on FBGEMM where they agree."""

import json
import re
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves

from serrate.torch._operator import OPERATORS
from support import assert_same

tomllib = pytest.importorskip("tomllib", reason="needs Python 3.11")

DTYPES = {
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

NO_CPU_KERNEL = ("keyed_jagged_index_select_dim1", "jagged_unique_indices")

# Pooling's cases are not in aten's terms; its own tests run them.
CASES = [
    path
    for path in sorted(Path(__file__).parents[3].glob("golden/*/*.toml"))
    if path.parent.name in OPERATORS and OPERATORS[path.parent.name].replaces != "aten"
]


def read(path):
    return tomllib.loads(path.read_text())


def argument(value):
    if isinstance(value, list):
        return [argument(item) for item in value]
    if not isinstance(value, dict):
        return value
    (name,) = value.keys() & DTYPES.keys()
    return torch.tensor(value[name], dtype=DTYPES[name]).reshape(value.get("shape", [-1]))


def expected_results(path):
    """The tensors that the snapshot shows, or `None` if it shows an error."""
    _, returns, rows = path.with_suffix(".snap").read_text().partition("\nreturns\n")
    if not returns:
        return None
    results = []
    pattern = rf" ({'|'.join(DTYPES)}) (\[.*?\])(?: of shape (.*))?$"
    for name, values, shape in re.findall(pattern, rows, re.MULTILINE):
        tensor = torch.tensor(json.loads(values.replace("inf", "Infinity")), dtype=DTYPES[name])
        results.append(tensor.reshape(json.loads(shape)) if shape else tensor)
    return results


def check(namespace, path):
    name = path.parent.name
    arguments = {key: argument(value) for key, value in read(path)["args"].items()}
    if "keep_orig_idx_per_feature" in arguments:
        arguments["keep_orig_idx_per_feature"] = arguments["keep_orig_idx_per_feature"].bool()
    operator, expected = getattr(namespace, name), expected_results(path)
    if expected is None:
        with pytest.raises(RuntimeError if namespace is torch.ops.serrate else Exception):
            operator(**arguments)
        return
    results = operator(**arguments)
    if name == "dense_to_jagged":  # It also hands back the offsets that it was given.
        results = results[0]
    assert_same([result for result in tree_leaves(results) if result is not None], expected)


def label(path):
    return f"{path.parent.name}/{path.stem}"


def fbgemm_agrees(path):
    name = path.parent.name
    has_kernel = OPERATORS[name].replaces and name not in NO_CPU_KERNEL
    return has_kernel and "differs" not in read(path)


def test_the_cases_are_found():
    assert len(CASES) > 100


@pytest.mark.parametrize("path", CASES, ids=label)
def test_on_serrate(path):
    check(torch.ops.serrate, path)


@pytest.mark.parametrize("path", list(filter(fbgemm_agrees, CASES)), ids=label)
def test_on_fbgemm(fbgemm, path):
    check(fbgemm, path)
