"""Options, warning filters and fixtures that the unit tests and the notebooks share."""

import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
RUNS_DIRECTORIES = pytest.StashKey()
DEPRECATIONS = "DeprecationWarning", "PendingDeprecationWarning", "FutureWarning"


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="also run the tests marked `full`"
    )


def create_temporary_directory(config):
    directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(directory.cleanup)
    return directory.name


def get_own_module_pattern():
    """Return a regular expression that matches the names of this project's modules."""
    scripts = *ROOT.glob("scripts/*.py"), *ROOT.glob("notebooks/src/*.py")
    names = ["workshop_utils", "tests", "benchmarks", "data", "conftest"]
    names += [script.stem for script in scripts]
    return rf"({'|'.join(names)})(\..*)?$"


def pytest_configure(config):
    """Raise the deprecation warnings that are attributed to this project's code.

    A library's warnings about its own internals stay warnings, so that a new release
    of one does not fail the tests.
    """
    modules = get_own_module_pattern()
    for category in DEPRECATIONS:
        config.addinivalue_line("filterwarnings", f"error::{category}:{modules}")
    # Subprocesses. Python before 3.15 reads /pattern/ as a name that matches nothing.
    filters = [f"error::{category}:/{modules}/" for category in DEPRECATIONS]
    os.environ["PYTHONWARNINGS"] = ",".join(filters)
    # Kernels. IPython overrides that variable for cells, then runs PYTHONSTARTUP in
    # their namespace, so this code must not bind a name.
    startup = Path(create_temporary_directory(config), "startup.py")
    statements = [
        "__import__('warnings').filterwarnings("
        f"'error', category={category}, module={'__main__$|' + modules!r})\n"
        for category in DEPRECATIONS
    ]
    startup.write_text("".join(statements), "utf-8")
    os.environ["PYTHONSTARTUP"] = str(startup)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        skip = pytest.mark.skip(
            reason="needs a browser, a download or an install: add --all"
        )
        for item in items:
            if item.get_closest_marker("full"):
                item.add_marker(skip)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Give each notebook's kernel an empty runs directory before it starts.

    The worked lessons run with their default durations. The editions derived from
    them train for 5 seconds, through the variable that an instructor would set.
    """
    if item.path.suffix != ".ipynb":
        return
    directories = item.config.stash.setdefault(RUNS_DIRECTORIES, {})
    if item.path not in directories:
        directories[item.path] = create_temporary_directory(item.config)
    os.environ["WORKSHOP_RUNS"] = directories[item.path]
    is_worked = item.path.parent.name == "notebooks" and item.path.name[0].isdigit()
    os.environ["WORKSHOP_SECONDS"] = "" if is_worked else "5"


@pytest.fixture(scope="session")
def colab_image():
    """The interpreter of an environment with only Colab's preinstalled libraries.

    It is built once, in ~/.cache/gpt-workshop/colab-image. Mark its tests `full`.
    """
    if os.name != "posix":
        pytest.skip("the Colab image needs Linux or macOS")
    from colab_image import build_image

    return build_image()


@pytest.fixture(scope="session")
def colab_python(colab_image, tmp_path_factory):
    """The Path of a Python 3.13 with torch 2.11 that imports this checkout.

    Run it from any directory, with no PYTHONPATH, in a test marked `full`. The
    libraries that Colab lacks, such as msgspec and chardet 7, are in its own
    `colab_python.parents[1] / "lib/python3.13/site-packages"`. The .pth files there
    add Colab's libraries and the checkout's root after them.
    """
    from colab_image import create_checkout_environment

    return create_checkout_environment(tmp_path_factory.mktemp("colab"), colab_image)
