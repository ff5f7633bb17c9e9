"""Backups to a stand-in Drive: a directory whose discarded bytes count as Trash."""

import errno
import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import TINY
from workshop_utils import runs, show
from workshop_utils.checkpoint import (
    BEST_FILE,
    LAST_FILE,
    hash_weights,
    load,
    read_header,
)
from workshop_utils.events import Progress, Saved
from workshop_utils.show import drive
from workshop_utils.training import trainer

BACKUP_ROOT = Path("drive", "MyDrive", "gpt-workshop")
FORMAT_1_RUN = Path(__file__).parents[1] / "fixtures" / "format-1" / "fast-char"
active_trash = []  # an audit hook cannot be removed, so this list switches it


def count_discarded_bytes(event, arguments):
    """Audit hook: add to the Trash any file that is rewritten, replaced or deleted."""
    if not active_trash:
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        path = arguments[0]
    elif event == "os.rename":
        path = arguments[1]
    elif event in ("os.remove", "os.truncate"):
        path = arguments[0]
    else:
        return
    if not isinstance(path, int):
        path = Path(os.fsdecode(path)).absolute()
        if path.is_relative_to(BACKUP_ROOT.absolute()) and path.is_file():
            active_trash[0].size += path.stat().st_size


sys.addaudithook(count_discarded_bytes)


@pytest.fixture(autouse=True)
def trash(colab, outputs, monkeypatch):
    """Also make the trainer report and save after every step."""
    monkeypatch.setattr(trainer, "REPORT_SECONDS", 0)
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    active_trash.append(SimpleNamespace(size=0))
    yield active_trash[0]
    active_trash.clear()


def start_run(corpus, steps=4, **options):
    return runs.start(corpus, "tiny", steps=steps, reuse=True, **TINY | options)


def train(run, interrupt_step=None):
    """Yield after each save, once it has been offered to Drive."""
    for event in run.events():
        if isinstance(event, Saved):
            drive.back_up_run(event.folder)
            yield
        if isinstance(event, Progress) and event.step == interrupt_step:
            interrupt_step = None
            signal.raise_signal(signal.SIGINT)


def train_to_end(corpus):
    run = start_run(corpus)
    show.watch(run)
    return run


def replace_machine():
    shutil.rmtree("runs")
    show.set_up(drive=True)


def read_files(directory):
    return {p.name: p.read_bytes() for p in directory.iterdir() if p.name != "run.lock"}


def get_size(directory):
    return sum(map(len, read_files(directory).values()))


def get_checkpoint_size(run):
    return sum((run.folder / name).stat().st_size for name in (BEST_FILE, LAST_FILE))


def get_backup_step(run):
    return read_header(BACKUP_ROOT / run.folder.name / LAST_FILE).metadata.step


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-10])


def test_stand_in_counts_rewritten_replaced_truncated_and_deleted_bytes(trash):
    BACKUP_ROOT.mkdir(parents=True)
    first, second = BACKUP_ROOT / "first", BACKUP_ROOT / "second"
    first.write_bytes(bytes(1))
    first.write_bytes(bytes(10))
    second.write_bytes(bytes(100))
    second.replace(first)
    os.truncate(first, 50)
    first.unlink()
    assert trash.size == 1 + 10 + 100 + 50


@pytest.mark.parametrize("steps", [40, 100])
@pytest.mark.parametrize(
    ("budget", "interval", "max_backups"), [(10**9, 0.05, 22), (1, 0.25, 6)]
)
def test_quota_use_is_bounded_and_backup_is_recent(
    steps, budget, interval, max_backups, verse, trash, monkeypatch
):
    monkeypatch.setattr(drive, "PERIODIC_BUDGET_BYTES", budget)
    show.set_up(drive=True)
    run, max_size = start_run(verse, steps, snapshot_every=4), 0
    for _ in train(run):
        assert run.step - get_backup_step(run) <= interval * steps
        max_size = max(max_size, get_checkpoint_size(run))
    backup = BACKUP_ROOT / run.folder.name
    assert len(list(backup.glob("step-*"))) == 6
    constant_size = sum(p.stat().st_size for p in backup.glob("step-*"))
    constant_size += (backup / "corpus.txt").stat().st_size
    max_size += (backup / "metrics.jsonl").stat().st_size
    assert trash.size > 0
    assert trash.size + get_size(backup) <= max_backups * max_size + constant_size
    assert get_backup_step(run) == steps


def test_backup_interval_follows_byte_budget(verse, monkeypatch):
    size = get_checkpoint_size(train_to_end(verse))
    monkeypatch.setattr(drive, "PERIODIC_BUDGET_BYTES", 10 * size)
    show.set_up(drive=True)
    run = start_run(verse, 100)
    backup_steps = {get_backup_step(run) for _ in train(run)}
    assert 8 <= len(backup_steps) <= 12


def test_only_first_interruptions_are_backed_up_across_machines(verse, capsys):
    show.set_up(drive=True)
    restored_steps = []
    for step in 1, 2, 3, 4:
        list(train(run := start_run(verse, 1000), interrupt_step=step))
        replace_machine()
        restored_steps.append(runs.resume(run.folder).step)
    assert restored_steps == [1, 2, 3, 3]
    assert "up to step 3" in capsys.readouterr().out


def test_repeated_set_up_writes_nothing(verse, trash):
    show.set_up(drive=True)
    backup = BACKUP_ROOT / train_to_end(verse).folder.name
    before = trash.size, read_files(backup)
    show.set_up(drive=True)
    replace_machine()
    assert (trash.size, read_files(backup)) == before


def test_drive_is_unused_by_default(colab, verse):
    del colab.mount
    show.set_up()
    train_to_end(verse)
    assert not Path("drive").exists()


def test_new_machine_restores_finished_run(verse):
    show.set_up(drive=True)
    directory = train_to_end(verse).folder
    expected = read_files(directory)
    replace_machine()
    assert read_files(directory) == expected
    assert start_run(verse).is_complete


@pytest.mark.parametrize("name", [LAST_FILE, BEST_FILE])
def test_truncated_backup_resumes_from_previous_to_same_weights(name, verse):
    show.set_up(drive=True)
    run = start_run(verse, 40)
    list(train(run))
    truncate_file(BACKUP_ROOT / run.folder.name / name)
    replace_machine()
    resumed = runs.resume(run.folder)
    assert not resumed.is_complete and resumed.step >= 36
    list(train(resumed))
    replace_machine()
    assert hash_weights(load(run.folder).model) == hash_weights(run.model)


def test_backup_of_release_0_1_is_restored_from_previous_copy():
    backup = BACKUP_ROOT / "20260101-120000"
    shutil.copytree(FORMAT_1_RUN / "finished", backup)
    for name in BEST_FILE, LAST_FILE, "metrics.jsonl":
        shutil.copy(FORMAT_1_RUN / "interrupted" / name, backup / f"{name}.previous")
    truncate_file(backup / LAST_FILE)
    show.set_up(drive=True)
    restored = read_files(Path("runs", backup.name))
    assert restored.keys() == read_files(FORMAT_1_RUN / "finished").keys()
    assert restored[LAST_FILE] == read_files(FORMAT_1_RUN / "interrupted")[LAST_FILE]
    list(train(run := runs.resume(Path("runs", backup.name))))
    assert run.is_complete and get_backup_step(run) == run.step


def test_set_up_backs_up_earlier_runs_without_lock_or_partial_files(verse):
    directory = train_to_end(verse).folder
    expected = read_files(directory)
    for name in "run.lock", f"{LAST_FILE}.1.partial":
        (directory / name).touch()
    show.set_up(drive=True)
    backup = BACKUP_ROOT / directory.name
    assert read_files(backup) == expected and not (backup / "run.lock").exists()


def test_restore_keeps_local_files(verse):
    show.set_up(drive=True)
    directory = train_to_end(verse).folder
    expected = read_files(directory)
    snapshot = directory / "step-000000.safetensors"
    shutil.copy(snapshot, BACKUP_ROOT / directory.name / BEST_FILE)
    show.set_up(drive=True)
    assert read_files(directory) == expected


def test_full_drive_is_reported_once_and_training_continues(verse, capsys, monkeypatch):
    def fail_copy(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    show.set_up(drive=True)
    monkeypatch.setattr(shutil, "copyfile", fail_copy)
    assert train_to_end(verse).is_complete
    assert capsys.readouterr().out.count("Drive: No space left") == 1
    show.set_up(drive=True)
    assert "Runs are backed up" not in capsys.readouterr().out
