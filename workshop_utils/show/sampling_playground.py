"""The sampling playground: sliders that reshape the next-token distribution."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from workshop_utils.corpus import normalize_text
from workshop_utils.errors import WorkshopError
from workshop_utils.generate import encode_prompt
from workshop_utils.model import LanguageModel, evaluation_mode, get_model_device
from workshop_utils.sampling import Sampling, compute_probabilities
from workshop_utils.show.style import BLUE, decode_token, format_token
from workshop_utils.show.widget import display_widget, get_unit_name, validate_finite
from workshop_utils.tokenizer import Tokenizer

MAX_PROMPTS = 12
EXACT_RANKS = 256  # the most probable tokens keep their text and their exact logits
STATIC_PANELS = {
    "temperature 0.5": Sampling(0.5, top_k=0),
    "temperature 1": Sampling(1, top_k=0),
    "temperature 2": Sampling(2, top_k=0),
    "top-k 3": Sampling(1, top_k=3),
    "top-p 0.5": Sampling(1, top_k=0, top_p=0.5),
}


def select_ranks(vocab_size: int) -> list[int]:
    """Return the first EXACT_RANKS ranks, and enough later ones to interpolate."""
    if vocab_size <= EXACT_RANKS:
        return list(range(vocab_size))
    tail = np.geomspace(EXACT_RANKS, vocab_size - 1, 200).round().astype(int).tolist()
    return sorted({*range(EXACT_RANKS), *tail})


def compute_next_logits(model: LanguageModel, ids: list[int]) -> Tensor:
    window = torch.tensor([ids[-model.config.context :]])
    with evaluation_mode(model):
        logits: Tensor = model(window.to(get_model_device(model)))[0, -1].float().cpu()
    validate_finite(logits)
    return logits


def draw_static_panels(figure: Figure, tokens: list[str], logits: Tensor) -> None:
    figure.set_size_inches(10, 3.8)
    axes = figure.subplots(ncols=len(STATIC_PANELS), sharex=True, sharey=True)
    ranks = range(len(tokens))
    for ax, (name, sampling) in zip(axes, STATIC_PANELS.items(), strict=True):
        probabilities = compute_probabilities(logits, sampling)[: len(tokens)]
        ax.barh(ranks, (100 * probabilities).tolist(), color=BLUE)
        ax.set(title=name, xlabel="probability (%)")
    axes[0].set_yticks(ranks, map(format_token, tokens), family="DejaVu Sans Mono")
    axes[0].invert_yaxis()


def truncate_start(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else "…" + text[-max_length:]


def playground(
    model: LanguageModel, tokenizer: Tokenizer, prompts: str | Sequence[str]
) -> None:
    """Display the next-token distribution after each prompt, with sampling sliders."""
    prompts = [prompts] if isinstance(prompts, str) else prompts
    texts = [normalize_text(prompt) for prompt in prompts]
    if not 1 <= len(texts) <= MAX_PROMPTS:
        raise WorkshopError(
            f"The playground takes from 1 to {MAX_PROMPTS} prompts; got {len(texts)}."
        )
    rows = [compute_next_logits(model, encode_prompt(tokenizer, t)) for t in texts]
    logits, order = torch.stack(rows).sort(descending=True, stable=True)
    tokens = [
        [decode_token(tokenizer.vocabulary[i]) for i in ids]
        for ids in order[:, :EXACT_RANKS].tolist()
    ]
    ranks, unit = select_ranks(logits.shape[1]), get_unit_name(tokenizer)
    entries = [
        {"text": truncate_start(text, 240), "tokens": top, "logits": row.tolist()}
        for text, top, row in zip(texts, tokens, logits[:, ranks], strict=True)
    ]
    payload = {"unit": unit, "ranks": ranks, "prompts": entries}
    first_prompt = truncate_start(texts[0], 30).replace("\n", "↵")
    title = f"Which {unit} comes after “{first_prompt}”?"
    with display_widget("playground", payload, title) as figure:
        draw_static_panels(figure, tokens[0][:8], logits[0])
