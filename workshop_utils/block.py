"""Transformer block: self-attention and an MLP, each added to the residual stream."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from workshop_utils.attention import MultiHeadAttention


class MLP(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 4 * width)
        self.output = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = F.gelu(self.expand(x), approximate="tanh")  # (batch, time, 4 * width)
        return self.output(hidden)  # (batch, time, width)


def apply_layer_norm(
    x: Tensor, gain: Tensor, bias: Tensor, epsilon: float = 1e-5
) -> Tensor:
    """Normalize each vector to mean 0 and variance 1, then scale and shift it."""
    centered = x - x.mean(dim=-1, keepdim=True)
    variance = centered.square().mean(dim=-1, keepdim=True)
    return centered / torch.sqrt(variance + epsilon) * gain + bias


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = MultiHeadAttention(width, heads)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = MLP(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x)))
        return x + self.dropout(self.mlp(self.mlp_norm(x)))  # (batch, time, width)
