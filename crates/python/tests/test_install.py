"""`install()` and `uninstall()`."""

import warnings

import pytest
import torch

import serrate.torch
from serrate.torch._operator import OPERATORS
from support import assert_same, i32, i64, run_python


def calls_served(name, run):
    before = serrate.torch.call_counts()[name]
    run()
    return serrate.torch.call_counts()[name] - before


def registrations(names):
    """What is registered for each operator, without the kernels that are only shadowed."""
    return [torch._C._dispatch_dump(f"fbgemm::{name}") for name in names]


def test_replaces_every_operator_of_fbgemm_that_we_have(fbgemm):
    expected = sorted(name for name, op in OPERATORS.items() if op.replaces == "fbgemm")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert serrate.torch.install() == expected


def test_is_idempotent_and_uninstall_restores_everything(fbgemm):
    names = serrate.torch.install()
    serrate.torch.uninstall()
    original = registrations(names)

    def invert():
        assert fbgemm.invert_permute(i32(2, 0, 1)).tolist() == [1, 2, 0]

    for _ in range(2):
        assert calls_served("invert_permute", invert) == 0
        assert serrate.torch.install() == serrate.torch.install() == names
        assert calls_served("invert_permute", invert) == 1
        serrate.torch.uninstall()
        serrate.torch.uninstall()
        assert registrations(names) == original


def test_supplies_the_kernel_that_fbgemm_lacks(installed):
    values = torch.tensor([4.0, 5.0], requires_grad=True)
    args = (values, i32(1, 1), i32(0, 1, 2), i32(1, 1), 2)
    installed.keyed_jagged_index_select_dim1(*args)[0].sum().backward()
    assert values.grad.tolist() == [0, 2]
    serrate.torch.uninstall()
    with pytest.raises(NotImplementedError):
        installed.keyed_jagged_index_select_dim1(*args)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_gradients_survive(fbgemm, backend):
    def loss(rows, weights):
        picked = fbgemm.jagged_index_select(rows, i64(2, 1), i64(1, 1, 0), 4)[0]
        moved = fbgemm.permute_2D_sparse_data(i32(1, 0), i32([2], [1]), i64(5, 6, 7), weights, 3)[2]
        return (picked * torch.arange(4)[:, None]).sum() + (moved * torch.arange(3)).sum()

    inputs = torch.rand(3, 2, requires_grad=True), torch.rand(3, requires_grad=True)
    expected = torch.autograd.grad(loss(*inputs), inputs)
    serrate.torch.install()
    torch.compiler.reset()
    run = torch.compile(loss, fullgraph=True, backend=backend) if backend else loss

    def check():
        assert_same(torch.autograd.grad(run(*inputs), inputs), expected)

    assert calls_served("jagged_index_select", check) == 1


def test_meta_tensors_still_reach_fbgemm(installed):
    args = (t.to("meta") for t in (i32(1, 0), i32([2], [1]), i64(5, 6, 7)))
    assert installed.permute_2D_sparse_data(*args, None, 3)[1].shape == (3,)


def test_torchscript_calls_are_served(installed):
    @torch.jit.script
    def offsets(lengths: torch.Tensor) -> torch.Tensor:
        return torch.ops.fbgemm.asynchronous_complete_cumsum(lengths)

    assert calls_served("asynchronous_complete_cumsum", lambda: offsets(i32(1, 2))) == 1


def test_leaves_an_unknown_schema_alone_and_prints_nothing_else():
    process = run_python("""
        import sys, types, warnings, torch, serrate.torch
        warnings.simplefilter("always")
        sys.modules["fbgemm_gpu"] = types.ModuleType("fbgemm_gpu")
        library = torch.library.Library("fbgemm", "DEF")
        library.define("invert_permute(Tensor permute, bool fast=False) -> Tensor")
        library.define("asynchronous_complete_cumsum(Tensor t_in) -> Tensor")
        for name in ("invert_permute", "asynchronous_complete_cumsum"):
            library.impl(name, torch.neg, "CPU")
        print(serrate.torch.install(), torch.ops.fbgemm.invert_permute(torch.tensor([1])))
    """)
    assert process.stdout == "['asynchronous_complete_cumsum'] tensor([-1])\n"
    assert "serrate leaves fbgemm::invert_permute alone" in process.stderr
    assert "Overriding" not in process.stderr


def test_without_fbgemm():
    process = run_python("""
        import sys, torch
        sys.modules["fbgemm_gpu"] = None
        import serrate.torch
        print(torch.ops.serrate.invert_permute(torch.tensor([2, 0, 1])))
        serrate.torch.install()
    """)
    assert process.stdout == "tensor([1, 2, 0])\n"
    assert "FBGEMM is not installed" in process.stderr


def test_an_old_torch_gets_a_clear_message():
    process = run_python("import torch; torch.__version__ = '2.9.1+cpu'; import serrate.torch")
    assert "ImportError: serrate needs torch 2.10 or later" in process.stderr
