"""Save a trainer's state to a run directory, and restore it."""

import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import filelock
from torch import Tensor, nn
from torch.optim import Optimizer

from workshop_utils import checkpoint
from workshop_utils.checkpoint import (
    BEST_FILE,
    BEST_PREFIX,
    LAST_FILE,
    OPTIMIZER_PREFIX,
    CheckpointMetadata,
    Computation,
)
from workshop_utils.errors import WorkshopError
from workshop_utils.events import Evaluation
from workshop_utils.graph import GraphModel
from workshop_utils.model import AnyModel, GPTConfig, count_parameters
from workshop_utils.runtime import write_atomically
from workshop_utils.tokenizer import Tokenizer
from workshop_utils.training.state import BestStep, TrainingState, parse_training_state

METRICS_FORMAT = 1
TEMPORARY_FILES = "*.partial", ".tmp??????"  # ours, and those of safetensors
MAX_SNAPSHOT_PARAMETERS = 100_000_000  # above this, snapshots need `snapshot_every`


class CheckpointManager:
    def __init__(
        self,
        directory: Path,
        model_config: GPTConfig,
        tokenizer: Tokenizer,
        metadata: CheckpointMetadata,
    ) -> None:
        self.directory, self.last_path = directory, directory / LAST_FILE
        self.model_config, self.tokenizer = model_config, tokenizer
        self.metadata, self.computation = metadata, Computation(metadata.architecture)
        self.file_lock = filelock.FileLock(directory / "run.lock", thread_local=False)
        self.saved_best: BestStep | None = None  # what the best checkpoint holds
        self.saved_state: dict[str, Any] | None = None  # what the last one holds

    def record_computation(self, model: AnyModel) -> None:
        """Export a custom model's graph. It is done once, and serves every save."""
        if self.computation.architecture == "custom":
            self.computation = Computation.from_custom_model(model)

    def refresh_computation(self, model: AnyModel, weights: dict[str, Tensor]) -> None:
        """Export again if training has changed what model computes from its weights."""
        if self.computation.is_stale(model, weights):
            self.computation = Computation.from_custom_model(model)
            self.saved_best = None
            message = "The model's computation changed during training."
            warnings.warn(f"{message} {self.computation.report}", stacklevel=1)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other trainers. The system releases the lock if this process dies."""
        try:
            self.file_lock.acquire(blocking=False)
        except filelock.Timeout:
            raise WorkshopError(
                f"Another process is training in {self.directory}; it may be "
                "suspended. Let it finish, or stop it, then try again."
            ) from None
        except OSError as error:
            raise WorkshopError(
                f"Could not lock {self.directory}: {error.strerror}. Check its "
                "permissions and the disk space, then try again."
            ) from error
        try:
            for pattern in TEMPORARY_FILES:  # of a killed process
                for leftover in self.directory.glob(pattern):
                    leftover.unlink(missing_ok=True)
            checkpoint.register_run_directory(self.directory)
            yield
        finally:
            self.file_lock.release()

    def has_external_changes(self) -> bool:
        """Has another trainer saved here since this one last saved or restored?"""
        return self.last_path.exists() and (
            checkpoint.read_header(self.last_path).training_state != self.saved_state
        )

    def save_weights(
        self,
        name: str,
        model: AnyModel,
        weights: dict[str, Tensor],
        point: BestStep | Evaluation,
    ) -> None:
        metadata = replace(self.metadata, step=point.step, seconds=point.seconds)
        tensors = weights | self.computation.make_tensors(model, weights)
        self.write_file(name, tensors, replace(metadata, val_loss=point.val_loss))

    def save_snapshot(self, model: nn.Module, point: Evaluation) -> None:
        config = self.metadata.training_config
        is_large = count_parameters(model) > MAX_SNAPSHOT_PARAMETERS
        if is_large and not (config and config.snapshot_every):
            return
        weights = checkpoint.copy_weights(model)
        self.save_weights(f"step-{point.step:06}.safetensors", model, weights, point)

    def save(self, model: AnyModel, optimizer: Optimizer, state: TrainingState) -> None:
        """Update the best and last checkpoints, and the metrics."""
        weights, latest = checkpoint.copy_weights(model), state.history[-1]
        losses = sum(point.train_loss + point.val_loss for point in state.history)
        is_finite = math.isfinite(losses) and all(
            w.isfinite().all() for w in weights.values()
        )
        if state.result and is_finite:  # the timer has stopped
            self.refresh_computation(model, weights)
        if state.result and not state.is_complete and state.beats_best(latest.val_loss):
            # Interrupted: until the run resumes, generation uses these weights.
            self.save_weights(BEST_FILE, model, weights, latest)
        elif state.best and (state.best != self.saved_best or state.is_complete):
            self.save_weights(BEST_FILE, model, state.best_weights, state.best)
        self.saved_best = state.best
        if is_finite:
            self.save_last(model, weights, optimizer, state)
        write_atomically(
            self.directory / "metrics.jsonl", format_metrics(state.history)
        )

    def save_last(
        self,
        model: AnyModel,
        weights: dict[str, Tensor],
        optimizer: Optimizer,
        state: TrainingState,
    ) -> None:
        """Write all that resuming needs to one file, so that it is replaced as one."""
        tensors = weights | {
            f"{OPTIMIZER_PREFIX}{index}.{name}": value.cpu().contiguous()
            for index, values in optimizer.state_dict()["state"].items()
            for name, value in values.items()
        }
        tensors |= self.computation.make_tensors(model, weights)
        if state.best and state.best.step != state.step:
            tensors |= {  # a frozen weight is stored once
                BEST_PREFIX + name: weight
                for name, weight in state.best_weights.items()
                if name not in weights or not weight.equal(weights[name])
            }
        stored_state = asdict(replace(state, best_weights={}))
        del stored_state["best_weights"]
        metadata = replace(self.metadata, step=state.step, seconds=state.seconds)
        self.write_file(LAST_FILE, tensors, metadata, training_state=stored_state)
        self.saved_state = stored_state

    def write_file(
        self,
        name: str,
        tensors: dict[str, Tensor],
        metadata: CheckpointMetadata,
        **sections: Any,
    ) -> None:
        path, config = self.directory / name, self.model_config
        metadata = replace(metadata, architecture=self.computation.architecture)
        checkpoint.save_checkpoint(
            path, tensors, config, self.tokenizer, metadata, **sections
        )

    def restore(self, model: AnyModel, optimizer: Optimizer) -> TrainingState:
        """Load the last checkpoint into model and optimizer, and return its state."""
        path = self.last_path
        with checkpoint.explain_read_errors(path):
            header, graph = checkpoint.read_header(path), checkpoint.read_graph(path)
            self.computation = Computation(header.metadata.architecture, graph)
            self.saved_state = header.training_state
            state = parse_training_state(self.saved_state)
            if isinstance(model, GraphModel) and not state.is_complete:
                model.validate_trainable()
            weights = checkpoint.read_tensors(path)
            state.best_weights = weights | checkpoint.read_tensors(path, BEST_PREFIX)
            current = state.best_weights if state.is_complete else weights
            checkpoint.load_weights(model, current)
            by_index: dict[int, dict[str, Tensor]] = {}
            for key, value in checkpoint.read_tensors(path, OPTIMIZER_PREFIX).items():
                index, name = key.split(".")
                by_index.setdefault(int(index), {})[name] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})
        self.saved_best = state.best
        return state


def format_metrics(history: list[Evaluation]) -> bytes:
    """Return metrics.jsonl. JSON has no NaN, so a loss that is not finite is null."""
    rows = (
        {"format": METRICS_FORMAT}
        | {k: v if math.isfinite(v) else None for k, v in asdict(point).items()}
        for point in history
    )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
