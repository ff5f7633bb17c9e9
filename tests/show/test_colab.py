import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from workshop_utils import show
from workshop_utils.errors import WorkshopError
from workshop_utils.runtime import Device


@pytest.fixture
def fallback_device(monkeypatch):
    device = Device("cpu", "fp32", "the GPU has no kernel image")
    monkeypatch.setattr("workshop_utils.show.colab.select_device", lambda: device)
    return device


def test_set_up_prints_device_with_fallback_reason(fallback_device, capsys):
    assert show.set_up() is fallback_device
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("Ready, on cpu") and "the GPU has no kernel image" in line


@pytest.mark.parametrize("is_kaggle", [False, True])
def test_set_up_names_gpu_menu_on_colab_only(
    is_kaggle, colab, fallback_device, capsys, monkeypatch
):
    if is_kaggle:
        monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    show.set_up()
    assert ("Change runtime type > T4 GPU" in capsys.readouterr().out) != is_kaggle


@pytest.mark.parametrize(("version", "is_kept"), [("5.2.0", False), ("7.0.1", True)])
def test_set_up_unloads_chardet_before_version_7(version, is_kept, monkeypatch):
    modules = {k: v for k, v in sys.modules.items() if k.startswith("chardet")}
    modules["chardet"] = modules["chardet.part"] = SimpleNamespace(__version__=version)
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    show.set_up()
    assert ("chardet" in sys.modules) == ("chardet.part" in sys.modules) == is_kept


def test_set_up_imports_neither_matplotlib_nor_competition():
    code = "from workshop_utils import show; show.set_up()\n"
    code += "import sys; print(*sys.modules)"
    root = Path(__file__).parents[2]
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=root).split()
    assert b"workshop_utils.show.colab" in modules
    assert not {b"matplotlib", b"workshop_utils.competition"}.intersection(modules)


def test_show_resolves_exported_names_only():
    assert all(getattr(show, name).__name__ == name for name in show.__all__)
    assert not hasattr(show, "missing")


def test_set_up_explains_refused_drive_access(colab):
    def mount(path):
        raise ValueError("mount failed")

    colab.mount = mount
    with pytest.raises(WorkshopError, match="mount failed.*KEEP_RUNS_ON_DRIVE"):
        show.set_up(drive=True)


def test_upload_is_refused_off_colab():
    with pytest.raises(WorkshopError, match="Pass the path"):
        show.upload()


def test_upload_returns_chosen_paths_and_rejects_none(colab):
    with pytest.raises(WorkshopError, match="No file was chosen"):
        show.upload()
    colab.upload = lambda: {"poem.txt": b""}
    assert show.upload() == [Path("poem.txt")]


def test_download_zips_directory_on_colab(colab):
    Path("project").mkdir()
    Path("project", "model.py").touch()
    sent_paths = []
    colab.download = sent_paths.append
    show.download("project")
    with zipfile.ZipFile(sent_paths[0]) as archive:
        assert "project/model.py" in archive.namelist()
