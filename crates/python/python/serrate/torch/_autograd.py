"""Gradients that cost nothing in the calls that need none.

An autograd kernel written in Python adds 5 µs to every call, more than a small batch takes. So a
differentiable operator has none. Its Rust kernel looks at its own arguments, and sends the call
back to `record` if one requires a gradient. Tracing, tensor subclasses and `torch.func` take a call
away before it reaches that kernel, so `intercept` catches those calls at their dispatch keys.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

Backward = Callable[..., Any]


@dataclass(frozen=True)
class Gradient:
    """How to differentiate `operator` with respect to the arguments in `names`."""

    operator: torch._ops.OpOverload
    names: tuple[str, ...]
    backward: Backward

    def record(self, *positional: Any) -> Any:
        """Calls the operator and adds it to the autograd graph."""
        declared = self.operator._schema.arguments
        # The dispatcher leaves out trailing arguments that equal their defaults.
        values = [*positional, *(a.default_value for a in declared[len(positional) :])]
        arguments = {a.name: value for a, value in zip(declared, values, strict=True)}
        inputs = tree_leaves([arguments[name] for name in self.names])
        run = _Run(self, arguments)
        outputs = _Recorded.apply(run, *inputs)
        return tree_unflatten(outputs, run.structure)


class _Run:
    """One recorded call."""

    structure: Any

    def __init__(self, gradient: Gradient, arguments: dict[str, Any]) -> None:
        self.gradient, self.arguments = gradient, arguments


def _is_differentiable(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _versions(tree: Any) -> list[int]:
    return [t._version for t in tree_leaves(tree) if isinstance(t, Tensor) and not t.is_inference()]


class _Recorded(torch.autograd.Function):
    # Tensors are kept on `ctx`, not saved: a hook on saved tensors may raise to stop a checkpoint's
    # recomputation, and its exception could not cross the Rust kernel that called us.

    @staticmethod
    def forward(ctx: Any, run: _Run, *_: Any) -> tuple[Any, ...]:
        ctx.gradient = gradient = run.gradient
        outputs, run.structure = tree_flatten(gradient.operator(*run.arguments.values()))
        ctx.set_materialize_grads(False)
        ctx.zeros = [
            (t.shape, t.dtype, t.device) if _is_differentiable(t) else None for t in outputs
        ]
        ctx.kept = run.arguments | {
            name: tree_map_only(Tensor, lambda t: t.shape, run.arguments[name])
            for name in gradient.names
        }
        ctx.versions = _versions(ctx.kept)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        gradient = ctx.gradient
        if _versions(ctx.kept) != ctx.versions:
            raise RuntimeError(
                f"an argument of {gradient.operator} that its gradient needs "
                f"has been modified by an inplace operation"
            )
        filled = [
            torch.zeros(like[0], dtype=like[1], device=like[2]) if grad is None and like else grad
            for grad, like in zip(grads, ctx.zeros, strict=True)
        ]
        results = tree_leaves(gradient.backward(SimpleNamespace(**ctx.kept), *filled))
        wanted = ctx.needs_input_grad[1:]
        return None, *(r if want else None for r, want in zip(results, wanted, strict=True))


def intercept(
    library: torch.library.Library,
    operator: torch._ops.OpOverload,
    devices: Iterable[str],
    divert: Callable[..., Any],
    when: Callable[..., bool],
) -> None:
    """Takes autograd out of `operator`'s way on `devices`, and sends to `divert` those calls that
    would not reach its Rust kernel and for which `when` holds."""
    for device in devices:
        library.impl(operator, torch.library.fallthrough_kernel, f"Autograd{device}")
    for key in ("PythonTLSSnapshot", "FuncTorchDynamicLayerFrontMode"):
        usual = torch.library.get_kernel(operator, key)

        def kernel(keyset: Any, *arguments: Any, usual: Any = usual) -> Any:
            return divert(*arguments) if when(*arguments) else usual.call_boxed(keyset, *arguments)

        library.impl(operator, kernel, key, with_keyset=True)


def needs_recording(*arguments: Any) -> bool:
    """Whether autograd must see a call with these arguments."""
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
