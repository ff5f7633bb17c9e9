import pytest

from tests.helpers import TINY
from workshop_utils.errors import WorkshopError
from workshop_utils.experiments.trials import Trial, describe_comparison, run_trials
from workshop_utils.runs import start


def test_run_trials_matches_separate_runs_and_saves_nothing(verse, tmp_path):
    variants = {"narrow": {}, "wide": {"width": 64}}
    trials = run_trials(variants, seeds=2, data=verse, steps=20, **TINY)
    run = start(verse, steps=20, seed=1, save=False, **TINY | {"width": 64})
    assert trials["wide"].losses[1] == pytest.approx(run.finish().val_loss, abs=1e-4)
    assert trials["wide"].parameter_count > trials["narrow"].parameter_count
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("variants", [{}, {"wide": 256}, {"wide": {"wdth": 256}}])
def test_run_trials_rejects_malformed_variants(variants):
    with pytest.raises(WorkshopError, match="option"):
        run_trials(variants, steps=1)


@pytest.mark.parametrize(
    ("best_losses", "other_losses", "noise", "expected"),
    [
        ([1.50], [1.53], 0.02, "a tie"),
        ([1.50], [1.55], 0.02, "over twice"),
        ([1.50], [1.55], None, "One run each cannot show"),
        ([1.45, 1.55], [1.55, 1.55], None, "a tie"),
        ([1.50, 1.50], [1.50, 1.60], 0.001, "a tie"),
        ([1.50, 1.51], [1.55, 1.56], None, "over twice"),
    ],
)
def test_describe_comparison_requires_twice_the_seed_range(
    best_losses, other_losses, noise, expected
):
    trials = {
        name: Trial(losses, 0, "", True, {}, "", "")
        for name, losses in {"b": other_losses, "a": best_losses}.items()
    }
    description = describe_comparison(trials, noise)
    assert description.startswith("“a” leads") and expected in description
