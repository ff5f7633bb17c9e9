import pytest

from workshop_utils.config import TrainingConfig
from workshop_utils.training.schedules import (
    compute_progress,
    compute_rate_factor,
    is_snapshot_due,
)


@pytest.mark.parametrize(
    ("straight", "expected"),
    [(False, [0.5, 1, 0.970, 0.55, 0.1]), (True, [0.5, 1, 1, 0.5625, 0.1])],
)
def test_rate_factor_warms_up_then_anneals_to_the_floor(straight, expected):
    config = TrainingConfig(steps=100, warmup=10, floor=0.1, straight=straight)
    factors = [compute_rate_factor(config, s, s / 100) for s in (5, 10, 20, 55, 100)]
    assert factors == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("straight", [False, True])
@pytest.mark.parametrize("warmup", [0, 1, 9, 10, 11, 1000])
def test_rate_factor_is_in_range_for_any_warmup(warmup, straight):
    config = TrainingConfig(steps=10, warmup=warmup, straight=straight)
    factors = [compute_rate_factor(config, step + 1, step / 10) for step in range(10)]
    assert all(0 < factor <= 1 + 1e-9 for factor in factors)


@pytest.mark.parametrize(
    ("limits", "seconds", "expected"),
    [
        ({}, 4, 0.4),
        ({}, 11, 1),
        ({"min_steps": 100}, 11, 0.2),
        ({"min_steps": 10}, 4, 0.4),
        ({"max_steps": 25}, 4, 0.8),
        ({"max_steps": 100}, 4, 0.4),
    ],
)
def test_timed_progress_respects_step_limits(limits, seconds, expected):
    config = TrainingConfig(steps=0, seconds=10, **limits)
    assert compute_progress(config, 20, seconds) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("steps", "interval", "expected"),
    [(200, 0, [2, 10, 50]), (199, 0, []), (200, 80, [80, 160])],
)
def test_snapshot_steps(steps, interval, expected):
    config = TrainingConfig(steps=steps, snapshot_every=interval)
    assert expected == [
        step
        for step in range(steps + 1)
        if is_snapshot_due(config, step, (step - 1) / steps, step / steps)
    ]
