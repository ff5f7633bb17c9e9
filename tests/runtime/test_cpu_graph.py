"""A replay on new values must equal PyTorch's own result for them."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from workshop_utils.runtime.cpu_graph import CpuGraph
from workshop_utils.runtime.kernels import attend_to_prefix
from workshop_utils.runtime.numpy_kernels import NUMPY_KERNELS

ROW, HEADS = (1, 1, 8), (1, 4, 1, 8)
# Each function takes an integer tensor from 1 to 5, then tensors of the given shapes.
CASES = {
    "arithmetic": (lambda i, x, y: x * y + x - 2, ROW, (8,)),
    "comparison": (lambda i: i > 3,),
    "slice at a tensor": (lambda i, x: x[:, i - 1 : i + 1][0], (2, 6, 8)),
    "embedding": (lambda i, x: F.embedding(i[None, None], x), (6, 8)),
    "views": (lambda i, x: x.mT.chunk(2, dim=1)[1].reshape(-1), (1, 3, 8)),
    "sum": (lambda i, x: x.sum(dim=1, keepdim=True), (1, 3, 8)),
    "cat": (lambda i, x, y: torch.cat([x, y], dim=-1), HEADS, HEADS),
    "pad": (lambda i, x: F.pad(x, (1, 0, 2, 3)), (1, 3, 8)),
    "silu": (lambda i, x: F.silu(x * 1000), ROW),
    "linear": (lambda i, x, w, b: F.linear(x, w, b), ROW, (5, 8), (5,)),
    "no bias": (lambda i, x, w: F.linear(x, w, None), ROW, (1, 8)),
    "large": (lambda i, x, w: F.linear(x / 20, w, None), (1, 1, 400), (400, 400)),
    "rms_norm": (lambda i, x: F.rms_norm(x / 300, (8,), None, 1e-5), ROW),
    "rms_norm of heads": (lambda i, x, w: F.rms_norm(x, (8,), w, 0.1), HEADS, (8,)),
    "layer_norm": (lambda i, x, w, b: F.layer_norm(x + 9, (8,), w, b), ROW, (8,), (8,)),
    "layer_norm of heads": (lambda i, x: F.layer_norm(x, (8,), eps=0.1), HEADS),
    "attention": (
        lambda i, q, k, v: attend_to_prefix(q * 50, k, v, i),
        HEADS,
        (1, 2, 6, 8),
        (1, 2, 6, 8),
    ),
    "no NumPy kernel": (lambda i, x: F.gelu(x, approximate="tanh"), ROW),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", CASES)
@torch.inference_mode()
def test_replay_equals_pytorch_on_new_values(name, dtype):
    function, *shapes = CASES[name]
    index = torch.tensor(1)
    tensors = [torch.randn(shape, dtype=dtype) for shape in shapes]
    with CpuGraph() as graph:
        output = function(index, *tensors)
    tolerance = 1e-4 if dtype == torch.float32 else 1e-12
    for value in 5, 2:
        index.fill_(value)
        for tensor in tensors:
            tensor.normal_()
        graph.replay()
        assert_close(output, function(index, *tensors), atol=tolerance, rtol=tolerance)


def test_cases_cover_every_numpy_kernel(monkeypatch):
    bound = set()
    monkeypatch.setattr(CpuGraph, "bind_kernel", lambda _, f, *rest: bound.add(f))
    for function, *shapes in CASES.values():
        with CpuGraph():
            function(torch.tensor(1), *map(torch.randn, shapes))
    assert bound >= set(NUMPY_KERNELS)


def test_assignment_follows_a_tensor_index():
    index, buffer = torch.tensor(0), torch.zeros(4, dtype=torch.int64)
    with CpuGraph() as graph:
        buffer[index : index + 1] = index + 7
    index.fill_(2)
    graph.replay()
    assert buffer.tolist() == [7, 0, 9, 0]


def test_views_are_not_replayed():
    x = torch.randn(2, 6)
    with CpuGraph() as graph:
        x.view(3, 4).T[1:].chunk(3)[0].float()
    assert graph.calls == []
