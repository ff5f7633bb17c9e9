"""The default model, LFM2: RMSNorm, RoPE, QK-norm, SwiGLU and short convolutions.

With attention in every layer and no QK-norm it is Llama, so it also loads SmolLM2.
The classes call fused kernels. Lesson 9 substitutes the plain functions beside them.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from workshop_utils.attention import compute_attention_scores, merge_heads, split_heads
from workshop_utils.cache import KVCache
from workshop_utils.errors import WorkshopError, validate_number
from workshop_utils.model import GPTConfig, ParameterGroups, validate_length
from workshop_utils.runtime.kernels import (
    FastDropout,
    FastLinear,
    FastRMSNorm,
    apply_depthwise_convolution,
    compute_attention,
)

KERNEL_SIZE = 3  # a short convolution reads a position and the two before it
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class LFM2Config(GPTConfig):
    tied: bool = False
    mlp_width: int = 0  # the MLP's hidden size; 0 means `width`
    query_groups: int = 1  # query heads per key-value head: above 1 is GQA
    convolution: bool = True  # replace attention in every second layer
    qk_norm: bool = True
    norm_gains: bool = False  # does each RMSNorm have a learned gain?
    rope_base: float = 1000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_lfm2_config(self)


def validate_lfm2_config(config: LFM2Config) -> None:
    validate_number("mlp_width", config.mlp_width, 0, 65_536, integer=True)
    validate_number("query_groups", config.query_groups, 1, config.heads, integer=True)
    validate_number("rope_base", config.rope_base, 1)
    if config.width // config.heads % 2 or config.heads % config.query_groups:
        raise WorkshopError(
            "The head width must be even, and heads a multiple of query_groups; got "
            f"width={config.width}, heads={config.heads}, "
            f"query_groups={config.query_groups}."
        )


def make_linear(in_features: int, out_features: int, zero: bool = False) -> nn.Linear:
    """Return a linear layer without a bias, optionally initialized to zero."""
    layer = FastLinear(in_features, out_features, bias=False)
    if zero:
        nn.init.zeros_(layer.weight)
    return layer


def apply_rms_norm(x: Tensor, gain: Tensor | float, epsilon: float = 1e-5) -> Tensor:
    """Scale each vector to a root mean square of 1, then multiply it by gain."""
    mean_square = x.square().mean(dim=-1, keepdim=True)  # (..., 1)
    return x / torch.sqrt(mean_square + epsilon) * gain


def make_norm(width: int, config: LFM2Config) -> nn.Module:
    return FastRMSNorm(width, NORM_EPSILON, elementwise_affine=config.norm_gains)


def compute_rotary_angles(context: int, head_width: int, base: float) -> Tensor:
    """Return the angle of each position and channel pair: (context, head_width / 2)."""
    exponents = torch.arange(0, head_width, 2, dtype=torch.float64) / head_width
    return torch.arange(context)[:, None] * base**-exponents


def apply_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotate each channel pair (i, i + head_width / 2) by its position's angle."""
    first, second = x.chunk(2, dim=-1)  # each (..., time, head_width / 2)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def get_rotary_tables(
    config: LFM2Config, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Return the angles' cosines and sines, shape (2, context, head_width / 2)."""
    head_width = config.width // config.heads
    angles = compute_rotary_angles(config.context, head_width, config.rope_base)
    return torch.stack([angles.cos(), angles.sin()]).to(dtype).to(device)


def compute_normalized_scores(q: Tensor, k: Tensor) -> Tensor:
    """Return the attention scores with QK-norm, and gains of 1."""
    q, k = apply_rms_norm(q, 1.0), apply_rms_norm(k, 1.0)
    return compute_attention_scores(q, k)  # (..., time, time)


def repeat_kv_heads(x: Tensor, query_groups: int) -> Tensor:
    """Repeat each key or value head for the consecutive query heads that share it."""
    return x.repeat_interleave(query_groups, dim=1)  # (batch, head, time, head_width)


class RotaryAttention(nn.Module):
    def __init__(self, config: LFM2Config) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.query = make_linear(width, width)
        self.key = make_linear(width, width // config.query_groups)
        self.value = make_linear(width, width // config.query_groups)
        self.output = make_linear(width, width, zero=True)
        build_norm = make_norm if config.qk_norm else nn.Identity
        self.query_norm = build_norm(width // config.heads, config)
        self.key_norm = build_norm(width // config.heads, config)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        heads, start = self.config.heads, cache.length if cache else 0
        kv_heads = heads // self.config.query_groups
        q = self.query_norm(split_heads(self.query(x), heads))
        k = self.key_norm(split_heads(self.key(x), kv_heads))
        v = split_heads(self.value(x), kv_heads)  # (batch, kv_heads, time, head_width)
        tables = get_rotary_tables(self.config, q.dtype, q.device)
        cos, sin = tables[:, start : start + x.shape[1]]
        q, k = apply_rope(q, cos, sin), apply_rope(k, cos, sin)
        y = cache.attend(self, q, k, v) if cache else compute_attention(q, k, v)
        return self.output(merge_heads(y))


def apply_short_convolution(window: Tensor, kernel: Tensor) -> Tensor:
    """Return each channel's weighted sum over every three consecutive positions."""
    oldest, previous, current = window[:, :-2], window[:, 1:-1], window[:, 2:]
    return oldest * kernel[:, 0] + previous * kernel[:, 1] + current * kernel[:, 2]


class ShortConvolution(nn.Module):
    """Mixes each channel over the last three positions, between two gates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input_gate, self.output_gate, self.value = (
            make_linear(width, width) for _ in range(3)
        )
        kernel = torch.empty(width, KERNEL_SIZE).uniform_(-0.6, 0.6)
        self.kernel = nn.Parameter(kernel)
        self.output = make_linear(width, width, zero=True)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        gated = self.input_gate(x) * self.value(x)  # (batch, time, width)
        needed = x.shape[1] + KERNEL_SIZE - 1  # these positions, and two earlier ones
        window = cache.extend(self, gated)[:, -needed:] if cache else gated
        window = F.pad(window, (0, 0, needed - window.shape[1], 0))  # zeros on the left
        mixed = apply_depthwise_convolution(window, self.kernel)  # (batch, time, width)
        return self.output(self.output_gate(x) * mixed)


class SwiGLU(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.gate = make_linear(width, hidden_width)
        self.up = make_linear(width, hidden_width)
        self.down = make_linear(hidden_width, width, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))  # (batch, time, width)


def has_attention(config: LFM2Config, index: int) -> bool:
    """Every second layer has attention. So does a model's only layer."""
    return not config.convolution or index % 2 == 1 or config.layers == 1


class LFM2Block(nn.Module):
    def __init__(self, config: LFM2Config, index: int) -> None:
        super().__init__()
        width = config.width
        self.mixer_norm = make_norm(width, config)
        self.mixer = (
            RotaryAttention(config)
            if has_attention(config, index)
            else ShortConvolution(width)
        )
        self.mlp_norm = make_norm(width, config)
        self.mlp = SwiGLU(width, config.mlp_width or width)
        self.dropout = FastDropout(config.dropout)

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        if cache:  # generation, so no dropout
            x = x + self.mixer(self.mixer_norm(x), cache)
            return x + self.mlp(self.mlp_norm(x))
        x = x + self.dropout(self.mixer(self.mixer_norm(x)))
        return x + self.dropout(self.mlp(self.mlp_norm(x)))


class LFM2(nn.Module):
    accepts_cache = True  # see decoder.compute_next_logits

    def __init__(self, config: LFM2Config) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.width)
        nn.init.normal_(self.token_embedding.weight, std=0.02 if config.tied else 0.3)
        self.blocks = nn.ModuleList(LFM2Block(config, i) for i in range(config.layers))
        self.final_norm = make_norm(config.width, config)
        self.head = make_linear(config.width, config.vocab_size, zero=True)
        if config.tied:
            self.head.weight = self.token_embedding.weight

    def forward(
        self, ids: Tensor, cache: KVCache | None = None, last_only: bool = False
    ) -> Tensor:
        """With a cache, ids follow the cached positions, and dropout is off."""
        end = (cache.length if cache else 0) + ids.shape[1]
        validate_length(end, self.config.context)
        x = self.token_embedding(ids)  # (batch, time, width)
        if ids.is_cpu and torch.is_autocast_enabled("cpu"):  # halves memory traffic
            x = x.to(torch.get_autocast_dtype("cpu"))
        for block in self.blocks:
            x = block(x, cache)
        if cache:
            cache.length = end
        x = x[:, -1:] if last_only else x
        return self.head(self.final_norm(x))  # (batch, time, vocab_size)

    def get_parameter_groups(self) -> ParameterGroups:
        layers = (m for m in self.blocks.modules() if isinstance(m, nn.Linear))
        groups = ParameterGroups(hidden={layer.weight: 1 for layer in layers})
        groups.head = [] if self.config.tied else [self.head.weight]
        grouped = {*groups.hidden, *groups.head}
        groups.other = [p for p in self.parameters() if p not in grouped]
        return groups
