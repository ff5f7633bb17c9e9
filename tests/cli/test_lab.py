import importlib.util
import os
from pathlib import Path

import pytest
from jupyterlab.labapp import LabApp

from workshop_utils.cli import lab, main

NOTEBOOKS = ["01_tokenizer.ipynb", "exercises/01_tokenizer.ipynb"]


@pytest.fixture(autouse=True)
def launches(monkeypatch, tmp_path):
    """A small bundle, and the arguments of each JupyterLab that would have started."""
    for name in [*NOTEBOOKS, "src/build.py"]:
        file = tmp_path / "bundle" / "notebooks" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(name.encode())
    monkeypatch.setattr(lab, "BUNDLE", tmp_path / "bundle")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    launches = []
    monkeypatch.setattr(LabApp, "launch_instance", launches.append)
    return launches


def read_notebooks():
    files = filter(Path.is_file, Path("notebooks").rglob("*"))
    return {f.relative_to("notebooks").as_posix(): f.read_bytes() for f in files}


def test_empty_directory_gets_both_editions():
    assert main(["lab"]) == 0
    assert read_notebooks() == {name: name.encode() for name in NOTEBOOKS}


@pytest.mark.parametrize("work", [b"my answers", b""])
def test_edited_notebook_is_kept_and_deleted_one_is_restored(work):
    main(["lab"])
    deleted, edited = NOTEBOOKS
    Path("notebooks", edited).write_bytes(work)
    Path("notebooks", deleted).unlink()
    main(["lab"])
    assert read_notebooks() == {deleted: deleted.encode(), edited: work}


def test_notebooks_share_the_command_lines_runs_directory(tmp_path):
    main(["lab"])
    assert Path(os.environ["WORKSHOP_RUNS"]) == tmp_path / "runs"


@pytest.mark.parametrize("port", ["-1", "0", "70000"])
def test_invalid_port_is_refused(port, capsys, launches):
    assert main(["lab", f"--port={port}"]) == 1
    assert "from 1 to 65,535" in capsys.readouterr().err
    assert not launches


def test_missing_jupyterlab_names_the_install_command(capsys, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["lab"]) == 1
    assert "pip install jupyterlab" in capsys.readouterr().err
    assert not read_notebooks()
