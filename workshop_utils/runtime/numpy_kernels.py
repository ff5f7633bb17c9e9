"""NumPy counterparts of the torch functions that one token's forward pass calls most.

On short vectors, a NumPy call takes a third of the time of a PyTorch call. Each `bind`
function takes its torch function's arguments as arrays, and returns a call that writes
the result for their current values into `out`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from workshop_utils.runtime.kernels import attend_to_prefix

Array = NDArray[Any]
Call = Callable[[], object]


def drop_leading_axes(x: Array) -> Array:
    """Return a view without leading axes of size 1, which slow NumPy's broadcasting."""
    return drop_leading_axes(x[0]) if x.ndim > 1 and len(x) == 1 else x


def bind_get_item(x: Array, index: Any, out: Array) -> Call:
    return lambda: np.copyto(out, x[index])


def bind_embedding(ids: Array, weight: Array, out: Array, **options: object) -> Call:
    return bind_get_item(weight, ids, out)


def bind_cat(parts: Sequence[Array], dim: int, out: Array) -> Call:
    return partial(np.concatenate, parts, dim, out)


def bind_sum(x: Array, dim: int, keepdim: bool, out: Array) -> Call:
    return partial(np.add.reduce, x, dim, None, out, keepdim)


def bind_pad(x: Array, pad: Sequence[int], out: Array, **options: object) -> Call:
    """For constant padding, which out already holds. pad starts at the last axis."""
    bounds = zip(pad[::2], reversed(x.shape), strict=False)
    interior = [slice(start, start + size) for start, size in bounds]
    return partial(np.copyto, out[..., *reversed(interior)], x)


def bind_silu(x: Array, out: Array, **options: object) -> Call:
    one = np.ones_like(x)  # a Python number would be converted in every call
    return lambda: np.divide(x, one + np.exp(-x), out)


def bind_linear(x: Array, weight: Array, bias: Array | None, out: Array) -> Call:
    x, out = drop_leading_axes(x), drop_leading_axes(out)
    multiply = partial(np.dot, x, weight.T, out)
    return multiply if bias is None else lambda: np.add(multiply(), bias, out)


def bind_rms_norm(
    x: Array, shape: object, weight: Array | None, eps: float, out: Array
) -> Call:
    x, out, width = drop_leading_axes(x), drop_leading_axes(out), x.shape[-1]

    def normalize() -> None:
        if x.ndim == 1:  # one row's statistics are quicker as Python floats
            np.multiply(x, (float(x.dot(x)) / width + eps) ** -0.5, out)
        else:
            np.divide(x, np.sqrt(np.vecdot(x, x)[..., None] / width + eps), out)
        if weight is not None:
            np.multiply(out, weight, out)

    return normalize


def bind_layer_norm(
    x: Array,
    shape: object,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    out: Array,
) -> Call:
    x, out, width = drop_leading_axes(x), drop_leading_axes(out), x.shape[-1]
    mean_weights = np.full((width, 1), 1 / width, x.dtype)
    scale = bind_rms_norm(out, shape, weight, eps, out)

    def normalize() -> None:
        np.subtract(x, x.dot(mean_weights), out)
        scale()
        if bias is not None:
            np.add(out, bias, out)

    return normalize


def bind_attention(q: Array, k: Array, v: Array, end: Array, out: Array) -> Call:
    _, kv_heads, _, head_width = k.shape
    shape = kv_heads, -1, 1, head_width  # the second axis is the query groups
    q, out = (x[0].reshape(shape, copy=False) for x in (q, out))
    k, v = k[0, :, None].mT, v[0, :, None]

    def attend() -> None:
        scores = q @ k[..., :end]
        scores -= np.maximum.reduce(scores, -1, keepdims=True)
        scores *= head_width**-0.5
        np.exp(scores, scores)
        scores /= np.add.reduce(scores, -1, keepdims=True)
        np.matmul(scores, v[:, :, :end], out)

    return attend


NUMPY_KERNELS: dict[Callable[..., Any], Callable[..., Call]] = {
    Tensor.__getitem__: bind_get_item,
    Tensor.add: partial(partial, np.add),
    Tensor.gt: partial(partial, np.greater),
    Tensor.mul: partial(partial, np.multiply),
    Tensor.sub: partial(partial, np.subtract),
    Tensor.sum: bind_sum,
    torch.cat: bind_cat,
    F.embedding: bind_embedding,
    F.layer_norm: bind_layer_norm,
    F.linear: bind_linear,
    F.pad: bind_pad,
    F.silu: bind_silu,
    F.rms_norm: bind_rms_norm,
    attend_to_prefix: bind_attention,
}


def convert_to_numpy(value: Any) -> Any:
    """Replace each tensor in value with an array that shares its memory."""
    if isinstance(value, tuple | list):
        return tuple(map(convert_to_numpy, value))
    if isinstance(value, dict):
        return {name: convert_to_numpy(item) for name, item in value.items()}
    if isinstance(value, slice):
        return slice(*convert_to_numpy((value.start, value.stop, value.step)))
    return value.detach().numpy() if isinstance(value, Tensor) else value
