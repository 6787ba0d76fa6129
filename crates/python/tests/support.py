"""Checks that every operator's tests share."""

import subprocess
import sys
import textwrap

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

ops = torch.ops.serrate


def i32(*values):
    return torch.tensor(values, dtype=torch.int32)


def i64(*values):
    return torch.tensor(values, dtype=torch.int64)


def lists(results):
    """Results as plain lists, to compare with a literal."""
    return tree_map_only(Tensor, Tensor.tolist, results)


def assert_same(actual, expected):
    """The same structure, dtypes, shapes and values."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def offsets_of(lengths):
    return torch.nn.functional.pad(lengths.flatten().cumsum(0), (1, 0)).to(lengths.dtype)


def random_lengths(rng, *shape):
    """Lengths of either width: all empty, single ids, short, or skewed with a few long bags."""
    most = rng.choice([0, 1, 3, 8, 70])
    lengths = (torch.rand(shape) ** rng.choice([1, 4]) * (most + 1)).long().clamp(max=most)
    return lengths.to(rng.choice([torch.int32, torch.int64]))


def _strided(tensor):
    return torch.stack([tensor, torch.zeros_like(tensor)], dim=-1)[..., 0]


def _offset(tensor):
    return torch.cat([tensor.new_zeros(3), tensor.flatten()])[3:].view(tensor.shape)


def _transposed(tensor):
    return tensor.transpose(0, -1).contiguous().transpose(0, -1)


def _misaligned(tensor):
    if tensor.numel() == 0:
        return tensor
    data = bytearray(1 + tensor.nbytes)
    return torch.frombuffer(data, dtype=tensor.dtype, offset=1).view(tensor.shape).copy_(tensor)


def _gradients(function, args, kwargs):
    def tracked(tree):
        return [t for t in tree_leaves(tree) if isinstance(t, Tensor) and t.requires_grad]

    outputs = tracked(function(*args, **kwargs))
    if not outputs:
        return None
    grads = [torch.arange(t.numel()).view_as(t).to(t.dtype) for t in outputs]
    return torch.autograd.grad(outputs, tracked((args, kwargs)), grads, allow_unused=True)


def check_operator(name, *args, **kwargs):
    """Holds one valid call to what every operator promises: any view of its inputs gives the same
    answer, its outputs are ordinary tensors, `opcheck` passes, and it compiles to one graph."""
    operator = getattr(ops, name)
    plain_args, plain_kwargs = tree_map_only(Tensor, Tensor.detach, (args, kwargs))
    expected = operator(*plain_args, **plain_kwargs)

    for view in (_strided, _offset, _transposed, _misaligned):
        viewed_args, viewed_kwargs = tree_map_only(Tensor, view, (plain_args, plain_kwargs))
        assert_same(operator(*viewed_args, **viewed_kwargs), expected)

    with torch.inference_mode():
        assert_same(operator(*args, **kwargs), expected)
    for output in tree_leaves(operator(*plain_args, **plain_kwargs)):
        if output is not None:
            assert output.untyped_storage().resizable()
            assert not output._is_view()

    if tree_leaves(expected)[0].is_floating_point():
        torch.library.opcheck(operator.default, args, kwargs)
    else:
        # opcheck adds the results up in the type of the first, so it cannot differentiate these.
        torch.library.opcheck(operator.default, plain_args, plain_kwargs)
        torch.library.opcheck(
            operator.default, args, kwargs, test_utils="test_autograd_registration"
        )

    torch.compiler.reset()
    compiled = torch.compile(
        lambda *a, **k: operator(*a, **k), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    assert_same(compiled(*args, **kwargs), expected)
    assert_same(_gradients(compiled, args, kwargs), _gradients(operator, args, kwargs))


def run_python(code, **options):
    """Runs `code` in a fresh interpreter, and returns the finished process."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
