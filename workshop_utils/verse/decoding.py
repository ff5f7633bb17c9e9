"""Decode a batch of candidates after one prefix, each under its own constraints.

A candidate is a generator. It yields a `Choice` for each token, receives the `Token`
that was sampled, and returns its result.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from workshop_utils.cache import KVCache
from workshop_utils.config import Sampling
from workshop_utils.decoder import compute_next_logits
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import round_logits
from workshop_utils.model import LanguageModel
from workshop_utils.sampling import compute_probabilities, sample_token

MAX_REJECTIONS = 12  # for one token; after these, the candidate is dropped


@dataclass(frozen=True)
class Choice:
    """Sample among ids, and again without a token for which `accept` is false."""

    ids: Sequence[int] | Tensor
    sampling: Sampling
    accept: Callable[[int], bool] = lambda _: True


class Token(NamedTuple):
    id: int
    log_probability: float  # under the model, before any constraint


type Candidate[T] = Generator[Choice, Token, T]


def sample_choice(choice: Choice, logits: Tensor, rng: torch.Generator) -> int | None:
    """Return an accepted token's id, or None if none was found."""
    if len(choice.ids) == 1:
        return int(choice.ids[0]) if choice.accept(int(choice.ids[0])) else None
    logits = logits[torch.as_tensor(choice.ids, dtype=torch.long)]
    for _ in range(min(MAX_REJECTIONS, len(logits))):
        index = sample_token(compute_probabilities(logits, choice.sampling), rng)
        if choice.accept(token_id := int(choice.ids[index])):
            return token_id
        logits[index] = -torch.inf
    return None


def select_rows(cache: KVCache, rows: list[int]) -> None:
    """Rebuild the cache's batch from these rows, which may repeat."""
    for name, old in cache.buffers.items():
        new = cache.buffers[name] = old.new_empty(len(rows), *old.shape[1:])
        new[..., : cache.length, :] = old[rows, ..., : cache.length, :]


@torch.inference_mode()
def decode_candidates[T](
    model: LanguageModel,
    prefix: list[int],
    candidates: list[Candidate[T]],
    max_tokens: int,
    rng: torch.Generator,
) -> list[T]:
    """Return the results of the candidates that finish within max_tokens."""
    cache, window = KVCache(len(prefix) + max_tokens), torch.tensor([prefix])
    # Each live candidate with its row of the batch. At first they share the prefix's.
    active = [(0, candidate, next(candidate)) for candidate in candidates]
    results: list[T] = []
    for _ in range(max_tokens):
        logits = round_logits(
            compute_next_logits(model, window[:, cache.length :], cache)
        )
        if not logits.isfinite().all():
            raise WorkshopError("The model's logits are NaN. Train it again.")
        normalizers = logits.logsumexp(dim=-1).tolist()
        rows: list[int] = []
        new_ids, previous, active = [], active, []
        for row, candidate, choice in previous:
            if (token_id := sample_choice(choice, logits[row], rng)) is None:
                continue
            token = Token(token_id, float(logits[row, token_id]) - normalizers[row])
            try:
                active.append((len(rows), candidate, candidate.send(token)))
            except StopIteration as stop:
                results.append(stop.value)
            else:
                rows.append(row)
                new_ids.append(token_id)
        if not active:
            break
        if rows != list(range(len(window))):
            select_rows(cache, rows)
        window = torch.cat([window[rows], torch.tensor(new_ids)[:, None]], dim=1)
    return results
