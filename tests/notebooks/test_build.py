"""The build script."""

import build
import nbformat
import pytest
from address import Address
from editions import build_notebook
from nbformat.v4 import new_output

PRIMER = "00_primer.ipynb"


@pytest.fixture
def stored_primer(tmp_path):
    notebook = build_notebook(PRIMER, Address())
    for count, cell in enumerate(build.get_code_cells(notebook), 1):
        cell.execution_count = count
        cell.outputs = [new_output("stream", text=str(count))]
    nbformat.write(notebook, tmp_path / PRIMER)
    return tmp_path / PRIMER


def test_reuse_outputs_survives_a_new_address(stored_primer):
    stamped = build_notebook(PRIMER, Address("https://github.com/owner/project", "v1"))
    assert "github/owner/project/blob/v1/notebooks/00_primer" in stamped.cells[0].source
    assert build.reuse_outputs(stamped, stored_primer)
    assert build.get_code_cells(stamped)[2].outputs[0].text == "3"


def test_reuse_outputs_refuses_changed_code(stored_primer):
    notebook = build_notebook(PRIMER, Address())
    build.get_code_cells(notebook)[1].source += "\nprint(1)"
    assert not build.reuse_outputs(notebook, stored_primer)
    assert not any(cell.outputs for cell in build.get_code_cells(notebook))


def test_output_directory_gets_one_executed_lesson_and_the_checkout_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", "")  # restored afterwards, since main modifies it
    monkeypatch.setattr(build, "NOTEBOOKS", tmp_path / "notebooks")
    monkeypatch.setattr(build, "GLOSSARY_PAGE", tmp_path / "glossary.md")
    build.main(["00", "--output-directory", str(tmp_path / "scratch")])
    (path,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert path == tmp_path / "scratch" / PRIMER
    assert "It learned y = 3.0x + 1.0" in path.read_text("utf-8")


def test_unknown_lesson_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        build.main(["77"])
    assert "no notebook's path starts with '77'" in capsys.readouterr().err
