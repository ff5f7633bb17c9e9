"""Causal self-attention: each position reads from itself and earlier positions."""

import math

import torch
from torch import Tensor, nn

from workshop_utils.runtime.kernels import compute_attention


def compute_attention_scores(q: Tensor, k: Tensor) -> Tensor:
    """Return the scaled dot product of every query with every key."""
    head_width = q.shape[-1]
    return q @ k.mT / math.sqrt(head_width)  # (..., time, time)


def compute_causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Return the attention-weighted mean of v over current and earlier positions."""
    time = q.shape[-2]
    scores = compute_attention_scores(q, k)  # (..., time, time)
    future = torch.ones(time, time, dtype=torch.bool, device=q.device).triu(1)
    weights = scores.masked_fill(future, -math.inf).softmax(dim=-1)
    return weights @ v  # (..., time, head_width)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Split each position's vector into one slice per head."""
    batch, time, width = x.shape
    x = x.reshape(batch, time, heads, width // heads)
    return x.transpose(1, 2)  # (batch, head, time, head_width)


def merge_heads(x: Tensor) -> Tensor:
    """Concatenate the heads' slices: the inverse of `split_heads`."""
    return x.transpose(1, 2).flatten(2)  # (batch, time, width)


class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)  # projects queries, keys and values
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).chunk(3, dim=-1)  # each (batch, time, width)
        q, k, v = (split_heads(part, self.heads) for part in (q, k, v))
        attended = compute_attention(q, k, v)  # (batch, head, time, head_width)
        return self.output(merge_heads(attended))  # (batch, time, width)
