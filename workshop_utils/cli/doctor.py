"""workshop doctor

Each check imports what it needs, so that a broken library is a finding, not a crash.
"""

import platform
import shutil
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING

from workshop_utils import __version__
from workshop_utils.errors import WorkshopError

if TYPE_CHECKING:
    from workshop_utils.training import CorpusTrainer

LIBRARIES = "torch", "numpy", "matplotlib", "tiktoken", "safetensors", "msgspec"
# The maximum error of a step's gradient, relative to the fp64 gradient's norm.
TOLERANCE = {"fp32": 0.002, "fp16": 0.02, "bf16": 0.05}
TIMED_SECONDS = 1.0
REINSTALL = "Install the workshop again: delete .venv, if it has one, and run it again."


def describe_system() -> str:
    return (
        f"workshop {__version__}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()}"
    )


def check_libraries() -> str:
    for name in LIBRARIES:
        import_module(name)
    return ", ".join(f"{name} {version(name)}" for name in LIBRARIES)


def check_device() -> str:
    from workshop_utils.runtime import get_available_memory, select_device

    device = select_device()
    return f"{device}; {get_available_memory(device) / 1e9:.1f} GB available"


def start_lesson_run() -> "CorpusTrainer":
    """Return lesson 5's run, without the dropout that differs between devices."""
    from workshop_utils import runs

    return runs.start("shakespeare", "classic", save=False, dropout=0.0)


def check_training_step() -> str:
    import torch

    from workshop_utils.checkpoint import copy_weights, load_weights
    from workshop_utils.model import GPT, compute_next_token_loss

    run = start_lesson_run()
    # The weights go to the CPU first: mps cannot convert to float64.
    reference = GPT(run.model.config).double()
    load_weights(reference, copy_weights(run.model))
    windows = run.dataset.train[: 4 * 65].long().view(4, 65)
    compute_next_token_loss(reference(windows[:, :-1]), windows[:, 1:]).backward()

    windows = windows.to(run.device.kind)
    model, inputs, targets = run.autocast_model, windows[:, :-1], windows[:, 1:]
    before = run.step_function(model, run.optimizer, inputs, targets, 0).item()
    after = compute_next_token_loss(model(inputs), targets).item()
    actual, expected = (
        torch.cat([p.grad.cpu().flatten() for p in each.parameters()])  # type: ignore[union-attr]
        for each in (run.model, reference)
    )
    error = ((actual - expected).norm() / expected.norm()).item()
    finding = (
        f"loss {before:.2f} to {after:.2f}, gradient error {error:.2%} against fp64"
    )
    if not (error < TOLERANCE[run.device.precision] and after < before):
        raise WorkshopError(
            f"{run.device} computes incorrectly: {finding}. Update torch, or set "
            "WORKSHOP_DEVICE=cpu"
        )
    return finding


def measure_speed() -> str:
    from workshop_utils.model import count_parameters

    run = start_lesson_run()
    run.take_step().item()  # the first step also loads kernels
    start, step_count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < TIMED_SECONDS:
        run.take_step().item()  # reading the loss synchronizes with a GPU
        step_count += 1
    speed = step_count * run.config.batch * run.config.context / seconds
    return (
        f"{speed:,.0f} characters a second on lesson 5's model "
        f"({count_parameters(run.model) / 1e6:.1f}M parameters)"
    )


def check_shipped_model() -> str:
    from workshop_utils.checkpoint import load
    from workshop_utils.generate import write

    shipped = load()
    return f"generates {write(shipped.model, shipped.tokenizer, tokens=40).strip()!r}"


def check_runs_directory() -> str:
    from workshop_utils.checkpoint import get_runs_directory

    directory = get_runs_directory().absolute()
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    try:
        tempfile.NamedTemporaryFile(dir=nearest).close()
    except OSError as error:
        raise WorkshopError(
            f"Runs cannot be saved in {directory}: {error.strerror}. Start in another "
            "directory, or name one in WORKSHOP_RUNS."
        ) from error
    return f"{directory}, {shutil.disk_usage(nearest).free / 1e9:.1f} GB free"


def check_jupyterlab() -> str:
    if find_spec("jupyterlab") is None:
        return "not installed; only `workshop lab` needs it"
    return version("jupyterlab")


def check_downloads() -> str:
    from workshop_utils.huggingface import VOCABULARY_FILE, is_gpt2_cached

    cached = {
        "vocabulary": is_gpt2_cached((VOCABULARY_FILE,)),
        "model": is_gpt2_cached(),
    }
    states = [f"{name} {'cached' if cached[name] else 'not cached'}" for name in cached]
    return f"optional; GPT-2's {', '.join(states)}"


CHECKS: dict[str, Callable[[], str]] = {
    "System": describe_system,
    "Libraries": check_libraries,
    "Device": check_device,
    "Training step": check_training_step,
    "Speed": measure_speed,
    "Shipped model": check_shipped_model,
    "Runs": check_runs_directory,
    "JupyterLab": check_jupyterlab,
    "Downloads": check_downloads,
}


def run_command() -> int:
    failed = []
    for name, check in CHECKS.items():
        try:
            finding = check()
        except Exception as error:
            failed.append(name)
            cause = " ".join(str(error).split()).rstrip(".")
            finding = f"{cause}."
            if not isinstance(error, WorkshopError):
                finding = f"{type(error).__name__}: {finding}"
        print(
            f"{'FAIL' if name in failed else 'ok':4}  {name:13}  {finding}", flush=True
        )
        if check is check_libraries and failed:  # every later check would say the same
            print(REINSTALL)
            break
    print(f"Not ready: {', '.join(failed)}." if failed else "This machine is ready.")
    return 1 if failed else 0
