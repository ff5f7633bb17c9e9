"""Notebook setup and file transfer, on Colab or on a local machine."""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from workshop_utils.errors import WorkshopError
from workshop_utils.runtime import Device, format_path, select_device
from workshop_utils.show import drive as drive_backup

DRIVE_DIRECTORY_NAME = "gpt-workshop"


def is_colab() -> bool:
    is_kaggle = "KAGGLE_KERNEL_RUN_TYPE" in os.environ  # Kaggle sets both variables
    return "COLAB_RELEASE_TAG" in os.environ and not is_kaggle


def unload_old_chardet() -> None:
    """Remove Colab's chardet from sys.modules, so that version 7 is imported next."""
    version = getattr(sys.modules.get("chardet"), "__version__", "7")
    if int(version.split(".")[0]) < 7:
        for name in [name for name in sys.modules if name.split(".")[0] == "chardet"]:
            del sys.modules[name]


def mount_drive() -> Path:
    mount_point = Path("drive").absolute()
    try:
        import_module("google.colab.drive").mount(str(mount_point))
    except Exception as error:
        raise WorkshopError(
            f"Drive could not be mounted ({error}). Run this cell again and allow "
            "access, or clear KEEP_RUNS_ON_DRIVE."
        ) from error
    return mount_point / "MyDrive"


def set_up(drive: bool = False) -> Device:
    """Select the device and print it. With drive, back up runs to Google Drive."""
    unload_old_chardet()
    device = select_device()
    message = f"Ready, on {device}."  # str(device) includes any fallback reason
    if is_colab() and device.kind != "cuda":
        message += " For a GPU: Runtime > Change runtime type > T4 GPU."
    drive_backup.disable_backups()
    if drive and is_colab():
        if drive_backup.enable_backups(mount_drive() / DRIVE_DIRECTORY_NAME):
            message += f" Runs are backed up to Drive, in {DRIVE_DIRECTORY_NAME}."
    elif drive:
        message += " Drive is for Colab only: runs stay on this machine."
    print(message)
    return device


def upload() -> list[Path]:
    """Ask for files from the participant's computer, and return their paths."""
    if not is_colab():
        raise WorkshopError(
            "Uploading is for Colab only: this notebook can read your files directly. "
            'Pass the path of your file, such as "~/Documents/poems.txt".'
        )
    paths = [Path(name) for name in import_module("google.colab.files").upload()]
    if not paths:
        raise WorkshopError("No file was chosen. Run the cell again to choose one.")
    return paths


def download(path: str | Path) -> None:
    """Print path. On Colab, also send it to the browser; a directory is zipped."""
    path = Path(path)
    print(f"Saved as {format_path(path)}")
    if is_colab():
        if path.is_dir():
            path = Path(shutil.make_archive(str(path), "zip", path.parent, path.name))
        import_module("google.colab.files").download(str(path))
