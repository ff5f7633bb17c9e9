"""The events that a trainer yields. Losses are in nats per character."""

import math
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Progress:
    """Yielded a few times a second."""

    step: int
    progress: float  # from 0 to 1
    seconds: float
    train_loss: float  # the mean of the latest steps

    @property
    def seconds_left(self) -> float:
        return self.seconds * (1 - self.progress) / max(self.progress, 1e-9)


@dataclass(frozen=True)
class Evaluation(Progress):
    """A point of the validation curve, scored on a fixed sample of windows."""

    val_loss: float


@dataclass(frozen=True)
class Saved:
    """The run directory has just been updated."""

    folder: Path


@dataclass(frozen=True)
class Result:
    """The last event."""

    reason: str  # finished, stopped early, diverged or interrupted
    step: int
    seconds: float
    best_step: int  # the step of the weights that the model now holds
    val_loss: float  # their loss
    whole: bool  # whether val_loss covers all validation text, or a sample

    @property
    def perplexity(self) -> float:
        return compute_perplexity(self.val_loss)


def compute_perplexity(loss: float) -> float:
    return math.exp(min(loss, 700))  # a larger exponent overflows


Event = Progress | Evaluation | Saved | Result
