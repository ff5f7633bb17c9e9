"""Record a function's tensor operations once, and replay them on the same buffers.

This is to a CPU what a CUDA graph is to a GPU. On one token's vectors, Python and
PyTorch's dispatcher take far longer than the arithmetic. A replay skips the Python code
and every view, and calls the fastest kernel for each operation that remains.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from workshop_utils.runtime.kernels import MIN_PARALLEL_MULTIPLICATIONS, multiply_linear
from workshop_utils.runtime.numpy_kernels import NUMPY_KERNELS, Call, convert_to_numpy
from workshop_utils.runtime.packing import bind_packed_linear, pack_weight


def has_tensor_bound(index: Any) -> bool:
    """Does a slice in index start or stop at a tensor, whose value may change?"""
    if isinstance(index, slice):
        return isinstance(index.start, Tensor) or isinstance(index.stop, Tensor)
    return isinstance(index, tuple) and any(map(has_tensor_bound, index))


def is_view(result: Tensor, base: object) -> bool:
    if not isinstance(base, Tensor):
        return False
    return result.untyped_storage().data_ptr() == base.untyped_storage().data_ptr()


class CpuGraph(TorchFunctionMode):
    """Records the operations in its `with` block, on fp32 or fp64 tensors.

    To replay them on new values, overwrite the block's inputs, call `replay`, and read
    its outputs. The branches and shapes are those of the recording. An operation must
    return one new tensor or views, or be an assignment to an index.

    With packed_dtype, each large linear layer must have one row of fp32 as its input,
    and is copied in that dtype: see `packing`.
    """

    def __init__(self, packed_dtype: torch.dtype | None = None) -> None:
        super().__init__()
        self.packed_dtype = packed_dtype
        self.calls: list[Call] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        if function is Tensor.__setitem__:
            self.calls.append(partial(np.ndarray.__setitem__, *convert_to_numpy(args)))
        if function is Tensor.__getitem__ and has_tensor_bound(args[1]):
            result = result.clone()  # a view would stay at the recorded bounds
        if isinstance(result, Tensor) and not (args and is_view(result, args[0])):
            self.calls.append(self.bind_kernel(function, args, kwargs, result))
        return result

    def bind_kernel(self, function: Any, args: Any, kwargs: Any, out: Tensor) -> Call:
        """Return a call that writes function's current result into out."""
        if function is F.linear and args[1].numel() >= MIN_PARALLEL_MULTIPLICATIONS:
            if self.packed_dtype:
                x, weight, bias = args
                table = pack_weight(weight, bias, self.packed_dtype)
                return bind_packed_linear(x, table, out)
            function = multiply_linear
        if bind := NUMPY_KERNELS.get(function):
            arrays, options = convert_to_numpy((args, kwargs | {"out": out}))
            return bind(*arrays, **options)
        return lambda: out.copy_(function(*args, **kwargs))

    @np.errstate(all="ignore")  # like PyTorch, return inf or NaN with no warning
    def replay(self) -> None:
        for call in self.calls:
            call()
