"""From a text to batches of inputs and targets."""

import torch
from torch import Tensor


def split_text(text: str) -> tuple[str, str]:
    """Return the first nine tenths for training, and the last tenth for validation."""
    boundary = len(text) * 9 // 10
    return text[:boundary], text[boundary:]


def get_batch(ids: Tensor, batch: int, context: int) -> tuple[Tensor, Tensor]:
    """Sample random windows of ids. Each target is the id after its input."""
    starts = torch.randint(len(ids) - context, (batch, 1), device=ids.device)
    indices = starts + torch.arange(context + 1, device=ids.device)
    windows = ids[indices].long()  # (batch, context + 1)
    return windows[:, :-1], windows[:, 1:]  # inputs, targets: (batch, context)
