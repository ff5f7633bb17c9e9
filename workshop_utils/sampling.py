"""The one sampling rule: logits, temperature, filters, softmax, a uniform number."""

import math

import torch
from torch import Tensor

from workshop_utils.config import Sampling


def apply_temperature(logits: Tensor, temperature: float) -> Tensor:
    """Scale the logits. Below 1 sharpens the distribution; above 1 flattens it."""
    return logits / temperature


def keep_top_k(logits: Tensor, k: int) -> Tensor:
    """Mask the logits of all but the k most probable tokens."""
    lowest_kept = logits.topk(k).values[..., -1:]
    return logits.masked_fill(logits < lowest_kept, -math.inf)


def keep_top_p(logits: Tensor, p: float) -> Tensor:
    """Keep the smallest set of top tokens whose probabilities sum to at least p."""
    ranked, order = logits.softmax(dim=-1).sort(descending=True, stable=True)
    mass_before = ranked.cumsum(dim=-1) - ranked  # sum over more probable tokens
    excluded = mass_before.gather(-1, order.argsort()) >= p  # in vocabulary order
    return logits.masked_fill(excluded, -math.inf)


def keep_min_p(logits: Tensor, p: float) -> Tensor:
    """Mask tokens whose probability is below p times the highest probability."""
    probabilities = logits.softmax(dim=-1)
    threshold = p * probabilities.amax(dim=-1, keepdim=True)
    return logits.masked_fill(probabilities < threshold, -math.inf)


def compute_probabilities(logits: Tensor, sampling: Sampling) -> Tensor:
    """Return the next-token distribution, after temperature and filters."""
    logits = logits.cpu().double()
    if sampling.temperature == 0:  # greedy
        return torch.zeros_like(logits).scatter(-1, logits.argmax(-1, keepdim=True), 1)
    logits = logits - logits.amax(dim=-1, keepdim=True)  # prevents overflow
    logits = apply_temperature(logits, sampling.temperature)
    if 0 < sampling.top_k < logits.shape[-1]:
        logits = keep_top_k(logits, sampling.top_k)
    if sampling.top_p < 1:
        logits = keep_top_p(logits, sampling.top_p)
    if sampling.min_p > 0:
        logits = keep_min_p(logits, sampling.min_p)
    return logits.softmax(dim=-1)


def sample_token(probabilities: Tensor, generator: torch.Generator) -> int:
    """Sample one token id from probabilities, shape (vocab_size,), by inverse CDF."""
    cumulative = probabilities.cumsum(dim=0)
    uniform = torch.rand((), generator=generator, dtype=torch.float64)
    return int(torch.searchsorted(cumulative, uniform * cumulative[-1], right=True))
