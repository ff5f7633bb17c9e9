"""The manual's links resolve, and its examples run."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest

from workshop_utils.cli import main
from workshop_utils.cli.options import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *ROOT.glob("docs/*.md")]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def find_commands(text):
    lines = re.findall(
        r"^(?:# )?(?:workshop|\./run\.sh) (?!test|ARGS)(\w.*)", text, re.M
    )
    return [shlex.split(line, comments=True) for line in lines]


def slugify(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def read_anchors(path):
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        cells = nbformat.reads(text, as_version=4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return set(map(slugify, re.findall(r"^#+ (.*)", text, re.M)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            assert slugify(unquote(anchor)) in read_anchors(target), link


def test_documented_commands_parse():
    sources = [*PAGES, *ROOT.glob("notebooks/src/lessons/*.py")]
    shown = [c for page in sources for c in find_commands(page.read_text("utf-8"))]
    assert len(shown) > 15
    for command in shown:
        assert build_parser().parse_args(command).command == command[0]


def test_reference_commands_run_in_order(fake_timer):
    fake_timer.lap_seconds = 1
    for command in find_commands(REFERENCE):
        assert main(command) == 0, command
    assert Path("my_export/config.json").exists()


def test_reference_python_runs(capsys, fake_timer):
    exec("".join(re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)), {})
    assert capsys.readouterr().out.count("Shall I") >= 5
