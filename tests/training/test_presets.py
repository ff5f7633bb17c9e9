from itertools import pairwise

import pytest
import torch

from workshop_utils.config import SHAPE_OPTIONS
from workshop_utils.model import GPT, GPTConfig, count_parameters
from workshop_utils.runtime import Device
from workshop_utils.training import sizing
from workshop_utils.training.presets import (
    get_finetuning_defaults,
    resolve_training_config,
)
from workshop_utils.training.schedules import compute_rate_factor

CPU = Device("cpu", "bf16")


@pytest.fixture(autouse=True)
def fix_throughput(monkeypatch):
    flops = {"cpu": 200e9, "mps": 3e12, "cuda": 100e12}
    monkeypatch.setattr(sizing, "measure_throughput", lambda device: flops[device.kind])


def resolve(preset="fast", token_count=1_000_000, device=CPU, **options):
    return resolve_training_config(preset, device, token_count, **options)


def get_size(config):
    return config.layers * config.width**2


def compute_rates(config, *steps):
    factors = (compute_rate_factor(config, s, s / config.steps) for s in steps)
    return [config.learning_rate * factor for factor in factors]


@pytest.mark.parametrize(
    ("preset", "shape", "millions"),
    [
        ("tiny", (2, 2, 128), 0.4),
        ("small", (4, 4, 256), 3.2),
        ("workshop", (6, 6, 384), 10.8),
        ("mac", (6, 6, 384), 10.8),
        ("large", (12, 12, 768), 85.3),
    ],
)
def test_fixed_preset_has_its_documented_size(preset, shape, millions):
    config = resolve(preset)
    assert (config.layers, config.heads, config.width) == shape
    with torch.device("meta"):
        model = GPT(GPTConfig(65, **{n: getattr(config, n) for n in SHAPE_OPTIONS}))
    assert round(count_parameters(model) / 1e6, 1) == millions


def test_workshop_and_mac_presets_have_their_documented_schedules():
    w, m = resolve("workshop"), resolve("mac")
    assert (w.context, w.batch, w.steps, w.snapshot_every) == (256, 64, 5000, 1000)
    assert compute_rates(w, 50, 100, 5000) == pytest.approx([5e-4, 1e-3, 1e-4])
    assert (m.dropout, m.tied, m.weight_decay, m.clip) == (0.2, False, 0.1, 1.0)
    assert m.steps == 3000
    assert compute_rates(m, 100, 3000) == pytest.approx([3e-4, 3e-5])
    assert not (w.muon or m.muon)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("cuda", (4, 4, 256, 60)), ("mps", (4, 4, 256, 120)), ("cpu", (2, 4, 128, 60))],
)
def test_classic_preset_has_its_documented_size_on_each_device(kind, expected):
    config = resolve("classic", device=Device(kind, "fp32"))
    assert (config.layers, config.heads, config.width, config.seconds) == expected


def test_fast_preset_defaults_to_a_minute_of_muon_with_linear_decay():
    config = resolve()
    assert (config.architecture, config.seconds, config.steps) == ("lfm2", 60, 0)
    assert config.muon and config.straight and config.growing and config.shuffled
    assert (config.layers, config.width) == (4, 128)


@pytest.mark.parametrize(
    "variants",
    [
        [{"seconds": seconds} for seconds in (1, 10, 60, 200, 1000, 5000)],
        [{"steps": steps} for steps in (10, 400, 2000, 200_000)],
        [{"token_count": count} for count in (1000, 3000, 1_000_000)],
        [{"device": Device(kind, "fp32")} for kind in ("cpu", "mps", "cuda")],
    ],
    ids=["seconds", "steps", "text", "device"],
)
def test_fast_model_grows_with_the_budget_and_the_text(variants):
    sizes = [get_size(resolve(**{"token_count": 10**8} | v)) for v in variants]
    assert all(smaller < larger for smaller, larger in pairwise(sizes)), sizes


@pytest.mark.parametrize(("epochs", "expected"), [(1, 0.9), (4, 1), (25, 2.5)])
def test_fast_weight_decay_time_constant_grows_with_the_epoch_count(epochs, expected):
    config = resolve(token_count=256_000, steps=100 * epochs, batch=10, context=256)
    time_constant = 1 / (config.weight_decay * config.learning_rate * 100)
    assert time_constant == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("width", "expected"), [(64, 2.5), (128, 2.5), (256, 1.32), (512, 0.9)]
)
def test_fast_weight_decay_time_constant_shrinks_for_a_model_that_outgrows_the_text(
    width, expected
):
    shape = {"layers": 4, "width": width, "batch": 10, "context": 256}
    config = resolve(token_count=256_000, steps=2500, **shape)
    time_constant = 1 / (config.weight_decay * config.learning_rate * 100)
    assert time_constant == pytest.approx(expected, rel=0.01)


def test_fast_embedding_decay_needs_repeated_text_and_follows_weight_decay():
    def get_decay(epochs, **options):
        options |= {"steps": 100 * epochs, "batch": 10, "context": 256}
        return resolve(token_count=256_000, **options).embedding_decay

    assert get_decay(2) == 0 < get_decay(8)
    assert get_decay(8, weight_decay=0.4) == 0.2
    assert get_decay(8, weight_decay=0.0) == 0
    assert get_decay(8, weight_decay=0.0, embedding_decay=0.7) == 0.7


def test_fast_dropout_rises_with_the_epoch_count():
    def get_dropout(epochs):
        return resolve(token_count=256_000, steps=100 * epochs, batch=10).dropout

    dropouts = [get_dropout(epochs) for epochs in (4, 8, 16, 1000)]
    assert dropouts == [0, 0.04, 0.12, 0.19]


def test_timed_fast_run_on_a_small_text_gets_dropout():
    assert resolve(token_count=90_000).dropout > 0.1
    assert resolve(token_count=5_000_000).dropout == 0


@pytest.mark.parametrize(
    ("device", "seconds", "token_count", "expected"),
    [
        (CPU, 60, 90_000, 30),
        (CPU, 900, 370_000, 30),
        (Device("cuda", "bf16"), 2, 370_000, 30),
        (Device("cuda", "bf16"), 30, 370_000, 60),
        (Device("cuda", "bf16"), 30, 90_000, 30),
    ],
)
def test_fast_epoch_limit_doubles_only_for_a_large_budget_and_text(
    device, seconds, token_count, expected
):
    config = resolve(token_count=token_count, device=device, seconds=seconds)
    epochs = config.max_steps * config.batch * config.context / token_count
    assert epochs == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("preset", ["fast", "classic", "workshop"])
def test_options_override_any_preset(preset):
    options = {"layers": 3, "width": 48, "heads": 3, "dropout": 0.25, "seconds": 7}
    options |= {"learning_rate": 0.005, "weight_decay": 0.0, "batch": 5, "context": 9}
    config = resolve(preset, **options)
    assert {name: getattr(config, name) for name in options} == options


def test_dependent_defaults_follow_an_override():
    assert resolve("workshop", width=100).heads == 5
    assert resolve("workshop", muon=True).learning_rate == 0.02
    assert resolve("fast", muon=False).learning_rate == 3e-3


@pytest.mark.parametrize("preset", ["classic", "fast"])
@pytest.mark.parametrize("kind", ["cpu", "mps", "cuda"])
@pytest.mark.parametrize("token_count", [200, 2000, 20_000])
def test_context_fits_the_text_on_any_device_and_budget(preset, kind, token_count):
    for seconds in 0.1, 5, 60, 900, 86_400:
        config = resolve(preset, token_count, Device(kind, "fp32"), seconds=seconds)
        assert config.seconds == seconds and config.context < token_count


@pytest.mark.parametrize("preset", ["classic", "fast"])
def test_workshop_seconds_applies_only_without_an_explicit_length(preset, monkeypatch):
    monkeypatch.setenv("WORKSHOP_SECONDS", "3")
    assert resolve(preset).seconds == 3
    assert resolve(preset, seconds=9).seconds == 9
    assert resolve(preset, steps=9).seconds == 0


@pytest.mark.parametrize(("token_count", "batch"), [(1000, 4), (38_400, 5), (10**6, 6)])
def test_fast_batch_shrinks_to_keep_30_steps_per_epoch(token_count, batch):
    assert resolve(token_count=token_count, seconds=10).batch == batch


@pytest.mark.parametrize(
    ("token_count", "learning_rate", "max_steps"),
    [(1000, 5e-5, 30), (200_000, 2e-4, 1600), (10**7, 5e-4, 80_000)],
)
def test_fine_tuning_lowers_the_rate_and_stops_at_8_epochs(
    token_count, learning_rate, max_steps
):
    config = resolve("workshop", batch=10, context=100)
    defaults = get_finetuning_defaults(config, token_count)
    assert (defaults["learning_rate"], defaults["max_steps"]) == (
        learning_rate,
        max_steps,
    )
