"""Build and cache a virtual environment with Colab's Python and library versions."""

import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from snapshot import ROOT, create_overlay_environment, get_site_packages

PYTHON_VERSION = "3.13"
REQUIREMENTS = Path(__file__).with_name("colab_image.txt")
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DEFAULT_DIRECTORY = CACHE_DIRECTORY / "gpt-workshop" / "colab-image"


def run_uv(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "uv", "--system-certs", "--no-python-downloads"]
    # Without PYENV_VERSION, pyenv's shims follow the checkout's .python-version.
    environment = os.environ | {"PYENV_VERSION": PYTHON_VERSION}
    subprocess.run([*command, *arguments], env=environment, check=True)


def build_image(
    directory: Path = DEFAULT_DIRECTORY, base_python: str = PYTHON_VERSION
) -> Path:
    """Return the image's interpreter. Rebuild the image if REQUIREMENTS changed."""
    python = directory.absolute() / "bin" / "python"
    stamp, requirements = directory / REQUIREMENTS.name, REQUIREMENTS.read_bytes()
    with FileLock(f"{directory}.lock"):
        if python.exists() and stamp.exists() and stamp.read_bytes() == requirements:
            return python
        # --clear replaces a virtual environment, and refuses any other directory.
        run_uv("venv", "--no-project", "--clear", "--python", base_python, directory)
        run_uv("pip", "install", "--quiet", "--python", python, "-r", REQUIREMENTS)
        # Colab's bytecode is precompiled, so the set-up's timing must exclude it.
        imports = "import pip._internal.commands.install, torch, matplotlib.pyplot"
        subprocess.run([python, "-c", imports], check=True)
        stamp.write_bytes(requirements)
    return python


def create_checkout_environment(directory: Path, image_python: Path) -> Path:
    """Return an interpreter that imports this checkout with the image's libraries."""
    python = create_overlay_environment(directory, image_python)
    site_packages = get_site_packages(python)
    installer = ROOT / "scripts" / "colab_install.py"
    command = [image_python, installer, "--dependencies-only", site_packages]
    subprocess.run(command, check=True)
    (site_packages / "checkout.pth").write_text(f"{ROOT}\n", "utf-8")
    return python
