"""Atomic file writes: a crash leaves the old file or the new one, never a part."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workshop_utils.errors import WorkshopError

RETRY_DELAYS = (0.05, 0.1, 0.25, 0.5, 1, 1, 2)  # seconds


def replace_file(source: Path, target: Path) -> None:
    """Rename source to target, retrying while another program has either one open.

    On Windows, a virus scanner or a sync client briefly locks each new file.
    """
    for delay in RETRY_DELAYS:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(delay)
    os.replace(source, target)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file. Then flush it to disk, and rename it to path."""
    temporary = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(b"")
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        replace_file(temporary, path)
    except OSError as error:
        remedy = "Choose another directory"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some disk space"
        elif isinstance(error, PermissionError):
            remedy = "Close any program that has it open, and check its permissions"
        raise WorkshopError(
            f"Could not write {path}: {error.strerror}. Earlier files are intact. "
            f"{remedy}, then try again."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with replace_atomically(path) as temporary:
        temporary.write_bytes(content)


def format_path(path: Path) -> str:
    """Return the shorter of path and its form relative to the working directory."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except ValueError:  # on another Windows drive
        return str(path)
