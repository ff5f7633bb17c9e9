import errno
import itertools
import json
import multiprocessing
import os
import random
import signal

import pytest
import torch

from tests.helpers import POSIX_ONLY, PROCESS_TIMEOUT
from tests.tiny_runs import (
    assert_same_outcome,
    close_events_at,
    interrupt_at,
    read_files,
    start_tiny_run,
    train_tiny_run,
)
from workshop_utils import runs
from workshop_utils.checkpoint import LAST_FILE, hash_weights, load, read_header
from workshop_utils.corpus import Corpus
from workshop_utils.errors import WorkshopError
from workshop_utils.events import Saved
from workshop_utils.training import trainer

pytestmark = pytest.mark.usefixtures("fake_timer")


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "classic", "dropout": 0.2},
        {"preset": "classic", "tokenizer": "bpe", "vocab_size": 300},
        {"preset": "fast", "dropout": 0.2, "layers": 2, "context": 128, "batch": 2},
        {"preset": "fast", "precision": None},
        {"preset": "fast", "precision": "fp16"},
    ],
    ids=["dropout", "bpe", "fast", "default precision", "fp16"],
)
def test_resumed_run_is_bit_identical_to_an_uninterrupted_one(options, verse):
    expected = train_tiny_run(verse, steps=12, **options)
    run = start_tiny_run(verse, steps=12, **options)
    for step, number in (3, signal.SIGINT), (11, signal.SIGTERM):
        result = interrupt_at(run, step, number)
        assert (result.reason, result.step) == ("interrupted", step)
        run = runs.resume(run.folder)
    run.finish()
    assert_same_outcome(run, expected)


def test_fp16_loss_scale_is_restored(verse):
    run = start_tiny_run(verse, precision="fp16")
    interrupt_at(run, 1)
    run.scaler.update(64.0)
    interrupt_at(run, 2)
    assert runs.resume(run.folder).scaler.get_scale() == 64


@pytest.mark.parametrize("patience", [0, 2])
def test_interruption_changes_neither_the_best_step_nor_the_last(patience):
    # The validation text breaks the training text's rule, so its loss soon rises.
    corpus = Corpus.from_text("rule", "ab" * 900)
    validation = Corpus.from_text("other", "aabb" * 45 + "cdefghijklmnopqrstuv")
    options = {"steps": 80, "eval_every": 20, "learning_rate": 0.01}
    options |= {"patience": patience, "validation_data": validation}
    expected, run = train_tiny_run(corpus, **options), start_tiny_run(corpus, **options)
    losses = []
    for step in 8, 10, 12, 30:
        losses.append(interrupt_at(run, step).val_loss)
        run = runs.resume(run.folder)
    run.finish()
    assert min(losses) < expected.result.val_loss  # it would have been the best
    outcome = expected.result.reason, expected.result.best_step, expected.step
    assert outcome == (("stopped early", 20, 60) if patience else ("finished", 20, 80))
    assert_same_outcome(run, expected)
    assert_same_outcome(runs.resume(run.folder), expected)  # with the best weights


def test_interrupted_run_is_usable_and_continues_in_the_same_process(verse):
    handlers = [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
    expected, run = train_tiny_run(verse), start_tiny_run(verse)
    interrupt_at(run, 7)
    assert handlers == [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
    assert hash_weights(load(run.folder).model) == hash_weights(run.model)
    assert run.finish().reason == "finished"
    assert_same_outcome(run, expected)


def test_closing_the_events_saves_the_run(verse):
    run = start_tiny_run(verse)
    close_events_at(run, 10)
    assert runs.resume(run.folder).step == 10


def test_saves_are_at_most_thirty_seconds_apart(verse, fake_timer):
    fake_timer.lap_seconds = 0.5
    run = start_tiny_run(verse, seconds=100)
    times = [
        read_header(run.folder / LAST_FILE).metadata.seconds
        for event in run.events()
        if isinstance(event, Saved)
    ]
    assert times[0] == 0 and times[-1] >= 100 and len(times) <= 6
    assert max(b - a for a, b in itertools.pairwise(times)) <= 30


def test_lock_excludes_a_second_trainer_until_the_first_stops(verse):
    first = start_tiny_run(verse)
    events = first.events()
    next(event for event in events if isinstance(event, Saved))
    second, before = runs.resume(first.folder), read_files(first.folder)
    with pytest.raises(WorkshopError, match="is training in.*suspended"):
        second.finish()
    assert read_files(first.folder) == before
    events.close()
    assert second.finish().reason == "finished"


def test_stale_trainer_does_not_overwrite_a_finished_run(verse):
    stale = start_tiny_run(verse)
    interrupt_at(stale, 4)
    result = runs.resume(stale.folder).finish()
    before = read_files(stale.folder)
    assert interrupt_at(stale, 5) == result
    assert read_files(stale.folder) == before
    assert hash_weights(stale.model) == hash_weights(load(stale.folder).model)


def test_stale_trainer_continues_from_the_newer_checkpoint(verse):
    expected, stale = train_tiny_run(verse), start_tiny_run(verse)
    interrupt_at(stale, 4)
    interrupt_at(runs.resume(stale.folder), 15)
    assert interrupt_at(stale, 5).reason == "finished"  # it never repeats step 5
    assert_same_outcome(stale, expected)


@pytest.mark.parametrize("write_count", [0, 1, 2])
def test_full_disk_keeps_the_last_save_and_the_trainer(write_count, verse, monkeypatch):
    expected, run = train_tiny_run(verse), start_tiny_run(verse)
    interrupt_at(run, 5)
    names, counter = set(read_files(run.folder)), itertools.count()

    def fail_fsync(descriptor):
        if next(counter) >= write_count:
            os.ftruncate(descriptor, 50)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_fsync)
        with pytest.raises(WorkshopError, match="No space left.*Free some disk space"):
            run.finish()
    assert set(read_files(run.folder)) == names
    assert load(run.folder).metadata.step in (5, 20)
    assert runs.resume(run.folder).step in (5, 20)
    run.finish()
    assert_same_outcome(run, expected)
    assert (
        json.loads(read_files(run.folder)["metrics.jsonl"].splitlines()[-1])["step"]
        == 20
    )


@POSIX_ONLY
def test_failure_within_a_checkpoint_names_its_cause_and_loses_nothing(verse):
    import resource

    expected, run = train_tiny_run(verse), start_tiny_run(verse)
    interrupt_at(run, 5)
    names, limits = (
        set(read_files(run.folder)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(WorkshopError) as raised:
            run.finish()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.__cause__.errno == errno.EFBIG
    raised.match(f"safetensors: {os.strerror(errno.EFBIG)}. Earlier files are intact")
    assert set(read_files(run.folder)) == names
    assert load(run.folder).metadata.step == 5
    run.finish()
    assert_same_outcome(run, expected)


def train_until_file_size_signal(directory):
    """The kernel kills this process in the middle of its first checkpoint."""
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    runs.resume(directory).finish()


@POSIX_ONLY
def test_resume_deletes_the_files_of_a_kill_within_a_checkpoint(verse):
    run = start_tiny_run(verse)
    interrupt_at(run, 5)
    names = set(read_files(run.folder))
    context = multiprocessing.get_context("spawn")
    child = context.Process(target=train_until_file_size_signal, args=[run.folder])
    child.start()
    child.join(PROCESS_TIMEOUT)
    assert child.exitcode == -signal.SIGXFSZ
    leftovers = set(read_files(run.folder)) - names
    assert leftovers
    assert runs.resume(run.folder).finish().reason == "finished"
    assert leftovers.isdisjoint(read_files(run.folder))


def test_checkpoints_have_the_mode_of_any_new_file(verse):
    directory = train_tiny_run(verse).folder
    (directory / "new").touch()
    modes = {path.stat().st_mode for path in directory.glob("*.safetensors")}
    assert modes == {(directory / "new").stat().st_mode}


def train_until_killed(directory, thread_count, write_count, during_write):
    """Save after each step. After write_count writes, SIGKILL this process."""
    torch.set_num_threads(thread_count)
    trainer.SAVE_SECONDS = trainer.REPORT_SECONDS = 0
    counter, replace = itertools.count(), os.replace

    def replace_or_die(source, target):
        is_last = next(counter) == write_count
        if is_last and during_write:
            os.truncate(source, os.stat(source).st_size // 2)
        else:
            replace(source, target)
        if is_last:
            signal.raise_signal(signal.SIGKILL)

    os.replace = replace_or_die
    runs.resume(directory).finish()


@POSIX_ONLY
def test_run_survives_twenty_sigkills(verse):
    context = multiprocessing.get_context("forkserver")  # imports torch only once
    context.set_forkserver_preload(["pytest", "torch._dynamo", "workshop_utils.runs"])
    options = {"steps": 130, "eval_every": 5, "dropout": 0.1}
    corpus = Corpus.from_text("part", verse.text[:5000])
    expected = train_tiny_run(corpus, "fast", **options)
    run = start_tiny_run(corpus, "fast", **options)
    close_events_at(run, 0)
    rng, steps = random.Random(0), [0]
    for index in range(20):
        during_write = bool(index % 2)
        arguments = run.folder, torch.get_num_threads(), rng.randrange(8), during_write
        child = context.Process(target=train_until_killed, args=arguments, daemon=True)
        child.start()
        child.join(PROCESS_TIMEOUT)
        assert child.exitcode == -signal.SIGKILL
        assert any(run.folder.glob("*.partial")) == during_write
        load(run.folder)
        steps.append(load(run.folder / LAST_FILE).metadata.step)
        for line in (run.folder / "metrics.jsonl").read_text("utf-8").splitlines():
            json.loads(line)
    assert steps == sorted(steps) and steps[-1] >= 20
    run = runs.resume(run.folder)
    run.finish()
    assert_same_outcome(run, expected)
    assert not any(run.folder.glob("*.partial"))
