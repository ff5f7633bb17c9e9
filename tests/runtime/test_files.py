import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.tiny_runs import read_files, train_tiny_run
from workshop_utils.checkpoint import load
from workshop_utils.errors import WorkshopError
from workshop_utils.runtime import files, write_atomically


@pytest.fixture
def delays(monkeypatch):
    """The delays that would have been slept."""
    delays = []
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=delays.append))
    return delays


def fail_replace(monkeypatch, error_numbers):
    """Make `os.replace` raise each error number in turn. None lets a call succeed."""
    remaining, replace = iter(error_numbers), os.replace

    def replace_or_fail(source, target):
        if number := next(remaining, None):
            raise OSError(number, os.strerror(number))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)


def test_transient_permission_error_is_retried(monkeypatch, delays):
    fail_replace(monkeypatch, [errno.EACCES] * 3)
    write_atomically(Path("file"), b"new")
    assert read_files(".") == {"file": b"new"} and len(delays) == 3


def test_run_survives_a_permission_error_on_each_file(verse, monkeypatch, delays):
    fail_replace(monkeypatch, [errno.EACCES, None] * 100)
    assert load(train_tiny_run(verse).folder).metadata.step == 20
    assert len(delays) >= 8


@pytest.mark.parametrize(
    ("number", "remedy"),
    [
        (errno.EACCES, "Close any program that has it open"),
        (errno.ENOSPC, "Free some disk space"),
        (errno.EROFS, "Choose another directory"),
    ],
)
def test_lasting_error_names_its_cause_and_keeps_the_old_file(
    number, remedy, monkeypatch, delays
):
    Path("file").write_bytes(b"old")
    fail_replace(monkeypatch, [number] * 100)
    with pytest.raises(WorkshopError, match=f"file: {os.strerror(number)}.*{remedy}"):
        write_atomically(Path("file"), b"new")
    assert read_files(".") == {"file": b"old"}
    assert 2 < sum(delays) < 10 if number == errno.EACCES else not delays
