"""upload selects every file in `uploads`, and download copies into `downloads`."""

import shutil
from pathlib import Path

from . import STORAGE_DIRECTORY


def upload() -> dict[str, bytes]:
    paths = STORAGE_DIRECTORY.glob("uploads/*")
    uploads = {path.name: path.read_bytes() for path in paths}
    for name, content in uploads.items():
        Path(name).write_bytes(content)
    return uploads


def download(filename: str) -> None:
    (STORAGE_DIRECTORY / "downloads").mkdir(exist_ok=True)
    shutil.copy(filename, STORAGE_DIRECTORY / "downloads")
