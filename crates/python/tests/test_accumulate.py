"""The selects' gradient."""

import pytest
import torch

from support import assert_same, check_operator, i32, i64, lists, ops

LENGTHS = i32(2, 0, 1, 3, 0, 1)
backward = ops.jagged_index_select_backward


def test_is_a_well_behaved_operator():
    name, grad = "jagged_index_select_backward", torch.rand(8, 2, requires_grad=True)
    check_operator(name, grad, LENGTHS, i64(3, 0, 3), 7)
    check_operator(name, torch.rand(7), LENGTHS, i32(2, 0), 9, 3)


@pytest.mark.parametrize("args", [(i64(3, 0, 2, 2), 7), (i32(2, 0), 9, 3)])
def test_has_a_gradient_itself(args):
    grad = torch.rand(7, 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: backward(x, LENGTHS, *args), grad)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_adds_in_order_on_any_number_of_threads(dtype):
    picks, wide = torch.arange(8000) % 400, torch.promote_types(dtype, torch.float32)
    grad = torch.randn(len(picks) * 5, 24).to(dtype)
    expected = sum(grad.view(20, -1, 24).to(wide)).to(dtype)
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert_same(backward(grad, torch.full((400,), 5), picks, 2000), expected)
    finally:
        torch.set_num_threads(threads)


def test_nothing_picked_and_no_columns():
    assert lists(backward(torch.ones(0), i32(2), i64(), 3)) == [0, 0, 0]
    assert lists(backward(torch.ones(0), i32(0, 2), i64(0, 0), 2)) == [0, 0]
    assert backward(torch.ones(0, 4), i32(), i64(), 0).shape == (0, 4)
    assert backward(torch.ones(2, 0), LENGTHS, i64(0), 7).shape == (7, 0)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((torch.ones(2), i32(2, -1), i64(0), 2), r"lengths\[1\] is -1"),
        ((torch.ones(2), LENGTHS, i64(0), 6), "lengths sums to 7"),
        ((torch.ones(2), LENGTHS, i64(6), 7), r"indices\[0\] is 6"),
        ((torch.ones(2), LENGTHS, i64(3), 7, 3), r"indices\[0\] is 3"),
        ((torch.ones(2), LENGTHS, i64(0), 7, 4), "lengths has 6 entries"),
        ((torch.ones(2), LENGTHS, i64(0), 7, 0), "lengths has 6 entries"),
        ((torch.ones(3), LENGTHS, i64(0), 7), r"len\(grad\) is 3"),
        ((i64(1, 2), LENGTHS, i64(0), 7), "grad has type i64"),
        ((torch.ones(2), LENGTHS, i64(0), 2**55), "fit in memory"),
    ],
)
def test_mistakes(args, message):
    with pytest.raises(RuntimeError, match=message):
        backward(*args)
