"""A copy of a linear layer, laid out for generating one token at a time.

A token reads every weight once, so its time is that of reading memory. On an x86 CPU,
`embedding_bag` reads at the memory's bandwidth on every thread, and MKL does not.
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

BAG_OUTPUTS = 64  # this many sums fit in the vector registers


def pack_weight(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Return a table (bag, input, BAG_OUTPUTS). Each bag's last row is its bias."""
    outputs, width = weight.shape
    bias = weight.new_zeros(outputs) if bias is None else bias
    if padding := -outputs % BAG_OUTPUTS:
        weight, bias = F.pad(weight, (0, 0, 0, padding)), F.pad(bias, (0, padding))
    shape = len(bias) // BAG_OUTPUTS, width + 1, BAG_OUTPUTS
    table = weight.new_empty(shape, dtype=dtype)
    table[:, :-1] = weight.reshape(-1, BAG_OUTPUTS, width).mT
    table[:, -1] = bias.reshape(-1, BAG_OUTPUTS)
    return table


def bind_packed_linear(x: Tensor, table: Tensor, out: Tensor) -> Callable[[], None]:
    """Return a call that writes the layer's output for x, one row of fp32, into out.

    That output is the sum of the table's rows, weighted by x, and by 1 for the bias.
    """
    bag_count, row_count, _ = table.shape
    coefficients = table.new_ones(bag_count, row_count)
    indices = torch.arange(bag_count * row_count)
    offsets = torch.arange(bag_count + 1) * row_count
    arguments = indices, offsets, False, 0, False, coefficients.flatten(), True
    kernel = torch._embedding_bag_forward_only
    sum_bags = partial(kernel, table.flatten(0, 1), *arguments)
    x, inputs, out = x.view(-1), coefficients[:, :-1], out.view(-1)
    outputs = len(out)

    def multiply_in_16_bits() -> None:
        inputs.copy_(x.to(table.dtype))
        out.copy_(sum_bags()[0].resize_(outputs))

    if table.dtype != x.dtype:
        return multiply_in_16_bits
    x_array, input_array, out_array = x.numpy(), inputs.numpy(), out.numpy()

    def multiply() -> None:  # NumPy's copies take a tenth off a token's time
        input_array[...] = x_array
        out_array[...] = sum_bags()[0].numpy().ravel()[:outputs]

    return multiply
