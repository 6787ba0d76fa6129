"""Quantized max pooling."""

import random

import pytest
import torch

import serrate.torch
from serrate.torch._operator import has_quantized_tensors
from support import assert_same, check_operator, ops, run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*quantized tensor creation functions")
needs_quantized = pytest.mark.skipif(not has_quantized_tensors(), reason="torch has dropped them")

DTYPES = [torch.uint8, torch.int8, torch.int32]


@pytest.fixture
def x86():
    """PyTorch's x86 engine. qnnpack treats padding differently."""
    if "x86" not in torch.backends.quantized.supported_engines:
        pytest.skip("this torch has no x86 engine")
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, "x86"
    yield
    torch.backends.quantized.engine = before
    serrate.torch.uninstall()


def codes(*shape, dtype=torch.uint8):
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape).to(dtype)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def quantized(tensor):
    """The same codes, in the same layout."""
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    dense = torch._make_per_tensor_quantized_tensor(tensor.permute(order).contiguous(), 0.37, 5)
    return dense.permute([order.index(axis) for axis in range(tensor.dim())])


def used_strides(tensor):
    return [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def random_call(rng):
    """An operator, a function that makes a view, the codes and a window, which may not fit."""
    axes = rng.choice([1, 2, 2])
    batch = rng.choice([[], [0], [1], [1], [2], [3]])
    sizes = [
        rng.randint(1, rng.choice([4, 20, 45] if axes == 2 else [9, 300])) for _ in range(axes)
    ]
    tensor = codes(
        *batch, rng.choice([1, 2, 3, 5, 8, 16, 32, 40]), *sizes, dtype=rng.choice(DTYPES)
    )
    if batch and rng.random() < 0.5:
        tensor = channels_last(tensor)
    view = rng.choice([lambda t: t] * 4 + [lambda t: t[..., ::2], lambda t: t.transpose(-1, -2)])
    kernel = [rng.randint(1, rng.choice([3, 5, 14])) for _ in sizes]
    stride = rng.choice([[], *[[rng.randint(1, 4) for _ in sizes]] * 3])
    padding = [rng.randint(0, k // 2 + (rng.random() < 0.03)) for k in kernel]
    dilation = [rng.choice([1, 1, 1, 2, 3]) for _ in sizes]
    window = (kernel, stride, padding, dilation, rng.random() < 0.5)
    return f"quantized_max_pool{axes}d", view, tensor, window


def pytorch_may_scramble(tensor, axes):
    """With a pooled size of 1, PyTorch can write channels-last codes into a row-major result."""
    is_batch = tensor.dim() == axes + 2 and len(tensor) > 0
    return is_batch and 1 in tensor.shape[2:] and tensor.movedim(1, -1).is_contiguous()


@needs_quantized
@pytest.mark.parametrize("seed", range(5))
def test_matches_pytorch(x86, seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(1000):
        name, view, tensor, window = random_call(rng)
        ours, plain, source = getattr(ops, name), view(tensor), view(quantized(tensor))
        call = f"{name}{window} on {plain.dtype} {plain.shape} with strides {plain.stride()}"
        try:
            expected = getattr(torch, name)(source, *window)
        except RuntimeError:
            with pytest.raises(RuntimeError, match=r"kernel_size|padding|self has shape"):
                ours(source, *window)
            continue
        accepted += 1
        if scrambles := pytorch_may_scramble(source, axes=len(window[0])):
            samples = [getattr(torch, name)(sample, *window).int_repr() for sample in source]
            expected = quantized(torch.stack(samples))
        found = ours(source, *window)
        assert (found.dtype, found.q_scale(), found.q_zero_point()) == (source.dtype, 0.37, 5)
        assert torch.equal(found.int_repr(), expected.int_repr()), call
        pooled = ours(plain, *window)
        assert torch.equal(pooled, expected.int_repr()), call
        fake = ours(torch.empty_strided(plain.shape, plain.stride(), device="meta"), *window)
        assert fake.shape == pooled.shape, call
        if found.numel() and not scrambles:
            assert used_strides(found) == used_strides(expected), call
            assert used_strides(fake) == used_strides(pooled) == used_strides(expected), call
    assert accepted > 500


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
def test_plain_codes_match_float_pooling(dtype, layout):
    images, window = layout(codes(3, 24, 90, 110, dtype=dtype)), (3, 2, 1, 1, True)
    expected = torch.nn.functional.max_pool2d(images.double(), *window).to(dtype)
    assert_same(ops.quantized_max_pool2d(images, *window), expected)


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
def test_operators(layout):
    check_operator("quantized_max_pool1d", layout(codes(2, 3, 9)), [2], ceil_mode=True)
    images = layout(codes(2, 3, 7, 9, dtype=torch.int32))
    check_operator("quantized_max_pool2d", images, [7, 9])
    check_operator("quantized_max_pool2d", images, [3, 2], [2, 2], [1, 1], [1, 2], True)


def test_ceil_mode_keeps_a_partial_window():
    sequence = torch.tensor([[1, 5, 2, 4, 3]], dtype=torch.uint8)
    assert ops.quantized_max_pool1d(sequence, 2, ceil_mode=True).tolist() == [[5, 4, 3]]


def test_ceil_mode_drops_a_window_that_starts_in_the_padding():
    assert ops.quantized_max_pool2d(codes(1, 3, 5), 2, 2, 1, ceil_mode=True).shape == (1, 2, 3)


def test_channels_stay_apart_when_a_pooled_size_is_one():
    batch = torch.tensor([[[1], [2]]], dtype=torch.uint8)
    assert ops.quantized_max_pool1d(batch, 2, 1, 1).tolist() == [[[1, 1], [2, 2]]]


def test_a_list_of_one_entry_serves_both_axes():
    images = codes(2, 6, 7)
    assert_same(
        ops.quantized_max_pool2d(images, [3], [2], [1], [2]),
        ops.quantized_max_pool2d(images, [3, 3], [2, 2], [1, 1], [2, 2]),
    )


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"self": torch.ones(1, 4, 4)}, "self has type f32"),
        ({"self": torch.ones(1, 4, 4, dtype=torch.bool)}, "self has type bool"),
        ({"self": codes(4, 4)}, r"self has shape \[4, 4\]"),
        ({"self": codes(1, 0, 4, 4)}, "self .* empty only in its batch"),
        ({"kernel_size": []}, "kernel_size has 0 entries"),
        ({"kernel_size": [2, 5]}, r"kernel_size\[1\] is 5"),
        ({"stride": [1, 0]}, r"stride\[1\] is 0"),
        ({"padding": [-1, 0]}, r"padding\[0\] is -1"),
        ({"padding": [0, 2]}, r"padding\[1\] is 2"),
        ({"dilation": [2**62, 1]}, r"dilation\[0\]"),
    ],
)
def test_mistake(changed, message):
    arguments = {"self": codes(1, 4, 4), "kernel_size": [2, 2]} | changed
    with pytest.raises(RuntimeError, match=f"^quantized_max_pool2d: {message}"):
        ops.quantized_max_pool2d(arguments.pop("self"), **arguments)


@needs_quantized
def test_per_channel_quantization_is_refused():
    scales, zero_points = torch.tensor([0.1, 0.2]), torch.tensor([0, 0])
    images = torch.quantize_per_channel(torch.rand(2, 4, 4), scales, zero_points, 0, torch.quint8)
    with pytest.raises(RuntimeError, match="self is quantized per channel"):
        ops.quantized_max_pool2d(images, 2)


@needs_quantized
@pytest.mark.parametrize("axes", [1, 2])
def test_install_serves_torch_and_its_modules(x86, axes):
    name, source = f"quantized_max_pool{axes}d", quantized(codes(2, 3, *[9] * axes))
    module = getattr(torch.nn, f"MaxPool{axes}d")(3, stride=2, padding=1)
    expected, before = module(source), serrate.torch.call_counts()[name]

    assert name in serrate.torch.install(pooling=True)
    assert torch.equal(module(source), expected)
    assert torch.equal(getattr(torch, name)(source, 3, 2, 1), expected)
    assert serrate.torch.call_counts()[name] == before + 2

    serrate.torch.uninstall()
    assert torch.equal(module(source), expected)
    assert serrate.torch.call_counts()[name] == before + 2


def test_a_torch_without_quantized_tensors():
    process = run_python("""
        import torch

        def lookup(namespace, name, find=torch._ops._OpNamespace.__getattr__):
            if namespace is torch.ops.aten and "quantize" in name:
                raise AttributeError(name)
            return find(namespace, name)

        torch._ops._OpNamespace.__getattr__ = lookup
        for space in (torch, torch.ops.aten):
            for name in list(vars(space)):
                if name.startswith(("qint", "quint")) or "quantize" in name:
                    delattr(space, name)

        import serrate.torch

        assert not torch._C._dispatch_has_kernel_for_dispatch_key(
            "serrate::quantized_max_pool1d", "QuantizedCPU"
        )
        codes = torch.tensor([[1, 5]], dtype=torch.int8)
        print(serrate.torch.quantized_max_pool1d(codes, 2).item())
    """)
    assert process.stdout == "5\n", process.stderr
