"""Declares the operators of `torch.ops.serrate`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ._autograd import Backward, Gradient, intercept, needs_recording
from ._library import KERNELS, Kernel

BOOK = "https://serrate-rs.github.io/serrate/"

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class Operator:
    """An operator of `torch.ops.serrate`, and the namespace of the one that it can replace."""

    name: str
    kernels: list[Kernel]
    replaces: str | None
    quantized: bool
    gradient: Gradient | None = None
    stand_in: Callable[..., Any] | None = None
    """What `install` registers instead of the kernels, to raise upstream's type of exception."""

    @property
    def overload(self) -> torch._ops.OpOverload:
        overload: torch._ops.OpOverload = getattr(torch.ops.serrate, self.name).default
        return overload


OPERATORS: dict[str, Operator] = {}

_public = torch.library.Library("serrate", "FRAGMENT")
_recorders = torch.library.Library("_serrate", "FRAGMENT")


def operator(
    page: str, *, replaces: str | None = "fbgemm", quantized: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declares the operator with the decorated function's name, whose kernels are in Rust.

    The function's body is the fake kernel: it gives the shapes and dtypes of the results, for
    tracing. What comes back has its signature and docstring, and calls the operator.

    `page` is the operator's page in the book, `replaces` the namespace of the operator that
    `install` replaces with it, and `quantized` whether it also takes quantized tensors.
    """

    def declare(fake: Callable[P, R]) -> Callable[P, R]:
        name = fake.__name__
        kernels = [kernel for kernel in KERNELS if kernel.name == name]
        if not kernels:
            raise ImportError(f"the compiled library has no {name}; rebuild it")
        OPERATORS[name] = Operator(name, kernels, replaces, quantized)
        _public.define(kernels[0].schema, tags=[torch.Tag.pt2_compliant_tag])
        torch.library.register_fake(f"serrate::{name}", _on_one_device(fake), lib=_public)
        packet = getattr(torch.ops.serrate, name)

        @wraps(fake)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            result: R = packet(*args, **kwargs)
            return result

        call.__doc__ = f"{(fake.__doc__ or '').rstrip()}\n\n    See {BOOK}{page}.html\n"
        packet.__doc__ = packet.default.__doc__ = call.__doc__
        return call

    return declare


def _on_one_device(fake: Callable[P, R]) -> Callable[P, R]:
    """One meta tensor among real ones sends a call here, which would return unwritten memory."""

    @wraps(fake)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        devices = {t.device for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)}
        if len(devices) > 1 and torch.device("meta") in devices:
            found = " and ".join(sorted(map(str, devices)))
            raise RuntimeError(f"{fake.__name__}: the tensors must be on one device, not {found}")
        return fake(*args, **kwargs)

    return checked


def gradient(function: Callable[..., Any], *names: str) -> Callable[[Backward], Backward]:
    """Makes an operator differentiable in the arguments `names`.

    The decorated function gets the call's arguments as attributes of its first parameter, then the
    gradient of each result (lists flattened; `None` for integer and absent results). It returns one
    gradient for each name. Of the arguments in `names`, only the shapes are kept.
    """

    def declare(backward: Backward) -> Backward:
        declared = OPERATORS[function.__name__]
        declared.gradient = Gradient(declared.overload, names, backward)
        return backward

    return declare


def unknown_size(hint: int | None) -> int:
    """In a fake kernel, a size that depends on the data, unless the caller has given it."""
    return torch.library.get_ctx().new_dynamic_size() if hint is None else hint  # type: ignore[return-value]


def register_all() -> None:
    """Puts the Rust kernels behind every declared operator."""
    for declared in OPERATORS.values():
        overload = declared.overload
        rule = declared.gradient or Gradient(overload, (), partial(_no_gradient, declared.name))
        # One that returns plain numbers too only describes its inputs, and has nothing to record.
        recordable = all("Tensor" in str(result.type) for result in overload._schema.returns)
        for kernel in declared.kernels:
            kernel.register(overload, quantized=False, guards_autograd=recordable)
            if declared.quantized and has_quantized_tensors():
                kernel.register(overload, quantized=True, guards_autograd=False)
        if not recordable:
            _public.impl(overload, torch.library.fallthrough_kernel, "Autograd")
            continue
        signature = declared.kernels[0].schema.partition(" -> ")[0]
        _recorders.define(f"{signature} -> Tensor[][]")
        _recorders.impl(declared.name, rule.record_for_rust, "CompositeImplicitAutograd")
        devices = [kernel.dispatch_key for kernel in declared.kernels]
        intercept(_public, overload, devices, rule.record, needs_recording)
        _public.impl(overload, _on_meta(rule), "AutogradMeta")


def _no_gradient(name: str, *_: Any) -> tuple[()]:
    """What torch does for upstream's operators that have no gradient."""
    warnings.warn(f"serrate::{name} has no gradient, so none passes through it", stacklevel=1)
    return ()


def _on_meta(rule: Gradient) -> Callable[..., Any]:
    def kernel(*arguments: Any) -> Any:
        if needs_recording(*arguments):
            return rule.record(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return rule.operator(*arguments)

    return kernel


def has_quantized_tensors() -> bool:
    """Whether this torch still has its deprecated quantized tensors."""
    return hasattr(torch.ops.aten, "empty_quantized")


def call_counts() -> dict[str, int]:
    """The calls that each operator has served in this process, under any namespace.

    >>> before = call_counts()["invert_permute"]
    >>> _ = torch.ops.serrate.invert_permute(torch.tensor([1, 0]))
    >>> call_counts()["invert_permute"] - before
    1
    """
    return {name: sum(k.calls for k in declared.kernels) for name, declared in OPERATORS.items()}
