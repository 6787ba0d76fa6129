"""Quantized max pooling, beside PyTorch and ONNX Runtime. Each layout is a family of its own."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import onnxruntime
import torch
from onnx import TensorProto, helper
from torch import Tensor

from batches import Batch
from timing import Row


class Pooling(NamedTuple):
    label: str
    shape: tuple[int, ...]
    kernel: int
    stride: int
    padding: int = 0
    dilation: int = 1
    dtype: torch.dtype = torch.uint8

    @property
    def axes(self) -> int:
        return len(self.shape) - 2

    def window(self) -> list[list[int]]:
        return [[n] * self.axes for n in (self.kernel, self.stride, self.padding, self.dilation)]


STANDARD = [
    Pooling("resnet n=1", (1, 64, 112, 112), 3, 2, 1),
    Pooling("resnet n=32", (32, 64, 112, 112), 3, 2, 1),
    Pooling("vgg n=8", (8, 128, 112, 112), 2, 2),
    Pooling("sppf n=8", (8, 256, 20, 20), 5, 1, 2),
    Pooling("rgb n=8", (8, 3, 224, 224), 3, 2, 1),
    Pooling("audio 1d", (16, 128, 16_000), 4, 4),
    Pooling("text 1d", (64, 256, 128), 3, 3),
]

SWEEP = [
    *(Pooling(f"{k}x{k} stride 1", (1, 64, 56, 56), k, 1, k // 2) for k in (3, 7, 13, 25)),
    *(Pooling(f"{c} channels", (2, c, 75, 75), 3, 2) for c in (1, 7, 20, 48, 200)),
    Pooling("dilation 2", (2, 96, 40, 40), 3, 1, 1, 2),
    Pooling("dilation 5, stride 3", (2, 32, 100, 100), 4, 3, 2, 5),
    Pooling("6x6 stride 6", (2, 64, 96, 96), 6, 6),
    Pooling("global", (16, 512, 7, 7), 7, 7),
    Pooling("small planes", (32, 256, 4, 4), 2, 2),
    Pooling("mnist n=1", (1, 32, 26, 26), 2, 2),
    Pooling("1080p", (1, 3, 1080, 1920), 2, 2),
    Pooling("int8", (4, 64, 56, 56), 3, 2, 1, dtype=torch.int8),
    Pooling("int32", (4, 64, 56, 56), 3, 2, 1, dtype=torch.int32),
    Pooling("one long 1d", (1, 1, 2_000_000), 9, 2, 4),
    Pooling("wide 1d", (4, 32, 2000), 101, 1, 50),
    Pooling("global 1d", (32, 128, 200), 200, 200),
]


def _onnx_runtime(pooling: Pooling, codes: Tensor, channels_last: bool) -> Callable[[], Any]:
    """One 8-bit MaxPool. Channels-last has an operator of its own, and so needs no transposes."""
    kernel, stride, padding, dilation = pooling.window()
    name, domain = ("NhwcMaxPool", "com.microsoft") if channels_last else ("MaxPool", "")
    node = helper.make_node(
        name, ["x"], ["y"], domain=domain,
        kernel_shape=kernel, strides=stride, pads=padding * 2, dilations=dilation,
    )  # fmt: skip
    array = (codes.movedim(1, -1) if channels_last else codes).numpy()
    dtype = TensorProto.UINT8 if codes.dtype == torch.uint8 else TensorProto.INT8
    x, y = (
        helper.make_tensor_value_info(*v) for v in (("x", dtype, array.shape), ("y", dtype, None))
    )
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "pool", [x], [y]), opset_imports=opsets, ir_version=9
    )
    sessions: dict[int, Any] = {}

    def run() -> Any:
        threads = torch.get_num_threads()
        if threads not in sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            # Its idle workers would otherwise spin through serrate's turn.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            sessions[threads] = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return sessions[threads].run(None, {"x": array})[0]

    return run


def _agrees(channels_last: bool, ours: Tensor, theirs: Any) -> bool:
    return torch.equal(ours.movedim(1, -1) if channels_last else ours, torch.from_numpy(theirs))


def _rows(pooling: Pooling, channels_last: bool) -> Iterator[Row]:
    limits = torch.iinfo(pooling.dtype)
    codes = torch.randint(limits.min, limits.max + 1, pooling.shape, dtype=pooling.dtype)
    quantized = torch._make_per_tensor_quantized_tensor(codes, 0.05, 3)
    if channels_last:
        codes, quantized = (
            t.movedim(1, -1).contiguous().movedim(-1, 1) for t in (codes, quantized)
        )
    family = "pool channels-last" if channels_last else "pool channels-first"
    name, window = f"quantized_max_pool{pooling.axes}d", pooling.window()
    ours, aten = (getattr(space, name) for space in (torch.ops.serrate, torch.ops.aten))
    yield Row(
        family,
        pooling.label,
        partial(ours, quantized, *window),
        partial(aten, quantized, *window),
        codes,
        peer_name="PyTorch",
    )
    if codes.element_size() == 1:
        yield Row(
            family,
            f"{pooling.label}, plain codes",
            partial(ours, codes, *window),
            _onnx_runtime(pooling, codes, channels_last),
            codes,
            peer_name="ONNX Runtime",
            agree=partial(_agrees, channels_last),
        )


def rows(batches: Iterable[Batch], sweep: bool) -> Iterator[Row]:
    for pooling in SWEEP if sweep else STANDARD:
        yield from _rows(pooling, channels_last=False)
        if sweep or pooling.axes == 2:
            yield from _rows(pooling, channels_last=True)
