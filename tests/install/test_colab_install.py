"""scripts/colab_install.py, with the real pip and a stand-in index."""

import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path

import colab_install
import pytest
import snapshot
from colab_machine import get_modification_times


@pytest.fixture
def run_installer(index, tmp_path):
    """Return a function that installs dependencies beside three preinstalled ones."""
    python = snapshot.create_overlay_environment(tmp_path / "image")
    preinstalled = "shared", "outdated", "declared"
    for name in preinstalled:
        index.add_wheel(name, "1")
    command = [python, "-m", "pip", "install", *preinstalled]
    subprocess.run(command, check=True)
    for name in preinstalled:
        index.add_wheel(name, "2")
    Path("scripts").mkdir()
    script = shutil.copy(colab_install.__file__, "scripts")

    def install_dependencies(*dependencies):
        project = f"[project]\ndependencies = {list(dependencies)}"
        Path("pyproject.toml").write_text(project, "utf-8")
        before = get_modification_times(python)
        subprocess.run([python, script, "--dependencies-only", "target"], check=True)
        assert get_modification_times(python) == before
        installed = distributions(path=[str(tmp_path / "target")])
        return {package.name: package.version for package in installed}

    return install_dependencies


def test_missing_library_gets_only_its_missing_dependencies(run_installer, index):
    index.add_wheel("reader", "1", ["shared", "selector", "unused; extra == 'x'"])
    index.add_wheel("selector", "1", ["grammar"])
    index.add_wheel("grammar", "1")
    expected = {"reader": "1", "selector": "1", "grammar": "1"}
    assert run_installer("reader", "declared>=1") == expected


def test_missing_library_gets_a_release_that_fits_the_image(run_installer, index):
    index.add_wheel("reader", "1", ["shared"])
    index.add_wheel("reader", "2", ["shared>=2"])
    assert run_installer("reader") == {"reader": "1"}


def test_outdated_library_is_shadowed_unless_it_is_torch(run_installer):
    dependencies = "outdated>=2", "torch>=99", "absent; sys_platform == 'other'"
    assert run_installer(*dependencies) == {"outdated": "2"}
