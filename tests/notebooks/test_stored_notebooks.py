"""The committed notebooks, as files. nbval runs them."""

import re

import nbformat
import pytest
from address import Address
from build import NOTEBOOKS, get_code_cells
from editions import build_notebook, list_notebooks

NAMES = list_notebooks()
WORKED_NAMES = [name for name in NAMES if name[0].isdigit()]


def drop_outputs(notebook):
    cells = [(cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]
    return notebook.metadata, cells


def test_every_stored_notebook_has_a_source():
    paths = [*NOTEBOOKS.glob("*.ipynb"), *NOTEBOOKS.glob("exercises/*.ipynb")]
    assert {path.relative_to(NOTEBOOKS).as_posix() for path in paths} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_stored_notebook_matches_its_source(name):
    stored = drop_outputs(nbformat.read(NOTEBOOKS / name, 4))
    expected = drop_outputs(build_notebook(name, Address.read()))
    assert stored == expected, "run notebooks/src/build.py"


@pytest.mark.parametrize("name", WORKED_NAMES)
def test_worked_lesson_ran_in_order_without_warnings_or_local_paths(name):
    cells = get_code_cells(nbformat.read(NOTEBOOKS / name, 4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not re.search(r"(?<![\w.])/(tmp|home|root|work|Users)/| at 0x", text)
        assert "No CUDA runtime" not in text
    assert (NOTEBOOKS / name).stat().st_size < 1_000_000
