"""Puts serrate's kernels behind the operators of FBGEMM and PyTorch."""

import threading
import warnings
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ._autograd import intercept
from ._library import Kernel
from ._operator import OPERATORS, Operator, has_quantized_tensors

PROVEN_ON_CUDA: frozenset[str] = frozenset()
"""The operators whose CUDA kernels have passed on real hardware."""

_lock = threading.Lock()
_installed: dict[str, tuple[list[Kernel], ExitStack]] = {}


def install(*, pooling: bool = False, cuda: bool = False) -> list[str]:
    """Serves `torch.ops.fbgemm.*` with serrate's kernels, and returns the names it now serves.

    Call it once in each process, before the first batch. Calling it again changes nothing, except
    to add what its options ask for. An operator whose schema is not the one that serrate knows
    keeps its own kernel, with a warning.

    With `pooling`, it also serves `torch.quantized_max_pool1d` and `2d`; FBGEMM is then optional.
    CUDA kernels are replaced only where serrate's have passed on real hardware, or with `cuda`.

    >>> "permute_2D_sparse_data" in install()
    True
    >>> uninstall()
    """
    namespaces = ["aten"] if pooling and has_quantized_tensors() else []
    try:
        import_module("fbgemm_gpu")
        namespaces.append("fbgemm")
    except ModuleNotFoundError as error:
        if error.name != "fbgemm_gpu":
            raise
        if not pooling:
            raise ModuleNotFoundError(
                "install() replaces FBGEMM's kernels, and FBGEMM is not installed. "
                "Install fbgemm-gpu or fbgemm-gpu-cpu, or call torch.ops.serrate directly.",
                name=error.name,
            ) from error
    with _lock:
        for declared in OPERATORS.values():
            if declared.replaces in namespaces:
                _replace(declared, cuda or declared.name in PROVEN_ON_CUDA)
        return sorted(_installed)


def uninstall() -> None:
    """Brings back every kernel that `install` replaced."""
    with _lock:
        while _installed:
            _, (_, undo) = _installed.popitem()
            undo.close()


def _replace(declared: Operator, cuda: bool) -> None:
    kernels = [kernel for kernel in declared.kernels if cuda or kernel.dispatch_key == "CPU"]
    if declared.name in _installed:
        if len(_installed[declared.name][0]) >= len(kernels):
            return
        _installed.pop(declared.name)[1].close()
    packet = getattr(getattr(torch.ops, str(declared.replaces)), declared.name, None)
    target = getattr(packet, "default", None)
    if target is None:  # An older release, without this operator.
        return
    if not kernels[0].fits(target):
        warnings.warn(
            f"serrate leaves {target.name()} alone: its schema is {target._schema}, "
            f"and serrate knows {kernels[0].schema}",
            stacklevel=3,
        )
        return

    _silence_override_notice()
    with_gradient = declared.gradient is not None and not _lacks_gradient(target)
    with ExitStack() as undo:
        library = torch.library.Library(target.namespace, "IMPL")
        undo.callback(library._destroy)
        for kernel in kernels:
            if declared.stand_in is not None:
                for key in (kernel.dispatch_key, f"Autograd{kernel.dispatch_key}"):
                    library.impl(target, declared.stand_in, key)
                continue
            undo.callback(
                kernel.register(target, quantized=declared.quantized, guards_autograd=with_gradient)
            )
        if with_gradient and declared.stand_in is None:
            keys = [kernel.dispatch_key for kernel in kernels]

            def is_served(*arguments: Any) -> bool:
                tensors = (t for t in tree_leaves(arguments) if isinstance(t, Tensor))
                return all(t.device.type.upper() in keys for t in tensors)

            intercept(library, target, keys, declared.overload, is_served)
        # Tracing remembers which kernel served each dispatch key.
        target._dispatch_cache.clear()
        undo.callback(target._dispatch_cache.clear)
        _installed[declared.name] = (kernels, undo.pop_all())


def _lacks_gradient(target: torch._ops.OpOverload) -> bool:
    """Whether `target` runs but has no gradient. Giving it one would change how a model trains."""
    has = target.has_kernel_for_dispatch_key
    keys = torch._C.DispatchKey
    return has(keys.CPU) and not has(keys.Autograd) and not has(keys.AutogradCPU)


@cache
def _silence_override_notice() -> None:
    """torch prints a notice the first time that any kernel is replaced. Asked for from Python it is
    a warning, which can be filtered, so this replaces a kernel of no consequence first."""
    libraries = [torch.library.Library("_serrate", "FRAGMENT") for _ in range(2)]
    libraries[0].define("notice() -> ()")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for library in libraries:
            library.impl("notice", lambda: None, "CPU", allow_override=True)
    for library in reversed(libraries):
        library._destroy()
