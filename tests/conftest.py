from types import SimpleNamespace

import pytest
import torch

from workshop_utils import cli
from workshop_utils.corpus import Corpus, read_corpus
from workshop_utils.runtime import Timer


@pytest.fixture(autouse=True)
def isolate_test(tmp_path, monkeypatch):
    """Each test starts in an empty directory, with a known random state."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WORKSHOP_RUNS", raising=False)
    monkeypatch.delenv("WORKSHOP_SECONDS", raising=False)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def verse():
    """A small real corpus."""
    text = read_corpus("sonnets").text[:20_000].rstrip() + "\n"
    return Corpus.from_text("verse", text)


@pytest.fixture
def fake_timer(monkeypatch):
    """Make each interval that a trainer measures last `fake_timer.lap_seconds`."""
    timer = SimpleNamespace(lap_seconds=2**-10)
    monkeypatch.setattr(Timer, "measure_lap", lambda _: timer.lap_seconds)
    return timer


@pytest.fixture
def run_cli(capsys):
    """Run `workshop` in this process, and return (status, stdout, stderr)."""

    def run_cli(*arguments):
        try:
            status = cli.main(list(map(str, arguments)))
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run_cli
