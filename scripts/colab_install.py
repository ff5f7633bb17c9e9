"""Install the package, and the libraries that this Python lacks, into a directory.

Nothing outside that directory changes. colab_setup.sh runs this on Colab.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

ROOT = Path(__file__).resolve().parents[1]
# A second copy of one of these would cost minutes, or a restart of the kernel.
NEVER_INSTALLED = {"torch", "numpy", "matplotlib"}


def get_installed_versions() -> dict[str, Version]:
    """Return each distribution's version; the first on sys.path takes precedence."""
    versions: dict[str, Version] = {}
    for distribution in distributions():
        if name := distribution.metadata.get("Name"):
            with suppress(InvalidVersion):  # pip ignores such a distribution too
                version = Version(distribution.version)
                versions.setdefault(canonicalize_name(name), version)
    return versions


def find_unmet_requirements(installed: dict[str, Version]) -> dict[str, Requirement]:
    """Return the package's direct dependencies that are missing or too old, by name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    unmet: dict[str, Requirement] = {}
    for requirement in map(Requirement, project["dependencies"]):
        name = canonicalize_name(requirement.name)
        applies = requirement.marker is None or requirement.marker.evaluate()
        is_met = name in installed and requirement.specifier.contains(
            installed[name], prereleases=True
        )
        if applies and not is_met and name not in NEVER_INSTALLED:
            unmet[name] = requirement
    return unmet


def run_pip_install(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    if status := subprocess.call([*command, "--quiet", *arguments]):
        sys.exit(status)  # pip has printed the cause


def resolve_missing_libraries() -> list[str]:
    """Return name==version for each unmet requirement and its missing dependencies.

    Every other installed version is a constraint. pip therefore selects releases that
    work with the preinstalled libraries, which the kernel may have imported already.
    """
    installed = get_installed_versions()
    if not (unmet := find_unmet_requirements(installed)):
        return []
    pins = [f"{name}=={installed[name]}\n" for name in installed.keys() - unmet.keys()]
    with tempfile.TemporaryDirectory() as directory:
        constraints, report = Path(directory, "pins.txt"), Path(directory, "report")
        constraints.write_text("".join(pins), "utf-8")
        requirements = map(str, unmet.values())
        run_pip_install(
            "--dry-run", "--report", report, "--constraint", constraints, *requirements
        )
        selected = json.loads(report.read_bytes())["install"]
    return ["{name}=={version}".format_map(item["metadata"]) for item in selected]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--dependencies-only", action="store_true")
    options = parser.parse_args()
    packages = resolve_missing_libraries()
    if not options.dependencies_only:
        packages.append(str(ROOT))
    if packages:
        target = "--target", options.directory
        run_pip_install("--no-compile", "--no-deps", *target, *packages)


if __name__ == "__main__":
    main()
