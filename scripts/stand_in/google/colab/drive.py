"""Drive is the storage subdirectory `drive`, which persists across machines."""

from pathlib import Path

from . import STORAGE_DIRECTORY


def mount(mountpoint: str) -> None:
    (STORAGE_DIRECTORY / "drive" / "MyDrive").mkdir(parents=True, exist_ok=True)
    if not Path(mountpoint).exists():
        Path(mountpoint).symlink_to(STORAGE_DIRECTORY / "drive")
