"""The classic model: GPT-2, at any size."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from workshop_utils.block import Block
from workshop_utils.config import (
    SHAPE_OPTIONS,
    TrainingConfig,
    get_options,
    validate_head_count,
)
from workshop_utils.errors import WorkshopError, validate_number


@dataclass(frozen=True)
class GPTConfig:
    vocab_size: int = 65  # the number of distinct tokens
    context: int = 256  # the context length: the most tokens in one input
    layers: int = 6  # the number of blocks
    heads: int = 6  # attention heads per block
    width: int = 384  # the embedding dimension: the length of each position's vector
    dropout: float = 0.0
    tied: bool = True  # does the output head share the token embedding's matrix?

    def __post_init__(self) -> None:
        validate_config(self)


class LanguageModel(Protocol):
    """An `nn.Module` from ids (batch, time) to logits (batch, time, vocab_size).

    It may also define `get_parameter_groups() -> ParameterGroups`, for Muon.
    """

    training: bool

    @property
    def config(self) -> GPTConfig: ...
    def __call__(self, ids: Tensor, /) -> Tensor: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def named_parameters(self) -> Iterator[tuple[str, nn.Parameter]]: ...
    def train(self, mode: bool = True) -> Any: ...
    def eval(self) -> Any: ...
    def to(self, target: Any, /) -> Any: ...


ModelFactory = Callable[[Any], LanguageModel]  # from a GPTConfig, or a subclass of it
AnyModel = LanguageModel | nn.Module


@dataclass
class ParameterGroups:
    """A model's parameters by role. Stored optimizer state depends on their order."""

    # Each hidden weight, with the number of matrices stacked in it: 3 for q, k and v.
    hidden: dict[Tensor, int] = field(default_factory=dict)
    other: list[Tensor] = field(default_factory=list)  # embeddings, gains and biases
    head: list[Tensor] = field(default_factory=list)  # the output head, if untied


def validate_config(config: GPTConfig) -> None:
    validate_number("vocab_size", config.vocab_size, 1, 200_000, integer=True)
    options = get_options(TrainingConfig)
    for name in *SHAPE_OPTIONS, "dropout":
        options[name].validate(name, getattr(config, name))
    validate_head_count(config.width, config.heads)


def validate_length(time: int, context: int) -> None:
    if time > context:
        raise WorkshopError(
            f"The input has {time} tokens, but the model's context length is "
            f"{context}. Pass only the last {context}."
        )


@torch.no_grad()
def initialize_weights(model: nn.Module, layers: int) -> None:
    """Use small random weights, so that the first predictions are nearly uniform."""
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            # Each block adds the results of two `output` layers to the residual stream.
            # Scaling them keeps its variance independent of the number of blocks.
            divisor = math.sqrt(2 * layers) if name.endswith("output") else 1
            module.weight.normal_(std=0.02 / divisor)
        if isinstance(module, nn.Linear) and module.bias is not None:
            module.bias.zero_()


class GPT(nn.Module):
    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.token_embedding = nn.Embedding(config.vocab_size, width)
        self.position_embedding = nn.Embedding(config.context, width)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(
            Block(width, config.heads, config.dropout) for _ in range(config.layers)
        )
        self.final_norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, config.vocab_size, bias=False)
        if config.tied:
            self.head.weight = self.token_embedding.weight
        initialize_weights(self, config.layers)

    def forward(self, ids: Tensor) -> Tensor:
        validate_length(ids.shape[1], self.config.context)  # ids: (batch, time)
        positions = torch.arange(ids.shape[1], device=ids.device)
        x = self.dropout(self.token_embedding(ids) + self.position_embedding(positions))
        for block in self.blocks:
            x = block(x)  # (batch, time, width)
        return self.head(self.final_norm(x))  # logits: (batch, time, vocab_size)


def compute_next_token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean cross-entropy over all positions of the batch."""
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


def count_parameters(model: nn.Module) -> int:
    """Count the trainable values. A tied matrix counts once."""
    return sum(parameter.numel() for parameter in model.parameters())


def get_model_device(model: AnyModel) -> torch.device:
    return next(model.parameters()).device


def has_forward_hooks(model: nn.Module) -> bool:
    return any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


@contextmanager
def evaluation_mode(model: AnyModel) -> Iterator[None]:
    """Disable dropout and gradients, then restore the model's previous mode."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
