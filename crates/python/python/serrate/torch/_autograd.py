"""Gradients that cost nothing in the calls that need none.

An autograd kernel written in Python adds 5 µs to every call, more than a small batch takes. So an
operator has none. Its Rust kernel looks at its own arguments, and sends the call back
to `record` if one requires a gradient. Tracing, tensor subclasses and `torch.func` take a call
away before it reaches that kernel, so `intercept` catches those calls at their dispatch keys.
"""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

Backward = Callable[..., Any]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _flattened(values: Iterable[Any]) -> list[Any]:
    return [leaf for value in values for leaf in _as_list(value)]


def _refilled(models: Iterable[Any], leaves: Iterable[Any]) -> list[Any]:
    """The inverse of `_flattened`."""
    rest = iter(leaves)
    return [[next(rest) for _ in m] if isinstance(m, list | tuple) else next(rest) for m in models]


class Gradient:
    """How to differentiate `operator` with respect to the arguments in `names`."""

    def __init__(
        self, operator: torch._ops.OpOverload, names: tuple[str, ...], backward: Backward
    ) -> None:
        self.operator, self.names, self.backward = operator, names, backward
        self.parameters = [argument.name for argument in operator._schema.arguments]
        self.defaults = [argument.default_value for argument in operator._schema.arguments]
        self.has_one_result = len(operator._schema.returns) == 1

    def _results(self, positional: tuple[Any, ...]) -> list[Any]:
        # The dispatcher leaves out trailing arguments that equal their defaults.
        call = _Call(self, [*positional, *self.defaults[len(positional) :]])
        function = _Transformable if torch._C._are_functorch_transforms_active() else _Recorded
        outputs = function.apply(call, *_flattened(call.arguments))
        return _refilled(call.results, outputs)

    def record(self, *positional: Any) -> Any:
        """Calls the operator and adds it to the autograd graph."""
        results = self._results(positional)
        return results[0] if self.has_one_result else tuple(results)

    def record_for_rust(self, *positional: Any) -> list[list[Tensor]]:
        """The same, with each result as a list of its tensors."""
        return [[] if result is None else _as_list(result) for result in self._results(positional)]


class _Call:
    """One call on its way through `autograd.Function`, which takes and returns no lists."""

    def __init__(self, gradient: Gradient, arguments: list[Any]) -> None:
        self.gradient, self.arguments = gradient, arguments
        self.results: list[Any] = []

    def run(self, inputs: Iterable[Any]) -> tuple[Any, ...]:
        result = self.gradient.operator(*_refilled(self.arguments, inputs))
        self.results = [result] if self.gradient.has_one_result else list(result)
        return tuple(_flattened(self.results))

    def keep(self, ctx: Any, inputs: Iterable[Any], outputs: tuple[Any, ...]) -> None:
        """Tensors go on `ctx` and are not saved: a hook on saved tensors may raise to stop a
        checkpoint's recomputation, and its exception could not cross the Rust kernel."""
        ctx.gradient = gradient = self.gradient
        ctx.kept = dict(zip(gradient.parameters, _refilled(self.arguments, inputs), strict=True))
        for name in gradient.names:
            value = ctx.kept[name]
            if value is not None:
                is_list = isinstance(value, list)
                ctx.kept[name] = [tensor.shape for tensor in value] if is_list else value.shape
        ctx.versions = _versions(ctx.kept)
        ctx.set_materialize_grads(False)
        ctx.outputs = [
            (t.shape, t.dtype, t.device) if t is not None and _is_continuous(t) else None
            for t in outputs
        ]


def _is_continuous(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _versions(arguments: dict[str, Any]) -> list[int]:
    leaves = (leaf for v in arguments.values() for leaf in (v if isinstance(v, list) else [v]))
    return [t._version for t in leaves if isinstance(t, Tensor) and not t.is_inference()]


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *inputs: Any) -> tuple[Any, ...]:
        outputs = call.run(inputs)
        call.keep(ctx, inputs, outputs)
        return outputs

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
            for grad, like in zip(grads, ctx.outputs, strict=True)
        ]
        returned = gradient.backward(SimpleNamespace(**ctx.kept), *filled)
        if len(gradient.names) == 1 and not isinstance(returned, tuple):
            returned = (returned,)
        by_name = dict(zip(gradient.names, returned, strict=True))
        results = _flattened(
            by_name.get(name, [None] * len(value) if isinstance(value, list) else None)
            for name, value in ctx.kept.items()
        )
        wanted = ctx.needs_input_grad[1:]
        return None, *(r if want else None for r, want in zip(results, wanted, strict=True))


class _Transformable(_Recorded):
    """The form that `torch.func` requires, which is slower to apply."""

    @staticmethod
    def forward(call: _Call, *inputs: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return call.run(inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        inputs[0].keep(ctx, inputs[1:], output)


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
