"""Reads the golden cases as torch's arguments, for the binding's tests and the GPU bundle."""

from pathlib import Path
from typing import Any

import tomllib
import torch

from serrate.torch._operator import OPERATORS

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

# The cases of `torch.ops.serrate`. Pooling's are not in aten's terms, so only Rust runs them.
CASES = [
    path
    for path in sorted(Path(__file__).parents[1].glob("*/*.toml"))
    if path.parent.name in OPERATORS and OPERATORS[path.parent.name].replaces != "aten"
]


def read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def read_arguments(path: Path) -> dict[str, Any]:
    """The case's keyword arguments, with their tensors on the CPU."""
    return {name: _argument(name, value) for name, value in read(path)["args"].items()}


def _argument(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_argument(name, item) for item in value]
    if not isinstance(value, dict):
        return value
    (kind,) = value.keys() & DTYPES.keys()
    # A case has no boolean tensors, so it gives these flags as bytes.
    dtype = torch.bool if name == "keep_orig_idx_per_feature" else DTYPES[kind]
    return torch.tensor(value[kind], dtype=dtype).reshape(value.get("shape", [-1]))
