"""A text shaded by the probability that the model gave each of its tokens."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from workshop_utils.errors import WorkshopError
from workshop_utils.generate import encode_prompt
from workshop_utils.model import LanguageModel, evaluation_mode, get_model_device
from workshop_utils.show.passages import split_prompt
from workshop_utils.show.shading import draw_shaded_text
from workshop_utils.show.style import ORANGE, decode_token
from workshop_utils.show.widget import (
    decode_pieces,
    display_widget,
    get_unit_name,
    validate_finite,
)
from workshop_utils.tokenizer import Tokenizer

MAX_TOKENS = 2000  # bounds the size of the notebook
ALTERNATIVE_COUNT = 4
LEGEND_PROBABILITIES = 1, 0.3, 0.1, 0.03, 0.01


def compute_distributions(
    model: LanguageModel, ids: list[int], prompt_length: int, retained_length: int
) -> Iterator[Tensor]:
    """Yield the distribution from which each of ids[prompt_length:] was sampled.

    When generation overflows the context, it keeps the newest retained_length ids.
    """
    context, device = model.config.context, get_model_device(model)
    start, index = max(prompt_length - context, 0), prompt_length
    while index < len(ids):
        window = torch.tensor([ids[:-1][start : start + context]], device=device)
        with evaluation_mode(model):
            logits = model(window)[0, index - start - 1 :]  # (time, vocab_size)
        validate_finite(logits)
        yield from logits.float().softmax(dim=-1).cpu()
        index += len(logits)
        start = index - retained_length


def compute_intensity(probability: float) -> float:
    """Scale the negative log-likelihood: 0 at probability 1, and 1 at 0.01 or less."""
    return round(math.log(max(probability, 0.01), 0.01), 2)


def confidence(
    model: LanguageModel,
    tokenizer: Tokenizer,
    text: str,
    prompt: str = "",
    *,
    sliding_window: bool = False,
) -> None:
    """Shade each token after prompt by its probability: darker is less probable.

    Past the context, a probability depends on the window that generation used. The
    default is that of `generate.write`, which refills its cache from the newest half
    of the context. Set sliding_window for a text from `generate.generate`, which
    always reads a full context. The text is encoded again, so a BPE's tokens can
    differ from those that were sampled.
    """
    prompt, continuation = split_prompt(text, prompt)
    if not continuation:
        raise WorkshopError("There is no text after the prompt. Generate some first.")
    tokenizer.encode(prompt + continuation)  # an error gives its index in all of text
    prompt_ids, ids = encode_prompt(tokenizer, prompt), tokenizer.encode(continuation)
    token_count, ids = len(ids), ids[:MAX_TOKENS]
    context = model.config.context
    retained_length = context if sliding_window else max(context // 2, 1)
    distributions = compute_distributions(
        model, prompt_ids + ids, len(prompt_ids), retained_length
    )
    intensities, alternatives, vocabulary = [], [], tokenizer.vocabulary
    for token_id, row in zip(ids, distributions, strict=True):
        intensities.append(compute_intensity(float(row[token_id])))
        top_ids = row.topk(min(ALTERNATIVE_COUNT, len(row))).indices.tolist()
        alternatives.append(
            [
                (decode_token(vocabulary[i]), round(float(row[i]), 3), i == token_id)
                for i in dict.fromkeys([*top_ids, token_id])
            ]
        )
    pieces, unit = decode_pieces(tokenizer, ids), get_unit_name(tokenizer)
    payload = {
        "unit": unit,
        "prompt": prompt,
        "pieces": pieces,
        "tokenCount": token_count,
        "intensities": intensities,
        "alternatives": alternatives,
        "legend": [(p, compute_intensity(p)) for p in LEGEND_PROBABILITIES],
    }
    title = f"How probable was each {unit}?"
    with display_widget("confidence", payload, title) as figure:
        heading = "The darker the orange, the lower the probability."
        panel = heading, [0, *intensities]
        draw_shaded_text(figure, [panel], [prompt[-200:], *pieces], ORANGE, 18)
