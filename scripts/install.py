"""Install the requirements into the checkout's .venv, unless they are up to date.

run.sh runs this with the interpreter of .venv. It needs only the standard library.
"""

import argparse
import importlib.metadata
import re
import subprocess
import sys
import tomllib
import zlib
from importlib.util import find_spec
from pathlib import Path

from install_errors import InstallError, diagnose_failure, validate_path_length

ROOT = Path(__file__).resolve().parents[1]
PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
MINIMUM_PYTHON = 3, 13
CPU_INDEX_URL = "https://download.pytorch.org/whl/cpu"
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA_VENDOR_ID = "0x10de"
# The driver's files, for containers and WSL, where the PCI device may not be listed.
NVIDIA_DRIVER_FILES = Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/libcuda.so.1")
INDEX_SETTING = re.compile(
    r"^(?:global|install|:env:)\.(?:index-url|extra-index-url|find-links|no-index)"
    r"='(?!(?:0|false|no|off)?')",
    re.MULTILINE | re.IGNORECASE,
)


def get_stamp_path(name: str) -> Path:
    return ROOT / ".venv" / f"{name}.installed"


def read_stamp(name: str) -> str:
    path = get_stamp_path(name)
    return path.read_text("utf-8") if path.exists() else ""


def compute_stamp() -> str:
    """Return the checkout's path and a checksum of the files that list requirements."""
    paths = ROOT / "requirements.txt", ROOT / "pyproject.toml"
    return f"{ROOT}:{zlib.crc32(b''.join(path.read_bytes() for path in paths))}"


def is_environment_usable() -> bool:
    """Return False if .venv is too old, cannot get pip, or was moved.

    An environment's scripts contain its absolute path.
    """
    location = read_stamp("workshop").rpartition(":")[0]
    is_moved = bool(location) and Path(location) != ROOT
    has_pip = bool(find_spec("pip") or find_spec("ensurepip"))
    return sys.version_info >= MINIMUM_PYTHON and has_pip and not is_moved


def has_nvidia_gpu() -> bool:
    vendors = (path.read_text("ascii").strip() for path in PCI_DEVICES.glob("*/vendor"))
    return any(map(Path.exists, NVIDIA_DRIVER_FILES)) or NVIDIA_VENDOR_ID in vendors


def has_configured_index() -> bool:
    """Return whether pip's files or variables say where packages come from."""
    result = subprocess.run([*PIP, "config", "list"], capture_output=True)
    return bool(INDEX_SETTING.search(result.stdout.decode(errors="replace")))


def should_use_cpu_index() -> bool:
    """On Linux, the default torch wheel depends on about 5 GB of CUDA libraries."""
    return sys.platform == "linux" and not (has_nvidia_gpu() or has_configured_index())


def get_torch_version() -> str:
    """Return the installed version with its build label, as in 2.16.0+cpu, or ""."""
    importlib.invalidate_caches()
    try:
        return importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return ""


def run_pip_install(*arguments: str) -> None:
    """Run pip with its output visible. Raise InstallError with a failure's cause."""
    command = [*PIP, "install", "--prefer-binary", *arguments]
    lines = []
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stderr or ():
            sys.stderr.write(line)
            lines.append(line)
    if process.returncode:
        raise diagnose_failure(command, "".join(lines), ROOT)


def install_cpu_torch() -> bool:
    """Install or upgrade only torch from CPU_INDEX_URL. Return whether that worked."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    bounds = [line for line in project["dependencies"] if re.match(r"torch\b", line)]
    print("Found no NVIDIA GPU: installing the CPU build of torch.", flush=True)
    try:
        index = f"--index-url={CPU_INDEX_URL}"
        run_pip_install(index, "--retries=1", "--upgrade", "--no-deps", *bounds)
    except InstallError as error:
        if error.cause == "space":  # the default wheel needs more
            raise
    else:
        # pip also succeeds when the index is unreachable and another build is there.
        if get_torch_version().endswith("+cpu"):
            return True
    print("The CPU build is unavailable: using the default wheel.", flush=True)
    return False


def install_requirements(with_test_extra: bool) -> None:
    validate_path_length(ROOT)
    if not find_spec("pip"):  # uv creates environments without it
        subprocess.run([sys.executable, "-m", "ensurepip"], check=True)
    arguments = ["--requirement", "requirements.txt"]
    if with_test_extra:
        arguments += ["--editable", ".[test]"]
    if has_wheelhouse := (ROOT / "wheelhouse").is_dir():
        arguments += ["--no-index", "--find-links=wheelhouse"]
    # An upgrade would replace a GPU build that the user chose, such as 2.16.0+cu126.
    if get_torch_version().partition("+")[2] in ("", "cpu"):
        arguments += ["--upgrade", "--upgrade-strategy=eager"]
        if not has_wheelhouse and should_use_cpu_index() and install_cpu_torch():
            arguments.append(f"torch=={get_torch_version()}")
    run_pip_install(*arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="add the `test` extra")
    parser.add_argument(
        "--check-environment",
        action="store_true",
        help="install nothing; exit with status 1 if .venv must be created again",
    )
    options = parser.parse_args()
    if options.check_environment:
        sys.exit(not is_environment_usable())
    names, stamp = (
        ["workshop", "test"] if options.test else ["workshop"],
        compute_stamp(),
    )
    if all(read_stamp(name) == stamp for name in names):
        return
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    try:
        # The checksum is written last, so an interrupted install runs again.
        for name in names:
            get_stamp_path(name).write_text(f"{ROOT}:", "utf-8")
        install_requirements(options.test)
    except (InstallError, OSError) as error:
        sys.exit(f"\nThe install failed. {error}")
    except KeyboardInterrupt:
        print("\nThe install was interrupted. Run the same command to continue.")
        sys.exit(130)
    for name in names:
        get_stamp_path(name).write_text(stamp, "utf-8")


if __name__ == "__main__":
    main()
