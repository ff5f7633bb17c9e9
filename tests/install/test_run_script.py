"""run.sh and scripts/install.py, with stand-ins for Python, pip and `workshop`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import snapshot

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins use sh")

# The stand-in for Python logs `-m` commands instead of running them, and runs other
# code in the real interpreter, under the given version.
FAKE_PYTHON = """#!/bin/sh
case "${{0##*/}} $1 $2" in
  workshop*) ;;
  *" -m venv")
    rm -rf "$4"; mkdir -p "$4/bin"
    cp "$0" "$4/bin/python"; cp "$0" "$4/bin/workshop" ;;
  *" -m pip") [ "$4" = config ] && exec echo "global.no-index='1'"
    echo Collecting; status=$PIP_STATUS ;;
  *" -m pytest") status=5 ;;
  *) FAKE_EXECUTABLE=$0 FAKE_VERSION={version} exec "{python}" "$@" ;;
esac
{{ printf '%s|' "${{0##*/}}" "$@"; echo " in ${{PWD##*/}}"; }} >>"$LOG"
exit "${{status:-0}}"
"""
SITE_CUSTOMIZE = """
import os, sys
sys.executable, sys.version = os.environ["FAKE_EXECUTABLE"], os.environ["FAKE_VERSION"]
sys.version_info = tuple(map(int, sys.version.split(".")))
"""


class Checkout:
    def __init__(self, directory):
        self.root, self.log = directory / "my workshop", directory / "log"
        shutil.copytree(snapshot.ROOT / "scripts", self.root / "scripts")
        for name in snapshot.FILES:
            shutil.copy(snapshot.ROOT / name, self.root)
        self.bin = directory / "my bin"
        self.bin.mkdir()
        (self.bin / "sitecustomize.py").write_text(SITE_CUSTOMIZE, "utf-8")
        for name in "bash", "cp", "dirname", "echo", "mkdir", "rm":
            (self.bin / name).symlink_to(shutil.which(name))
        self.add_python("python3", "3.15.0")

    def add_python(self, name, version):
        values = {"version": version, "python": sys.executable}
        (self.bin / name).write_text(FAKE_PYTHON.format(**values), "utf-8")
        (self.bin / name).chmod(0o755)

    def run_script(self, *arguments, **variables):
        """Return the logged commands."""
        self.log.write_bytes(b"")
        paths = {"PATH": self.bin, "PYTHONPATH": self.bin, "LOG": self.log}
        self.result = subprocess.run(
            [self.root / "run.sh", *arguments],
            env=paths | variables,
            capture_output=True,
            encoding="utf-8",
        )
        return self.log.read_text("utf-8").splitlines()

    def get_modules(self, *arguments, **variables):
        """Return the module of each `python -m` command that run.sh causes."""
        commands = self.run_script(*arguments, **variables)
        return [command.split("|")[2] for command in commands if "|-m|" in command]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_first_run_installs_and_second_only_opens_the_notebooks(checkout):
    assert checkout.get_modules() == ["venv", "pip"]
    assert checkout.result.stdout == ""
    assert checkout.run_script() == ["workshop|lab| in my workshop"]


def test_arguments_and_working_directory_are_preserved(checkout):
    command = checkout.run_script("generate", "--prompt", "O $x * ", "")[-1]
    assert command == f"workshop|generate|--prompt|O $x * || in {Path.cwd().name}"


def test_test_extra_is_installed_by_the_first_test_command(checkout):
    assert "[test]" not in "".join(checkout.run_script("train"))
    assert "|.[test]|" in checkout.run_script("test")[0]
    assert checkout.run_script("test", "--all") == [
        "python|-m|pytest|--nbval|--nbval-current-env|--all| in my workshop"
    ]
    assert checkout.result.returncode == 5


def test_first_test_command_installs_once_for_every_command(checkout):
    assert checkout.get_modules("test") == ["venv", "pip", "pytest"]
    assert checkout.get_modules("train") == []


def test_failed_install_starts_nothing_and_runs_again(checkout):
    assert "|pip|" in checkout.run_script(PIP_STATUS="1")[-1]
    assert checkout.result.returncode == 1
    assert checkout.get_modules() == ["pip"]


@pytest.mark.parametrize("name", ["requirements.txt", "pyproject.toml"])
def test_changed_requirements_reuse_the_environment(checkout, name):
    checkout.run_script()
    (checkout.root / name).write_bytes(b"segno\n")
    (checkout.bin / "python3").unlink()
    assert checkout.get_modules() == ["pip"]


@pytest.mark.parametrize("pip_status", ["0", "1"])
def test_moved_checkout_gets_a_new_environment(checkout, tmp_path, pip_status):
    checkout.run_script(PIP_STATUS=pip_status)
    checkout.root = checkout.root.rename(tmp_path / "elsewhere")
    assert checkout.get_modules() == ["venv", "pip"]


@pytest.mark.parametrize(
    "version, expected", [("3.12.1", ["venv", "pip"]), ("3.13.0", [])]
)
def test_environment_is_rebuilt_only_if_too_old(checkout, version, expected):
    checkout.run_script()
    checkout.add_python("old", version)
    shutil.copy(checkout.bin / "old", checkout.root / ".venv/bin/python")
    assert checkout.get_modules() == expected


def test_old_environment_is_kept_if_no_python_can_replace_it(checkout):
    checkout.run_script()
    checkout.add_python("python3", "3.12.1")
    shutil.copy(checkout.bin / "python3", checkout.root / ".venv/bin/python")
    assert checkout.run_script() == [] and checkout.result.returncode == 1
    assert checkout.result.stderr.startswith(
        "Found no Python 3.13 or later. Install Python 3.15"
    )


@pytest.mark.parametrize(
    "versions, expected",
    [
        ({"python3": "3.13.0", "python3.15": "3.15.0"}, "python3.15"),
        ({"python3": "3.16.0", "python3.15": "3.15.0"}, "python3.15"),
        ({"python3": "3.15.0", "python3.14": "3.14.0"}, "python3"),
        ({"python3": "3.11.0", "python3.13": "3.13.0"}, "python3.13"),
        ({"python3": "3.16.0"}, "python3"),
    ],
)
def test_python_version_file_sets_the_preferred_python(checkout, versions, expected):
    for name, version in versions.items():
        checkout.add_python(name, version)
    assert checkout.run_script()[0].startswith(f"{expected}|-m|venv|")


def test_python_version_file_is_read(checkout):
    checkout.add_python("python3.13", "3.13.0")
    (checkout.root / ".python-version").write_text("3.13\n", "utf-8")
    assert checkout.run_script()[0].startswith("python3.13|-m|venv|")


def test_python_variable_overrides_the_preferred_python(checkout):
    checkout.add_python("chosen", "3.13.0")
    command = checkout.run_script(PYTHON=checkout.bin / "chosen")[0]
    assert command.startswith("chosen|-m|venv|")


def test_python_variable_with_an_old_python_is_refused(checkout):
    checkout.add_python("chosen", "3.12.1")
    assert checkout.run_script(PYTHON="chosen") == []
    assert "Python 3.13 or later at PYTHON=chosen" in checkout.result.stderr
