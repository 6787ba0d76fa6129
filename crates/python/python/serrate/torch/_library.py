"""Loads the Rust library, and registers its kernels with torch's dispatcher."""

import ctypes
import re
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, takewhile
from pathlib import Path

import torch

OLDEST_TORCH = (2, 10)


def _require_stable_abi(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_TORCH:
        raise ImportError(
            f"serrate needs torch 2.10 or later, the first with the stable C ABI that it uses; "
            f"this is torch {version}"
        )


def _load() -> ctypes.CDLL:
    _require_stable_abi(torch.__version__)
    package = Path(__file__).parent.parent
    # In a wheel, or where `environment.sh` leaves it in a checkout.
    found = chain(package.glob("_native/*"), package.parent.glob("libserrate_python.*"))
    path = next((p for p in found if p.suffix in (".so", ".dylib", ".dll")), None)
    if path is None:
        raise ImportError(f"{package} lacks its compiled library; install serrate with pip")
    library = ctypes.CDLL(str(path))
    for name, result, arguments in [
        ("load", c_char_p, []),
        ("schema", c_char_p, [c_size_t]),
        ("dispatch_key", c_char_p, [c_size_t]),
        ("calls", c_uint64, [c_size_t]),
        ("register", c_char_p, [c_size_t, c_char_p, c_char_p, c_bool, POINTER(c_void_p)]),
        ("unregister", None, [c_void_p]),
    ]:
        function = getattr(library, f"serrate_{name}")
        function.restype, function.argtypes = result, arguments
    if error := library.serrate_load():
        raise ImportError(f"serrate cannot run on torch {torch.__version__}: {error.decode()}")
    return library


_library = _load()


@dataclass(frozen=True)
class Kernel:
    """One operator's Rust implementation for one kind of device."""

    index: int
    schema: str
    dispatch_key: str

    @property
    def name(self) -> str:
        return self.schema.partition("(")[0]

    @property
    def calls(self) -> int:
        return int(_library.serrate_calls(self.index))

    def fits(self, operator: torch._ops.OpOverload) -> bool:
        """Whether `operator` has this kernel's schema. The kernel reads its arguments by it."""
        ours = torch._C.parse_schema(f"{operator.namespace}::{self.schema}")
        return str(ours) == str(operator._schema)

    def register(
        self, operator: torch._ops.OpOverload, *, quantized: bool, guards_autograd: bool
    ) -> Callable[[], None]:
        """Puts the kernel behind `operator`, and returns the function that undoes it."""
        if not self.fits(operator):
            raise RuntimeError(f"{operator._schema} is not {self.schema}")
        key = f"Quantized{self.dispatch_key}" if quantized else self.dispatch_key
        handle = c_void_p()
        if error := _library.serrate_register(
            self.index, operator.namespace.encode(), key.encode(), guards_autograd, handle
        ):
            raise RuntimeError(error.decode())
        return partial(_library.serrate_unregister, handle)


def _kernels() -> list[Kernel]:
    kernels = [
        Kernel(index, schema.decode(), _library.serrate_dispatch_key(index).decode())
        for index, schema in enumerate(takewhile(bool, map(_library.serrate_schema, count())))
    ]
    # ROCm builds also call their devices CUDA.
    return [k for k in kernels if k.dispatch_key != "CUDA" or torch.version.cuda]


KERNELS = _kernels()
