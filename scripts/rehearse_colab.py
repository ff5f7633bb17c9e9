"""Rehearse the Colab path on this machine, which must be Linux or macOS.

The real set-up cell runs from a zip and from a git URL, twice each, and then the
all-in-one notebook runs with five seconds of training.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import colab_image
import snapshot
from colab_machine import Kernel, Machine, get_modification_times

sys.path.append(str(snapshot.ROOT / "notebooks" / "src"))
from address import Address
from editions import build_editions

SET_UP_TARGET_SECONDS = 20
# Colab's own libraries import requests, which warns about an unexpected chardet.
VERSIONS_CELL = """
import platform, chardet, IPython, ipykernel, requests, torch
modules = torch, IPython, ipykernel, requests, chardet
versions = [f"{module.__name__} {module.__version__}" for module in modules]
print(f"Python {platform.python_version()}", *versions, sep=", ")
"""


def time_set_up_cell(kernel: Kernel, label: str, address: Address) -> None:
    for attempt in "first", "second":
        start = time.perf_counter()
        last_line = kernel.run_cell(address.setup_cell()).splitlines()[-1]
        seconds = time.perf_counter() - start
        print(f"{label}, {attempt} run: {seconds:.1f} s. {last_line}", flush=True)
        if seconds > SET_UP_TARGET_SECONDS:
            print(f"  That exceeds the target of {SET_UP_TARGET_SECONDS} s.")


def run_notebook(kernel: Kernel, name: str, address: Address) -> None:
    cells = [
        cell for cell in build_editions(address)[name].cells if cell.cell_type == "code"
    ]
    start = time.perf_counter()
    for cell in cells:
        kernel.run_cell(cell.source)
    print(f"{name}: {len(cells)} cells in {time.perf_counter() - start:.0f} s")


def rehearse_notebooks(python: Path, storage: Path, notebooks: list[str]) -> None:
    repository = snapshot.create_repository(storage / "repository")
    archive = snapshot.create_archive(repository, storage / "uploads" / "workshop.zip")
    with Machine(python, storage).start_kernel() as kernel:
        time_set_up_cell(kernel, "From a zip", Address())
        print(kernel.run_cell(VERSIONS_CELL), end="")
    archive.unlink()
    address = Address(repository.as_uri(), snapshot.TAG)
    machine = Machine(python, storage, WORKSHOP_SECONDS="5")
    with machine.start_kernel() as kernel:
        time_set_up_cell(kernel, "From a git URL", address)
    print("Added:", *(path.stem for path in machine.home.glob(".workshop/*.dist-info")))
    for name in notebooks:
        with machine.start_kernel() as kernel:
            run_notebook(kernel, name, address)
    print("Downloaded:", *(path.name for path in storage.glob("downloads/*")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "image",
        nargs="?",
        type=Path,
        default=colab_image.DEFAULT_DIRECTORY,
        help="where to cache the environment, 5 GB on Linux (default: %(default)s)",
    )
    parser.add_argument(
        "--python", default=colab_image.PYTHON_VERSION, help="for a new environment"
    )
    parser.add_argument("--notebooks", nargs="*", default=["all_in_one.ipynb"])
    options = parser.parse_args()
    python = colab_image.build_image(options.image, options.python)
    before = get_modification_times(python)
    with tempfile.TemporaryDirectory() as storage:
        rehearse_notebooks(python, Path(storage), options.notebooks)
    if changed := before.items() ^ get_modification_times(python).items():
        sys.exit(f"A preinstalled file changed: {min(changed)[0]}")
    print(f"None of the {len(before):,} preinstalled files changed.")


if __name__ == "__main__":
    main()
