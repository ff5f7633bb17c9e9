"""One step of gradient descent: the learning rate, the optimizer and the update."""

# The parameter groups of AdamW are dictionaries of different types.
# mypy: disable-error-code="arg-type"

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from workshop_utils.model import compute_next_token_loss


def compute_learning_rate(
    progress: float, peak: float, floor: float, warmup: float
) -> float:
    """Return the rate at a progress from 0 to 1: linear warmup, then cosine decay."""
    if progress < warmup or warmup >= 1:
        return peak * progress / warmup
    decay = (progress - warmup) / (1 - warmup)  # 0 at the peak, 1 at the end
    return floor + (peak - floor) * (1 + math.cos(math.pi * decay)) / 2


def make_adamw(
    model: nn.Module, learning_rate: float, weight_decay: float
) -> Optimizer:
    """Return AdamW with weight decay on the matrices, and none on biases and gains."""
    matrices = [p for p in model.parameters() if p.dim() >= 2]
    vectors = [p for p in model.parameters() if p.dim() < 2]
    groups = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
    return torch.optim.AdamW(  # fused: one kernel updates all parameters
        groups, learning_rate, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True
    )


def train_step(
    model: nn.Module,
    optimizer: Optimizer,
    inputs: Tensor,
    targets: Tensor,
    clip: float,
    compute_loss: Callable[[Tensor, Tensor], Tensor] = compute_next_token_loss,
) -> Tensor:
    """Update the parameters to lower this batch's loss, and return that loss."""
    loss = compute_loss(model(inputs), targets)  # the forward pass
    optimizer.zero_grad()  # gradients accumulate, so clear the previous step's
    loss.backward()  # backpropagation
    if clip > 0:
        nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.detach()
