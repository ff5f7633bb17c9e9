"""The rules that fit the `fast` preset to a corpus and to a measured device."""

import math
from collections import Counter
from typing import Any

from workshop_utils.bpe import BYTES
from workshop_utils.config import TrainingConfig
from workshop_utils.runtime import Device, measure_throughput

# fmt: off
# By minimum compute budget in reference seconds.
SIZE_COLUMNS = ("layers", "heads", "width", "context", "batch", "learning_rate")
SIZES = {
    0:    (1, 2,  64, 128,  8, 0.06),
    2:    (2, 2,  64, 128, 12, 0.04),
    8:    (2, 2,  96, 256,  6, 0.04),
    30:   (4, 2, 128, 256, 10, 0.025),
    150:  (6, 2, 128, 256, 10, 0.02),
    600:  (6, 2, 160, 256, 10, 0.02),
    4000: (8, 4, 256, 256, 16, 0.015),
}
# A character carries less than a BPE's token, so it pays to train on more of them.
CHARACTER_SIZES = SIZES | {30: (5, 2, 96, 256, 12, 0.035)}
# fmt: on
# A reference second is one on a device where `measure_throughput` returns this.
REFERENCE_FLOPS = 200e9
TRAINING_EFFICIENCY = 0.5  # a whole step's FLOP/s, as a fraction of that
GPU_EFFICIENCY = 0.5  # a GPU's step reaches this much of that fraction
MAX_EPOCHS = 30  # more epochs gain little, and memorize a small text


def estimate_budget(device: Device, options: dict[str, Any]) -> float:
    """Return the compute of options' steps or seconds, in reference seconds."""
    if options.get("steps"):  # measures nothing, so that the run is reproducible
        return options["steps"] / 40
    speed = measure_throughput(device) / REFERENCE_FLOPS
    speed *= 1 if device.kind == "cpu" else GPU_EFFICIENCY
    return options.get("seconds", 0) * speed


def choose_vocab_size(text: str, budget: float) -> int:
    """Return a BPE's default size. Each token needs data, and costs compute."""
    merge_count = min(len(text) // 800, int(320 * budget**0.5), 3840)
    # Outside ASCII, merges first have to reassemble the frequent characters.
    counts = Counter(text[:: len(text) // 200_000 + 1])
    frequent = (c for c, n in counts.items() if n >= 20 and not c.isascii())
    merge_count += sum(len(character.encode()) - 1 for character in frequent)
    return len(BYTES) + 8 * math.ceil(min(merge_count, 7936) / 8)


def choose_size(
    device: Device, budget: float, token_count: int, is_character_level: bool
) -> dict[str, Any]:
    """Return the largest size that both the budget and the corpus support."""
    sizes = CHARACTER_SIZES if is_character_level else SIZES
    limit = min(budget, token_count / 160)
    row = sizes[max(minimum for minimum in sizes if minimum <= limit)]
    size: dict[str, Any] = dict(zip(SIZE_COLUMNS, row, strict=True))
    batch = size["batch"] * (1 if device.kind == "cpu" else 3)  # to occupy a GPU
    return size | {"batch": max(min(batch, token_count // (30 * size["context"])), 4)}


def compute_regularization(
    config: TrainingConfig, budget: float, token_count: int, options: dict[str, Any]
) -> dict[str, Any]:
    """Return the weight decays, dropouts and max_steps for the expected epoch count.

    options take precedence, and embedding_decay follows their weight_decay.
    """
    tokens_per_step = config.batch * config.context
    steps_per_epoch = token_count / tokens_per_step
    # The blocks' matrices, and a typical output head.
    block_parameters = 7 * config.layers * config.width**2
    parameter_count = block_parameters + 1024 * config.width
    # A fast GPU has the time for more epochs. They help unless the text is small.
    is_extended = budget >= max(SIZES) and block_parameters <= 4 * token_count
    max_epochs = 2 * MAX_EPOCHS if is_extended else MAX_EPOCHS
    max_steps = max(round(max_epochs * steps_per_epoch), 100)
    flops = budget * REFERENCE_FLOPS * TRAINING_EFFICIENCY
    steps = config.steps or flops / (6 * parameter_count * tokens_per_step)
    epochs = min(steps, config.max_steps or max_steps) / steps_per_epoch
    doublings = math.log2(min(max(epochs / 2, 1), 16))
    # The weight decay's time constant, in epochs, grows slowly with their number.
    # It shrinks for a model with more than two parameters for each token of the text.
    excess_capacity = max(block_parameters / token_count / 2, 1)
    time_constant = max((epochs / excess_capacity) ** 0.5 / 2, 0.9)
    decay_per_step = min(1 / (time_constant * steps_per_epoch), 0.04)
    weight_decay = min(decay_per_step / (config.learning_rate or 1), 2)
    weight_decay = options.get("weight_decay", weight_decay)
    return {
        "weight_decay": round(weight_decay, 3),
        # Without decay, the embeddings and the head memorize a text that repeats.
        "embedding_decay": round(weight_decay * doublings / 4, 3),
        "dropout": round(0.08 * max(doublings - 1.5, 0), 2),
        "token_dropout": round(0.04 * max(doublings - 1, 0), 2),
        "max_steps": max_steps,
    } | options
