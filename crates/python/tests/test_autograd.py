"""Gradients reach the inputs by every route that a call can take through the dispatcher."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from support import i32, i64, ops

EXPECTED = [1, 2, 2]


def loss(values, picks=None):
    picks = i32(1, 0, 1).to(values.device) if picks is None else picks
    return ops.permute_1D_sparse_data(picks, i32(1, 2).to(values.device), values, None, 5)[1].sum()


@pytest.fixture
def values():
    return torch.rand(3, requires_grad=True)


class Passthrough(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


def test_eager(values):
    loss(values).backward()
    assert values.grad.tolist() == EXPECTED


def test_nothing_is_recorded_without_need(values):
    assert not loss(values.detach()).requires_grad
    with torch.no_grad():
        assert not loss(values).requires_grad


def test_under_a_dispatch_mode(values):
    with Passthrough():
        loss(values).backward()
        assert not loss(values.detach()).requires_grad
    assert values.grad.tolist() == EXPECTED


@pytest.mark.parametrize("reentrant", [False, True])
def test_under_a_checkpoint(values, reentrant):
    checkpoint(lambda x: loss(x * torch.ones(3)), values, use_reentrant=reentrant).backward()
    assert values.grad.tolist() == EXPECTED


def test_under_torch_func(values):
    assert torch.func.grad(loss)(values.detach()).tolist() == EXPECTED


def test_on_the_meta_device():
    values = torch.empty(3, device="meta", requires_grad=True)
    assert torch.autograd.grad(loss(values), values)[0].shape == (3,)


def test_compiled_by_inductor_with_a_size_that_depends_on_the_data(values):
    def unhinted(picks, lengths, values):
        return (ops.permute_1D_sparse_data(picks, lengths, values)[1] * 1.0).sum()

    torch.compiler.reset()
    torch.compile(unhinted, fullgraph=True, dynamic=True)(
        i32(1, 0, 1), i32(1, 2), values
    ).backward()
    assert values.grad.tolist() == EXPECTED


def test_exported(values):
    class Model(torch.nn.Module):
        def forward(self, values):
            return loss(values)

    program = torch.export.export(Model(), (values,))
    assert "torch.ops.serrate.permute_1D_sparse_data" in program.graph_module.code
    program.module()(values).backward()
    assert values.grad.tolist() == EXPECTED


def test_an_error_keeps_its_message(values):
    with pytest.raises(RuntimeError, match=r"^permute_1D_sparse_data: .*permute\[0\]"):
        loss(values, picks=i64(7))


def test_changing_an_index_before_the_backward_pass_is_an_error(values):
    picks = i32(1, 0, 1)
    total = loss(values, picks)
    picks.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_an_operator_without_a_gradient_says_so(values):
    with pytest.warns(UserWarning, match="asynchronous_complete_cumsum has no gradient"):
        (ops.asynchronous_complete_cumsum(values).sum() + values.sum()).backward()
    assert values.grad.tolist() == [1, 1, 1]
