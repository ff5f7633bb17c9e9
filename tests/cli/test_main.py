"""The `workshop` command as a real process, with real pipes, terminals and signals."""

import os
import re
import signal
import subprocess
import sys
from subprocess import DEVNULL, PIPE

import pytest

from tests.helpers import FIXTURES, POSIX_ONLY, PROCESS_TIMEOUT
from tests.tiny_runs import TRAIN_COMMAND, read_files
from workshop_utils import runs
from workshop_utils.errors import WorkshopError

WORKSHOP = [sys.executable, "-m", "workshop_utils"]
TRAIN = [*WORKSHOP, *TRAIN_COMMAND, "--out=run", "--eval-every=10"]
TRAIN_INDEFINITELY = [*TRAIN, "--steps=1000000"]
FIXTURE = FIXTURES / "format-1" / "classic-char"


@pytest.fixture
def start_process():
    processes = []

    def start_process(command, **options):
        options = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": PIPE} | options
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start_process
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def broken_pipe():
    """The write end of a pipe whose reader has exited, as `head` does."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def wait_until_training(stream):
    """Read the command's output until it reports a step."""
    output = b""
    while not re.search(rb"step [1-9][\d,]*, training", output):
        chunk = os.read(stream.fileno(), 4096)
        assert chunk, output
        output += chunk


def assert_saved_when_interrupted(process):
    assert process.wait(PROCESS_TIMEOUT) == 130
    run = runs.resume("run")
    assert run.result.reason == "interrupted" and run.step >= 1


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", *WORKSHOP[1:], "train", "--help"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert b"--resume" in result.stdout and b"torch" not in result.stderr


@POSIX_ONLY
def test_generate_streams_and_exits_141_when_its_pipe_closes(start_process):
    options = f"--checkpoint={FIXTURE / 'finished'}", "--tokens=1000000", "--seed=0"
    process = start_process([*WORKSHOP, "generate", *options], stdout=PIPE)
    assert len(process.stdout.read(20)) == 20
    process.stdout.close()
    assert (process.wait(PROCESS_TIMEOUT), process.stderr.read()) == (141, b"")


@POSIX_ONLY
def test_verify_into_a_broken_pipe_does_not_exit_0(start_process, broken_pipe):
    entries = FIXTURE / "expected.json", FIXTURE / "poem.entry"  # invalid, then valid
    process = start_process([*WORKSHOP, "verify", *entries], stdout=broken_pipe)
    assert (process.wait(PROCESS_TIMEOUT), process.stderr.read()) == (141, b"")


@POSIX_ONLY
def test_train_into_a_broken_pipe_finishes_and_exits_141(start_process, broken_pipe):
    process = start_process(
        [*TRAIN, "--steps=30"], stdout=broken_pipe, stderr=broken_pipe
    )
    assert process.wait(PROCESS_TIMEOUT) == 141
    result = runs.resume("run").result
    assert (result.reason, result.step) == ("finished", 30)


@POSIX_ONLY
def test_ctrl_c_that_also_ends_tee_saves_and_exits_130(start_process):
    process = start_process(TRAIN_INDEFINITELY, stdout=PIPE, stderr=subprocess.STDOUT)
    wait_until_training(process.stdout)
    process.stdout.close()
    process.send_signal(signal.SIGINT)
    assert_saved_when_interrupted(process)


@POSIX_ONLY
def test_closing_the_terminal_saves_the_run(start_process):
    import termios

    controller, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))

    def attach_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(terminal)

    process = start_process(TRAIN_INDEFINITELY, preexec_fn=attach_terminal)
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:  # closing it sends SIGHUP
        wait_until_training(screen)
    assert_saved_when_interrupted(process)


@POSIX_ONLY
def test_run_under_nohup_ignores_sighup(start_process):
    process = start_process(["nohup", *TRAIN, "--steps=200"])
    wait_until_training(process.stderr)
    process.send_signal(signal.SIGHUP)
    notes = process.communicate(timeout=PROCESS_TIMEOUT)[1]
    assert process.returncode == 0 and b"Finished at step 200" in notes


@POSIX_ONLY
def test_suspended_process_holds_the_lock_until_it_is_terminated(start_process):
    process = start_process(TRAIN_INDEFINITELY)
    wait_until_training(process.stderr)
    process.send_signal(signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    second, before = runs.resume("run"), read_files("run")
    with pytest.raises(WorkshopError, match="is training in run.*suspended"):
        next(second.events())
    assert read_files("run") == before

    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGTERM)
    assert_saved_when_interrupted(process)
    saved_step, events = runs.resume("run").step, second.events()
    next(events)  # second is stale by now, and must catch up
    events.close()
    assert second.step > saved_step
