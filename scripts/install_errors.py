"""Name the cause of a failed install and its remedy, with only the standard library."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Literal

# Windows allows 259 characters, and JupyterLab's longest path adds 162 to the root's.
MAX_WINDOWS_ROOT_LENGTH = 90
NO_SPACE = re.compile(
    r"No space left on device|Disk quota exceeded|\[Errno 28\]|\[WinError 112\]"
)
FAILED_RESOLUTION = re.compile(r"No matching distribution found|ResolutionImpossible")
# Each captures a project's name. pip builds from source only if there is no wheel.
MISSING_WHEEL_PATTERNS = (
    r"No matching distribution found for ([\w.-]+)",
    r"(?s)The conflict is caused by:.*? depends on ([\w.-]+)",
    r"Package '([\w.-]+)' requires a different Python",
    r"Failed building wheel for ([\w.-]+)",
    r"Failed to build '([\w.-]+)'",
    r"generating package metadata\.\n\W+([\w.-]+)\n",
)
FAILED_DOWNLOAD = re.compile(
    r"^\s*(?:error: (?:HTTP error \d+|incomplete-download|ssl-verification-failed"
    r"|(?:proxy-)?connection-)|(?!WARNING).*(?:Max retries exceeded|Read timed out))",
    re.MULTILINE | re.IGNORECASE,
)


class InstallError(Exception):
    def __init__(
        self, cause: Literal["wheel", "network", "space", "path", "other"], message: str
    ) -> None:
        super().__init__(message)
        self.cause = cause


def has_path_length_limit() -> bool:
    """Return whether this is Windows with long paths disabled, its default."""
    if sys.platform == "win32":
        import winreg

        name = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name) as key:
            try:
                return not winreg.QueryValueEx(key, "LongPathsEnabled")[0]
            except FileNotFoundError:
                return True
    return False


def validate_path_length(root: Path) -> None:
    if len(str(root)) > MAX_WINDOWS_ROOT_LENGTH and has_path_length_limit():
        raise InstallError(
            "path",
            f"The checkout's path has {len(str(root))} characters, and on Windows it "
            f"may have {MAX_WINDOWS_ROOT_LENGTH}. Move the checkout to a shorter path, "
            r"such as C:\workshop, or enable long paths in Windows.",
        )


def repeat_resolution(command: list[str], root: Path) -> str | None:
    """Return the debug log of a dry run of pip's command, or None if that succeeds.

    Only that log tells an index that is unreachable from one that has no wheel.
    """
    result = subprocess.run(
        [*command, "--dry-run", "-vv"],
        cwd=root,
        env=os.environ | {"PIP_RETRIES": "0", "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return result.stdout.decode(errors="replace") if result.returncode else None


def find_missing_project(log: str) -> str | None:
    matches = (re.search(pattern, log) for pattern in MISSING_WHEEL_PATTERNS)
    return next((match[1] for match in matches if match), None)


def find_failed_lookup(log: str, project: str) -> str | None:
    """Return the URL of project's index page if pip could not fetch it.

    A 404 is no failure: it only means that one index lacks the project.
    """
    page = re.sub(r"[-_.]+", "-", project).lower()
    match = re.search(rf"Could not fetch URL (\S+/{page}/): (?!404)", log)
    return match[1] if match else None


def describe_missing_wheel(name: str, root: Path) -> str:
    version = sysconfig.get_python_version()
    preferred = (root / ".python-version").read_text("utf-8").strip()
    wheel = f"wheel of {name} for Python {version} on {sysconfig.get_platform()}"
    if (root / "wheelhouse").is_dir():
        return (
            f"The wheelhouse directory has no {wheel}. Add one, or rename wheelhouse "
            "to install from the network."
        )
    if version != preferred:
        remedy = f"Install Python {preferred} and delete .venv, or use Colab."
    else:
        remedy = "Use Colab, or another Python: see docs/troubleshooting.md."
    return f"The package index has no suitable {wheel}. {remedy}"


def describe_free_space(directory: Path | str) -> str:
    return f"{directory} has {shutil.disk_usage(directory).free / 1e9:.1f} GB free"


def diagnose_failure(command: list[str], stderr: str, root: Path) -> InstallError:
    """Return the error for a pip command that failed in the directory root."""
    if NO_SPACE.search(stderr):
        return InstallError(
            "space",
            f"No space is left on the disk: {describe_free_space(root)}, and "
            f"{describe_free_space(tempfile.gettempdir())}. Free some space, or set "
            "TMPDIR to a directory on a larger disk, then run this again.",
        )
    remedy = "Check the connection and any proxy, then run this again."
    log = (
        repeat_resolution(command, root) if FAILED_RESOLUTION.search(stderr) else stderr
    )
    if log is None or FAILED_DOWNLOAD.search(stderr):
        return InstallError(
            "network", f"The network failed during the install. {remedy}"
        )
    if not (project := find_missing_project(log)):
        return InstallError("other", "pip gives the cause above.")
    if url := find_failed_lookup(log, project):
        return InstallError(
            "network", f"The network request for {url} failed. {remedy}"
        )
    return InstallError("wheel", describe_missing_wheel(project, root))
