"""Autoregressive generation: a readable loop, and a cached one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from workshop_utils.bpe import BPETokenizer
from workshop_utils.cache import KVCache
from workshop_utils.config import MAX_SEED, Sampling
from workshop_utils.constraints import TextConstraint
from workshop_utils.corpus import normalize_text
from workshop_utils.decoder import Decoder
from workshop_utils.errors import WorkshopError, validate_number
from workshop_utils.model import LanguageModel, evaluation_mode, get_model_device
from workshop_utils.prosody import LineConstraint, VerseTokenizer
from workshop_utils.sampling import compute_probabilities, sample_token
from workshop_utils.tokenizer import Tokenizer, decode_stream

MAX_TOKENS = 1_000_000
MAX_CACHE_VALUES = 2**26  # per batch of samples: about 500 MB of keys and values
DEFAULT_SAMPLING = Sampling()
LOGIT_SCALE = 2.0**30  # 1 / LOGIT_SCALE is negligible, yet far above float64's error
LogitsTransform = Callable[[Tensor], Tensor] | None


def generate(
    model: LanguageModel, prompt: list[int], tokens: int, sampling: Sampling, seed: int
) -> list[int]:
    """Return the prompt's ids, followed by `tokens` sampled ids."""
    ids, generator = list(prompt), torch.Generator().manual_seed(seed)
    with evaluation_mode(model):
        for _ in range(tokens):
            window = ids[-model.config.context :]  # crop to the context length
            logits = model(torch.tensor([window], device=get_model_device(model)))
            probabilities = compute_probabilities(logits[0, -1], sampling)
            ids.append(sample_token(probabilities, generator))
    return ids


def round_logits(logits: Tensor) -> Tensor:
    """Round to multiples of 2**-30, so that equal logits tie on every machine.

    Kernels round differently, which would let top-k, top-p or greedy decoding prefer
    one of two tokens that training never told apart.
    """
    return (logits * LOGIT_SCALE).round() / LOGIT_SCALE


def sample_rows(
    logits: Tensor, sampling: Sampling, generators: Sequence[torch.Generator]
) -> list[int]:
    """Return one id for each row of logits, drawn with that row's generator."""
    ids = list(map(sample_token, compute_probabilities(logits, sampling), generators))
    # NaN probabilities give an id past the vocabulary. Greedy ones are never NaN.
    if logits.shape[-1] in ids or (sampling.temperature == 0 and logits.isnan().any()):
        raise WorkshopError("The model's logits are NaN. Train it again.")
    return ids


def stream_tokens(
    model: LanguageModel,
    prompt: list[int],
    tokens: int,
    sampling: Sampling,
    seeds: Sequence[int],
    transform_logits: LogitsTransform = None,
    constraint: TextConstraint | None = None,
) -> Iterator[list[int]]:
    """Yield one new id per seed, `tokens` times.

    Within the context length these are the ids of `generate`. When the context is
    full, the cache is refilled from its newest half, so the cost per token is constant.
    """
    context, cache = model.config.context, KVCache(model.config.context)
    decoder = Decoder(model, cache, tokens, len(seeds))
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    rows = [prompt[-context:] for _ in seeds]
    for _ in range(tokens):
        with torch.inference_mode():
            logits = decoder.compute_logits(rows)
            if transform_logits:
                logits = transform_logits(logits)
            if constraint:
                logits = constraint.mask_logits(logits)
            new_ids = sample_rows(logits, sampling, generators)
        if constraint:
            constraint.advance(new_ids)
        yield new_ids
        for row, new_id in zip(rows, new_ids, strict=True):
            row.append(new_id)
            if len(row) > context:
                row[:], cache.length = row[-max(context // 2, 1) :], 0


def encode_prompt(tokenizer: Tokenizer, prompt: str) -> list[int]:
    """Return the prompt's ids. An empty prompt is encoded as one newline."""
    return tokenizer.encode(normalize_text(prompt) or "\n")


def validate_request(tokens: int, seeds: Sequence[int]) -> None:
    validate_number("tokens", tokens, 0, MAX_TOKENS, integer=True)
    for seed in seeds:
        validate_number("seed", seed, 0, MAX_SEED, integer=True)


def start_generation(
    model: LanguageModel,
    tokenizer: Tokenizer,
    prompt: str,
    tokens: int,
    sampling: Sampling,
    seeds: Sequence[int],
    transform_logits: LogitsTransform,
) -> tuple[Iterator[list[int]], Callable[[Iterable[int]], Iterator[str]]]:
    """Return each step's new ids, and the function from a sample's ids to its text."""
    ids = encode_prompt(tokenizer, prompt)
    constraint: TextConstraint | None = None
    if isinstance(tokenizer, VerseTokenizer):
        constraint = LineConstraint(tokenizer, normalize_text(prompt), len(seeds))
        ids = constraint.prompt
    elif isinstance(tokenizer, BPETokenizer) and tokenizer.constrained:
        heal = bool(normalize_text(prompt))
        constraint = TextConstraint(tokenizer.vocabulary, ids, heal, len(seeds))
        ids = constraint.prompt
    request = model, ids, tokens, sampling, seeds
    steps = stream_tokens(*request, transform_logits, constraint)
    return steps, constraint.decode if constraint else partial(decode_stream, tokenizer)


def write_stream(
    model: LanguageModel,
    tokenizer: Tokenizer,
    prompt: str = "",
    tokens: int = 500,
    sampling: Sampling = DEFAULT_SAMPLING,
    seed: int = 0,
    transform_logits: LogitsTransform = None,
) -> Iterator[str]:
    """Yield the prompt, then its continuation as it is generated."""
    validate_request(tokens, [seed])
    request = model, tokenizer, prompt, tokens, sampling
    steps, decode = start_generation(*request, [seed], transform_logits)
    return chain([normalize_text(prompt)], decode(chain.from_iterable(steps)))


def write_many(
    model: LanguageModel,
    tokenizer: Tokenizer,
    prompt: str = "",
    tokens: int = 500,
    sampling: Sampling = DEFAULT_SAMPLING,
    seeds: Sequence[int] = (0,),
    transform_logits: LogitsTransform = None,
) -> list[str]:
    """Return the prompt and a continuation for each seed, generated in batches."""
    validate_request(tokens, seeds)
    request, config = (model, tokenizer, prompt, tokens, sampling), model.config
    values_per_sample = config.layers * config.context * config.width
    batch_size = max(min(64, MAX_CACHE_VALUES // values_per_sample), 1)
    texts = []
    for start in range(0, len(seeds), batch_size):
        batch = seeds[start : start + batch_size]
        steps, decode = start_generation(*request, batch, transform_logits)
        rows = list(steps)  # (tokens, batch)
        texts += ["".join(decode(row[i] for row in rows)) for i in range(len(batch))]
    return [normalize_text(prompt) + text for text in texts]


def write(
    model: LanguageModel,
    tokenizer: Tokenizer,
    prompt: str = "",
    tokens: int = 500,
    sampling: Sampling = DEFAULT_SAMPLING,
    seed: int = 0,
    transform_logits: LogitsTransform = None,
) -> str:
    """Return the prompt and its continuation."""
    request = model, tokenizer, prompt, tokens, sampling
    return "".join(write_stream(*request, seed, transform_logits))
