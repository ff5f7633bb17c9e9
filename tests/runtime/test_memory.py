from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from tests.tiny_runs import start_tiny_run
from workshop_utils.errors import WorkshopError
from workshop_utils.runtime import Device, memory, validate_memory
from workshop_utils.training.presets import resolve_training_config

MPS = Device("mps", "fp32")


def validate_preset_on_8_gb(preset, platform, monkeypatch):
    """As is usual on macOS, psutil reports that little of the memory is available."""
    usage = SimpleNamespace(total=8 * 2**30, available=1.5e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: usage)
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform=platform))
    validate_memory(resolve_training_config(preset, MPS, 10**6), 65, MPS)


@pytest.mark.parametrize("preset", ["mac", "workshop"])
def test_available_memory_is_not_a_hard_limit_on_macos(preset, monkeypatch):
    validate_preset_on_8_gb(preset, "darwin", monkeypatch)
    with pytest.raises(WorkshopError, match="has 1.5 GB available"):
        validate_preset_on_8_gb(preset, "linux", monkeypatch)


def test_8_gb_mac_is_refused_the_large_preset(monkeypatch):
    with pytest.raises(WorkshopError, match="has 6.4 GB available"):
        validate_preset_on_8_gb("large", "darwin", monkeypatch)


@pytest.mark.parametrize("size", [{"layers": 96, "width": 8192}, {"batch": 10**9}])
def test_oversized_run_is_refused_before_the_model_is_built(size, verse):
    def build(config):
        pytest.fail("the model was built")

    with pytest.raises(WorkshopError, match="needs about.*GB available.*Lower `batch`"):
        start_tiny_run(verse, build=build, **size)
    assert not Path("runs").exists()


def exhaust_gpu_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("hook", [exhaust_gpu_memory, lambda *_: torch.empty(2**60)])
def test_allocation_failure_names_a_remedy(hook, verse):
    run = start_tiny_run(verse)
    run.model.register_forward_pre_hook(hook)
    with pytest.raises(WorkshopError, match="ran out of memory.*Lower `batch`"):
        run.finish()


def test_other_runtime_errors_propagate(verse):
    run = start_tiny_run(verse)
    run.model.register_forward_pre_hook(lambda *_: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="size"):
        run.finish()
