"""Faster CPU kernels for standard operations. Each equals its stock counterpart up to
rounding, so the code that lessons show need not know of them."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import has_torch_function, wrap_torch_function

X86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
MIN_PARALLEL_MULTIPLICATIONS = 100_000  # one thread is faster for smaller products
WEIGHT_SLICES = 8
MIN_ONEDNN_ROWS = 1024  # fewer do not repay oneDNN's overhead


def compute_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Return causal attention, by the fastest kernel for this device and dtype."""
    is_grouped = q.shape != k.shape  # fewer key-value heads than query heads
    if q.is_cpu and q.dtype == torch.bfloat16 and not is_grouped:
        # In this one case, three plain operations are three times as fast.
        time, head_width = q.shape[-2:]
        future = q.new_full((time, time), -math.inf).triu(1)
        q, k = q.flatten(0, 1), k.flatten(0, 1)
        scores = torch.baddbmm(future, q, k.mT, alpha=head_width**-0.5)
        return scores.softmax(dim=-1).unflatten(0, v.shape[:2]) @ v
    return F.scaled_dot_product_attention(
        q, k, v, is_causal=True, enable_gqa=is_grouped
    )


@wrap_torch_function(lambda *tensors: tensors)  # a CpuGraph records it as one operation
def attend_to_prefix(q: Tensor, k: Tensor, v: Tensor, end: Tensor) -> Tensor:
    """Return the attention of one position of one row over the positions before end."""
    k, v = k[:, :, :end], v[:, :, :end]
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def apply_depthwise_convolution(x: Tensor, kernel: Tensor) -> Tensor:
    """Convolve each channel of x (batch, time, width) with its row of kernel.

    This is `conv1d` with groups=width, in the channels-last layout: twice as fast.
    """
    if not torch.compiler.is_exporting() and x.shape[1] == kernel.shape[1]:
        return (x * kernel.T.to(x.dtype)).sum(dim=1, keepdim=True)  # one new token
    if x.dtype == torch.float64:  # PyTorch would convolve one channel at a time
        time = x.shape[1] - kernel.shape[1] + 1
        terms = [x[:, i : i + time] * weight for i, weight in enumerate(kernel.T)]
        return sum(terms[1:], terms[0])
    image = x[:, None].permute(0, 3, 1, 2)  # (batch, width, 1, time)
    y = F.conv2d(image, kernel[:, None, None], groups=len(kernel))
    return y.permute(0, 2, 3, 1)[:, 0]


def multiply_as_convolution(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute a linear layer as a 1x1 convolution: oneDNN has a gradient for that."""
    image = x[:, None].permute(0, 3, 1, 2)  # (batch, width, 1, time)
    return F.conv2d(image, weight[..., None, None], bias).permute(0, 2, 3, 1)[:, 0]


def multiply_in_slices(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute a linear layer as a batch of products, each with a slice of weight.

    MKL multiplies a few rows on one thread, but shares a batch among all threads.
    """
    outputs, width = weight.shape
    slices = weight.view(WEIGHT_SLICES, -1, width)
    if AVX512:  # the faster operand order depends on the processor, severalfold
        y = torch.bmm(slices, x.reshape(1, width, 1).expand(WEIGHT_SLICES, -1, -1))
    else:
        y = torch.bmm(x.reshape(-1, width).expand(WEIGHT_SLICES, -1, -1), slices.mT)
        y = y.transpose(0, 1) if x.numel() > width else y
    y = y.reshape(*x.shape[:-1], outputs)
    return y if bias is None else y.add_(bias)


def multiply_with_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class OneDNNLinear(torch.autograd.Function):
    """A linear layer without a bias. With AVX2, oneDNN is faster than MKL at two of
    its three products: all but the weight's gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return multiply_with_onednn(x, weight, None)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        (x, weight), gradient = context.saved_tensors, gradient.contiguous()
        x_gradient = multiply_with_onednn(gradient, weight.T, None)
        if not weight.requires_grad:
            return x_gradient, None
        return x_gradient, gradient.flatten(0, -2).T @ x.flatten(0, -2)


def multiply_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return `F.linear`, by the fastest kernel that an x86 CPU has for these shapes."""
    is_traced = torch.compiler.is_exporting() or has_torch_function((x,))
    if is_traced or torch.is_autocast_enabled("cpu") or not (X86 and x.is_cpu):
        return F.linear(x, weight, bias)
    outputs, width = weight.shape
    is_large = x.numel() * outputs >= MIN_PARALLEL_MULTIPLICATIONS
    has_few_rows = x.numel() <= width * (1 if AVX512 else 64)
    is_generating = torch.is_inference_mode_enabled()
    if is_generating and is_large and has_few_rows and outputs % WEIGHT_SLICES == 0:
        return multiply_in_slices(x, weight, bias)
    # MKL does not use AVX-512 on AMD's processors. oneDNN, also in PyTorch, does.
    if AVX512 and torch.is_grad_enabled():
        return multiply_as_convolution(x, weight, bias)
    if AVX512 and is_large and x.dtype == torch.float32:
        return multiply_with_onednn(x, weight, bias)
    has_many_rows = x.numel() >= width * MIN_ONEDNN_ROWS
    if has_many_rows and bias is None and x.dtype == torch.float32:
        return OneDNNLinear.apply(x, weight)
    return F.linear(x, weight, bias)


def apply_linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """Return layer(x), by `multiply_linear`."""
    if not isinstance(layer, nn.Linear):  # a LoRA adapter has replaced it
        return layer(x)
    return multiply_linear(x, layer.weight, layer.bias)


class FastLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return apply_linear(self, x)


class FusedRMSNorm(torch.autograd.Function):
    """RMSNorm without a gain. On a CPU, PyTorch's own has no fused backward pass.

    Weight normalization has one, and it is the same function of each row.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, epsilon: float) -> Tensor:
        width = rows.shape[1]
        norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        norms.square_().add_(width * epsilon).sqrt_()
        context.save_for_backward(rows, norms)
        return rows * (width**0.5 / norms)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows, norms = context.saved_tensors
        lengths = torch.full_like(norms, rows.shape[1] ** 0.5)
        kernel = torch.ops.aten._weight_norm_interface_backward
        return kernel(gradient.contiguous(), rows, lengths, norms, 0)[0], None


class FastRMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        is_training = self.training and x.requires_grad
        if not (is_training and x.is_cpu and x.dtype == torch.float32):
            return super().forward(x)
        rows = x.contiguous().view(-1, x.shape[-1])
        y = FusedRMSNorm.apply(rows, self.eps).view_as(x)
        return y if self.weight is None else y * self.weight


class FastDropout(nn.Dropout):
    """A CPU's random generator is slow, so each 64-bit number masks eight values."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64)
        random_bytes = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()]
        threshold = round(256 * self.p)
        mask = random_bytes.view(x.shape).to(x.dtype).ge_(threshold)
        return x * mask.mul_(256 / (256 - threshold))
