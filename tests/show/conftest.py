import sys
from types import SimpleNamespace

import pytest

from tests.show.outputs import Output
from workshop_utils.show import drive, style, text


@pytest.fixture
def outputs(monkeypatch):
    """Every output that is displayed or updated during the test, in order."""
    captured = []

    def display(bundle, raw, **options):
        captured.append(Output(bundle))
        return SimpleNamespace(update=display)

    for module in style, text:
        monkeypatch.setattr(module, "display", display)
    return captured


@pytest.fixture
def figures(monkeypatch):
    """The matplotlib figures that display_figure renders during the test."""
    captured, render_png = [], style.render_png
    monkeypatch.setattr(
        style,
        "render_png",
        lambda figure: captured.append(figure) or render_png(figure),
    )
    return captured


@pytest.fixture(autouse=True)
def local_machine(monkeypatch):
    monkeypatch.delenv("COLAB_RELEASE_TAG", raising=False)
    monkeypatch.delenv("KAGGLE_KERNEL_RUN_TYPE", raising=False)
    monkeypatch.setattr(drive, "backup_root", None)


@pytest.fixture
def colab(local_machine, monkeypatch):
    """Colab's environment variable, and one stub for both of its modules."""
    monkeypatch.setenv("COLAB_RELEASE_TAG", "test")
    stub = SimpleNamespace(upload=dict, mount=lambda path: None)
    for name in "files", "drive":
        monkeypatch.setitem(sys.modules, f"google.colab.{name}", stub)
    return stub
