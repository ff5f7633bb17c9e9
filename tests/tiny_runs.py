"""Runs that take a fraction of a second, and functions that stop and compare them."""

import re
import signal
from pathlib import Path

import safetensors.torch
import torch

from tests.helpers import TINY
from workshop_utils import runs
from workshop_utils.checkpoint import BEST_FILE, LAST_FILE, hash_weights
from workshop_utils.events import Progress
from workshop_utils.model import GPT

TINY_OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]
TINY_OPTIONS += ["--device=cpu", "--precision=fp32"]
TRAIN_COMMAND = ["train", "--data=sonnets", *TINY_OPTIONS]


class DoubledGPT(GPT):
    """A class that has GPT's parameters and computes other logits."""

    def forward(self, ids):
        return 2 * super().forward(ids)


def start_tiny_run(corpus, preset="classic", **options):
    length = {} if "seconds" in options else {"steps": 20, "eval_every": 10}
    defaults = TINY | length | {"device": "cpu", "precision": "fp32", "warmup": 2}
    return runs.start(corpus, preset, **defaults | options)


def train_tiny_run(corpus, preset="classic", **options):
    run = start_tiny_run(corpus, preset, **options)
    run.finish()
    return run


def interrupt_at(run, step, number=signal.SIGINT):
    """Send this process a real signal while the run takes that step."""
    sample_batch = run.sample_batch

    def signal_and_sample(index, progress):
        if index + 1 == step:
            signal.raise_signal(number)
        return sample_batch(index, progress)

    run.sample_batch = signal_and_sample
    try:
        return run.finish()
    finally:
        run.sample_batch = sample_batch


def close_events_at(run, step):
    """Consume events up to the first report at or after step, then close them."""
    events = run.events()
    next(e for e in events if isinstance(e, Progress) and e.step >= step)
    events.close()


def load_tensors(path):
    return safetensors.torch.load(path.read_bytes())


def assert_same_outcome(run, expected):
    """Compare two complete runs' checkpoints, models and results, bit for bit."""
    for name in BEST_FILE, LAST_FILE:
        tensors = (load_tensors(each.folder / name) for each in (run, expected))
        torch.testing.assert_close(*tensors, rtol=0, atol=0)
    assert hash_weights(run.model) == hash_weights(expected.model)
    for field in "reason", "step", "best_step", "val_loss":
        assert getattr(run.result, field) == getattr(expected.result, field)


def assert_refused(outcome, message):
    """Check that `run_cli` failed with one line that matches, and saved no run."""
    status, stdout, stderr = outcome
    assert status in (1, 2) and stdout == "" and not Path("runs").exists(), outcome
    assert len(stderr.splitlines()) == 1 and re.search(message, stderr), stderr


def read_files(directory):
    files = (file for file in Path(directory).iterdir() if file.name != "run.lock")
    return {file.name: file.read_bytes() for file in files}
