"""The specification's golden cases, through torch: on serrate, and on FBGEMM where they agree."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.utils._pytree import tree_leaves

pytest.importorskip("tomllib", reason="needs Python 3.11")

from golden_cases import CASES, DTYPES, read, read_arguments
from serrate.torch._operator import OPERATORS
from support import assert_same

NO_CPU_KERNEL = ("keyed_jagged_index_select_dim1", "jagged_unique_indices")
# FBGEMM has these too, but `install()` replaces only the operators that they call.
SERVED_BY_PARTS = ("jagged_to_padded_dense",)


def expected_results(path: Path) -> list[torch.Tensor] | None:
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


def check(namespace: Any, path: Path) -> None:
    name, arguments = path.parent.name, read_arguments(path)
    operator, expected = getattr(namespace, name), expected_results(path)
    if expected is None:
        with pytest.raises(RuntimeError if namespace is torch.ops.serrate else Exception):
            operator(**arguments)
        return
    results = operator(**arguments)
    if name == "dense_to_jagged":  # It also hands back the offsets that it was given.
        results = results[0]
    assert_same([result for result in tree_leaves(results) if result is not None], expected)


def label(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def fbgemm_agrees(path: Path) -> bool:
    name = path.parent.name
    in_fbgemm = OPERATORS[name].replaces is not None or name in SERVED_BY_PARTS
    return in_fbgemm and name not in NO_CPU_KERNEL and "differs" not in read(path)


def test_the_cases_are_found() -> None:
    assert len(CASES) > 100


@pytest.mark.parametrize("path", CASES, ids=label)
def test_on_serrate(path: Path) -> None:
    check(torch.ops.serrate, path)


@pytest.mark.parametrize("path", list(filter(fbgemm_agrees, CASES)), ids=label)
def test_on_fbgemm(fbgemm: Any, path: Path) -> None:
    check(fbgemm, path)
