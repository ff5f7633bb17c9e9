"""The set-up cell and the all-in-one notebook, on Colab's Python and libraries."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rehearse_colab
import snapshot
from address import Address
from colab_machine import Machine, get_modification_times

pytestmark = pytest.mark.full


def get_distribution_names(directory):
    return {path.name.split("-")[0].lower() for path in directory.glob("*.dist-info")}


@pytest.mark.parametrize("source", ["zip", "git"])
def test_set_up_cell_installs_once_and_changes_no_preinstalled_file(
    source, colab_image, tmp_path
):
    repository = snapshot.create_repository(tmp_path / "repository")
    if source == "zip":
        snapshot.create_archive(repository, tmp_path / "uploads" / "workshop.zip")
        address = Address()
    else:
        address = Address(repository.as_uri(), snapshot.TAG)
    machine, before = (
        Machine(colab_image, tmp_path),
        get_modification_times(colab_image),
    )
    with machine.start_kernel() as kernel:
        assert "Ready" in kernel.run_cell(address.setup_cell())
        shutil.rmtree(repository)
        assert kernel.run_cell(address.setup_cell()).startswith("Ready")
        versions = kernel.run_cell(rehearse_colab.VERSIONS_CELL)
        origins = kernel.run_cell(
            "import chardet, workshop_utils.checkpoint as checkpoint\n"
            "print(chardet.__file__, checkpoint.load().path, sep='\\n')"
        )
        # requests detects the encoding with the chardet that it imported.
        kernel.run_cell(
            "import io\n"
            "response = requests.Response()\n"
            "response.raw = io.BytesIO(('Где ты, Ромео? ' * 20).encode('cp1251'))\n"
            "assert response.text.startswith('Где ты')"
        )
    assert versions.startswith("Python 3.13.") and "torch 2.11." in versions
    directory = machine.home / ".workshop"
    paths = map(Path, origins.splitlines())
    assert [path.is_relative_to(directory) for path in paths] == [True, True]
    preinstalled = get_distribution_names(snapshot.get_site_packages(colab_image))
    assert get_distribution_names(directory) & preinstalled == {"chardet"}
    assert get_modification_times(colab_image) == before


def test_kernel_raises_on_a_warning(colab_image, tmp_path):
    with (
        Machine(colab_image, tmp_path).start_kernel() as kernel,
        pytest.raises(RuntimeError, match="(?s)This cell warns.*UserWarning"),
    ):
        kernel.run_cell("import warnings; warnings.warn('red')")


def test_rehearsal_runs_the_all_in_one_notebook(colab_image):
    command = [sys.executable, rehearse_colab.__file__]
    output = subprocess.check_output(command, encoding="utf-8")
    assert "all_in_one.ipynb: " in output and "preinstalled files changed." in output


def test_colab_python_runs_the_checkout(colab_python):
    code = (
        "import sys, chardet, torch, workshop_utils\n"
        "from workshop_utils.cli import main\n"
        "assert sys.version.startswith('3.13.') and torch.__version__ < '2.12'\n"
        "assert int(chardet.__version__.split('.')[0]) >= 7\n"
        "print(workshop_utils.BUNDLE)\n"
        "sys.exit(main(['train', '--data=sonnets', '--steps=2']))"
    )
    output = subprocess.check_output([colab_python, "-c", code], encoding="utf-8")
    assert Path(output.splitlines()[0]) == snapshot.ROOT
