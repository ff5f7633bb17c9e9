"""The set-up cell, and the repository's address that the build puts in it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import snapshot
from address import Address


@pytest.fixture(autouse=True)
def local_machine(monkeypatch):
    monkeypatch.delenv("COLAB_RELEASE_TAG", raising=False)
    monkeypatch.delenv("KAGGLE_KERNEL_RUN_TYPE", raising=False)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def colab_files(monkeypatch, tmp_path):
    """Colab's variable, an empty home, and a stand-in for google.colab.files."""
    monkeypatch.setenv("COLAB_RELEASE_TAG", "test")
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    files = SimpleNamespace(upload=dict)
    monkeypatch.setitem(sys.modules, "google.colab.files", files)
    return files


def run_cell(*address):
    exec(Address(*address).setup_cell(), namespace := {})
    return namespace


def test_cell_fits_a_projector():
    lines = Address().setup_cell().splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 88


def test_cell_outside_colab_only_selects_the_device(capsys, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    namespace = run_cell("https://example.com/workshop.git", "v1")
    assert capsys.readouterr().out == f"Ready, on {namespace['device']}.\n"


@pytest.mark.parametrize("text", ['a"b\\', "$tag $(x)", "é\nprint(1)", "🙂"])
def test_cell_escapes_the_address(text):
    namespace = run_cell(text, text)
    assert namespace["REPOSITORY"] == namespace["TAG"] == text


@pytest.mark.parametrize("suffix", ["", ".git", "/"])
def test_badge_needs_a_github_url(suffix):
    badge = Address(f"https://github.com/owner/name{suffix}", "v1").render_badge(
        "a.ipynb"
    )
    assert badge.endswith("/github/owner/name/blob/v1/notebooks/a.ipynb)")
    assert Address("https://example.com/owner/name", "v1").render_badge("a.ipynb") == ""
    assert Address().render_badge("a.ipynb") == ""


def test_badge_without_a_tag_opens_the_default_branch():
    assert "/blob/HEAD/" in Address("https://github.com/owner/name").render_badge(
        "a.ipynb"
    )


def test_cell_reports_a_failed_clone(colab_files, tmp_path):
    with pytest.raises(RuntimeError, match="Set-up failed:\n.*missing.*does not exist"):
        run_cell(str(tmp_path / "missing"))
    assert not Path(".workshop").exists()


@pytest.mark.parametrize("uploads", [[], ["poem.txt"], ["other.zip"]])
def test_cell_reports_an_upload_without_the_workshop(uploads, colab_files):
    Path("poem.txt").touch()
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.write("poem.txt")
    colab_files.upload = lambda: dict.fromkeys(uploads, b"")
    with pytest.raises(RuntimeError, match="Type its URL in REPOSITORY"):
        run_cell()


def test_cell_requests_no_upload_on_kaggle(colab_files, monkeypatch):
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    del colab_files.upload
    with pytest.raises(RuntimeError, match="Type its URL in REPOSITORY"):
        run_cell()


@pytest.mark.skipif(os.name != "posix", reason="Colab runs Linux")
def test_cell_reports_a_failed_install_and_leaves_no_files(colab_files, tmp_path):
    with zipfile.ZipFile("broken.zip", "w") as archive:
        for name in "colab_setup.sh", "scripts/colab_install.py":
            archive.write(snapshot.ROOT / name, name)
    colab_files.upload = lambda: {"broken.zip": b""}
    with pytest.raises(RuntimeError, match="(?s)Set-up failed.*pyproject.toml"):
        run_cell()
    assert not list(tmp_path.glob(".workshop*"))
