"""The key-value cache: a new token costs the computation of one position."""

# A ModuleList erases the type of its blocks.
# mypy: disable-error-code="union-attr, operator, arg-type"

from collections.abc import Hashable

import torch
import torch.nn.functional as F
from torch import Tensor

from workshop_utils.attention import merge_heads, split_heads
from workshop_utils.model import GPT, validate_length
from workshop_utils.runtime.kernels import apply_linear


class KVCache:
    """Every layer's keys and values, in preallocated buffers indexed by position."""

    def __init__(self, context: int) -> None:
        self.context, self.length = context, 0  # forward_cached advances self.length
        self.buffers: dict[Hashable, Tensor] = {}

    def extend(self, name: Hashable, x: Tensor) -> Tensor:
        """Store x, shape (..., time, head_width), and return all positions so far."""
        if name not in self.buffers:
            self.buffers[name] = x.new_empty(*x.shape[:-2], self.context, x.shape[-1])
        end = self.length + x.shape[-2]
        self.buffers[name][..., self.length : end, :] = x
        return self.buffers[name][..., :end, :]

    def attend(self, layer: Hashable, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Return causal attention of the new queries over old and new positions."""
        k, v = self.extend((layer, "keys"), k), self.extend((layer, "values"), v)
        mask = None  # a single new token may attend to every position
        if q.shape[-2] > 1:
            mask = q.new_ones(q.shape[-2], k.shape[-2], dtype=torch.bool)
            mask = mask.tril(self.length)
        return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, enable_gqa=True)


def forward_cached(
    model: GPT, ids: Tensor, cache: KVCache, last_only: bool = False
) -> Tensor:
    """Return the logits for ids that follow the cached positions, and cache them."""
    start, end = cache.length, cache.length + ids.shape[1]
    validate_length(end, model.config.context)
    x = model.token_embedding(ids) + model.position_embedding.weight[start:end]
    for block in model.blocks:
        attention, mlp = block.attention, block.mlp
        qkv = apply_linear(attention.qkv, block.attention_norm(x))
        # The heads of q, then of k, then of v: each (batch, head, time, head_width).
        q, k, v = split_heads(qkv, 3 * model.config.heads).chunk(3, dim=1)
        attended = cache.attend(block, q, k, v)  # block names the layer's buffers
        x = x + apply_linear(attention.output, merge_heads(attended))
        hidden = F.gelu(apply_linear(mlp.expand, block.mlp_norm(x)), approximate="tanh")
        x = x + apply_linear(mlp.output, hidden)
    cache.length = end
    x = x[:, -1:] if last_only else x  # sampling needs only the last position
    return apply_linear(model.head, model.final_norm(x))  # (batch, time, vocab_size)
