"""Everything besides the weights and the optimizer that resuming a run needs."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from torch import Tensor

from workshop_utils.events import Evaluation, Result


@dataclass(frozen=True)
class BestStep:
    step: int
    seconds: float
    val_loss: float


@dataclass
class TrainingState:
    device: str
    precision: str
    step: int = 0
    seconds: float = 0.0
    history: list[Evaluation] = field(default_factory=list)
    best: BestStep | None = None
    evaluations_since_best: int = 0
    result: Result | None = None
    scaler: dict[str, Any] | None = None  # the GradScaler's state_dict, in fp16
    best_weights: dict[str, Tensor] = field(default_factory=dict)  # not in the JSON

    @property
    def is_complete(self) -> bool:
        return self.result is not None and self.result.reason != "interrupted"

    def beats_best(self, val_loss: float) -> bool:
        return self.best is None or val_loss < self.best.val_loss


def parse_training_state(stored: dict[str, Any] | None) -> TrainingState:
    return msgspec.convert(stored, TrainingState)
