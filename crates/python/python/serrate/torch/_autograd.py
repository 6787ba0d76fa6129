"""Gradients that cost nothing in the calls that need none.

An autograd kernel written in Python adds 5 µs to every call, more than a small batch takes. So an
operator has none. Its Rust kernel looks at its own arguments, and sends the call back to `record`
if one requires a gradient. Tracing, tensor subclasses and `torch.func` take a call away before it
reaches that kernel, so `intercept` catches those calls at their dispatch keys.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

Backward = Callable[..., Any]


def _flattened(values: Iterable[Any]) -> list[Any]:
    leaves = []
    for value in values:
        if type(value) is list:
            leaves += value
        else:
            leaves.append(value)
    return leaves


def _refilled(models: Iterable[Any], leaves: Iterable[Any]) -> list[Any]:
    """The inverse of `_flattened`."""
    rest = iter(leaves)
    return [list(islice(rest, len(m))) if type(m) is list else next(rest) for m in models]


class Gradient:
    """How to differentiate `operator` with respect to the arguments in `names`."""

    def __init__(
        self, operator: torch._ops.OpOverload, names: tuple[str, ...], backward: Backward
    ) -> None:
        self.operator, self.backward = operator, backward
        self.parameters = [argument.name for argument in operator._schema.arguments]
        self.positions = [self.parameters.index(name) for name in names]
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
        results = self._results(positional)
        return [r if type(r) is list else [] if r is None else [r] for r in results]


class _Call:
    """One call on its way through `autograd.Function`, which takes and returns no lists."""

    def __init__(self, gradient: Gradient, arguments: list[Any]) -> None:
        self.gradient, self.arguments = gradient, arguments
        self.results: list[Any] = []

    def run(self, inputs: Iterable[Any]) -> tuple[Any, ...]:
        result = self.gradient.operator(*_refilled(self.arguments, inputs))
        self.results = [result] if self.gradient.has_one_result else list(result)
        return tuple(_flattened(self.results))

    def keep(self, ctx: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        """Tensors go on `ctx` and are not saved: a hook on saved tensors may raise to stop a
        checkpoint's recomputation, and its exception could not cross the Rust kernel."""
        gradient, kept = self.gradient, _refilled(self.arguments, inputs)
        for position in gradient.positions:
            value = kept[position]
            if value is not None:
                kept[position] = [t.shape for t in value] if type(value) is list else value.shape
        tensors = [t for t in _flattened(kept) if isinstance(t, Tensor) and not t.is_inference()]
        ctx.set_materialize_grads(False)
        ctx.kept = (
            gradient,
            SimpleNamespace(**dict(zip(gradient.parameters, kept, strict=True))),
            [(tensor, tensor._version) for tensor in tensors],
            [[None] * len(value) if type(value) is list else None for value in kept],
            [_zeros_like(output) for output in outputs] if len(outputs) > 1 else None,
        )


def _zeros_like(output: Tensor | None) -> Callable[[], Tensor | None]:
    """Makes the gradient of a result that was not used, without keeping the result alive."""
    if output is None or not (output.is_floating_point() or output.is_complex()):
        return lambda: None
    return partial(torch.zeros, output.shape, dtype=output.dtype, device=output.device)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *inputs: Any) -> tuple[Any, ...]:
        outputs = call.run(inputs)
        call.keep(ctx, inputs, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        gradient, call, versions, no_gradients, zeros = ctx.kept
        for tensor, version in versions:
            if tensor._version != version:
                raise RuntimeError(
                    f"an argument of {gradient.operator} that its gradient needs "
                    f"has been modified by an inplace operation"
                )
        results = no_gradients.copy()
        if zeros:
            grads = tuple([z() if g is None else g for g, z in zip(grads, zeros, strict=True)])
        if zeros or grads[0] is not None:
            returned = gradient.backward(call, *grads)
            returned = returned if type(returned) is tuple else (returned,)
            for position, result in zip(gradient.positions, returned, strict=True):
                results[position] = result
        return None, *_flattened(results)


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
