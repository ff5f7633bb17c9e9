"""Train variants on equal budgets, and compare their validation losses."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from workshop_utils import runs
from workshop_utils.config import get_default_seconds
from workshop_utils.errors import WorkshopError, validate_number
from workshop_utils.events import Progress
from workshop_utils.generate import write
from workshop_utils.model import count_parameters
from workshop_utils.training import CorpusTrainer, diagnose_run

Variants = Mapping[str, Mapping[str, Any]]  # name -> options of runs.start
CURVE_FIELDS = "step", "seconds", "train_loss", "val_loss"
SAMPLE_LENGTH = 110  # characters


@dataclass(frozen=True)
class Trial:
    """The result of one variant. Fields other than losses describe its first seed."""

    losses: list[float]  # the validation loss of each seed's best weights
    parameter_count: int
    device: str
    is_timed: bool  # whether its budget was in seconds rather than steps
    curves: dict[str, list[float]]  # by CURVE_FIELDS
    diagnosis: str
    sample: str

    @property
    def loss(self) -> float:
        return sum(self.losses) / len(self.losses)

    @property
    def seed_range(self) -> float:
        return max(self.losses) - min(self.losses)


Trials = dict[str, Trial]


def summarize_run(run: CorpusTrainer) -> Trial:
    """Return a completed run's Trial, with an empty list of losses."""
    return Trial(
        losses=[],
        parameter_count=count_parameters(run.model),
        device=str(run.device),
        is_timed=not run.config.steps,
        curves={
            name: [round(getattr(point, name), 3) for point in run.history]
            for name in CURVE_FIELDS
        },
        diagnosis=diagnose_run(run).status,
        sample=write(run.model, run.tokenizer, tokens=SAMPLE_LENGTH)[:SAMPLE_LENGTH],
    )


def run_trials(
    variants: Variants,
    seeds: int = 1,
    on_progress: Callable[[float, str], object] = lambda progress, name: None,
    **shared_options: Any,
) -> Trials:
    """Train each variant once per seed, without saving.

    After an interrupt, return the trials that have a completed run.
    """
    validate_number("seeds", seeds, 1, integer=True)
    if not variants or not all(isinstance(v, Mapping) for v in variants.values()):
        raise WorkshopError(
            '`variants` must map names to options, as in {"wide": {"width": 256}}.'
        )
    trials: Trials = {}
    jobs = [(name, offset) for name in variants for offset in range(seeds)]
    for index, (name, seed_offset) in enumerate(jobs):
        options = shared_options | dict(variants[name])
        if "steps" not in options:
            options.setdefault("seconds", get_default_seconds(10))
        options["seed"] = options.get("seed", 0) + seed_offset
        run = runs.start(save=False, **options)
        with closing(run.events()) as events:
            for event in events:
                if isinstance(event, Progress):
                    on_progress((index + event.progress) / len(jobs), name)
        if not run.is_complete or run.result is None:
            break
        if name not in trials:
            trials[name] = summarize_run(run)
        trials[name].losses.append(round(run.result.val_loss, 4))
    return trials


def estimate_seed_range(
    first: Trial, second: Trial, noise: float | None = None
) -> float | None:
    """Return the largest of noise and the trials' measured seed ranges, if any."""
    ranges = [trial.seed_range for trial in (first, second) if len(trial.losses) > 1]
    return max(ranges if noise is None else [*ranges, noise], default=None)


def exceeds_seed_variance(gap: float, seed_range: float) -> bool:
    """A few seeds underestimate the variance, so require twice their range."""
    return abs(gap) > 2 * seed_range


def describe_comparison(trials: Mapping[str, Trial], noise: float | None = None) -> str:
    """Name the best variant, and say whether its lead exceeds the seed variance."""
    best, *others = sorted(trials, key=lambda name: trials[name].loss)
    if not others:
        return f"Its validation loss is {trials[best].loss:.3f}."
    runner_up = others[0]
    gap = trials[runner_up].loss - trials[best].loss
    lead = f"“{best}” leads “{runner_up}” by {gap:.3f}"
    seed_range = estimate_seed_range(trials[best], trials[runner_up], noise)
    if seed_range is None:
        return f"{lead}. One run each cannot show whether that exceeds seed variance."
    if exceeds_seed_variance(gap, seed_range):
        return f"{lead}, over twice the range between seeds ({seed_range:.3f})."
    return f"{lead}, under twice the range between seeds ({seed_range:.3f}): a tie."
