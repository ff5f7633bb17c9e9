"""The root conftest.py fails a test whose own code causes a deprecation warning."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
import snapshot

FILES = {
    "workshop_utils/__init__.py": "",
    "workshop_utils/deprecated.py": """
import os.path, library
def call_commonprefix(): os.path.commonprefix(["a", "b"])
def call_library(): library.warn_caller()
""",
    "library.py": """
import warnings
def warn_caller(): warnings.warn("old", FutureWarning, stacklevel=2)
def warn_internally(): warnings.warn("old", DeprecationWarning)
""",
    "tests/test_calls.py": """
import os.path, subprocess, sys, library
from workshop_utils import deprecated
def test_own_call(): os.path.commonprefix(["a", "b"])
def test_package_call(): deprecated.call_commonprefix()
def test_package_library_call(): deprecated.call_library()
def test_library_internals(): library.warn_internally()
def test_subprocess():
    code = "from workshop_utils import deprecated; deprecated.call_commonprefix()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert result.returncode == 0, result.stderr
""",
}
CELLS = [
    "assert 'warnings' not in globals()\nimport os.path, library",
    "os.path.commonprefix(['a', 'b'])",
    "from workshop_utils import deprecated\ndeprecated.call_commonprefix()",
    "library.warn_internally()",
]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="3.15 deprecates commonprefix")
def test_only_own_deprecation_warnings_fail_tests_and_cells(monkeypatch):
    for name, source in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(source, "utf-8")
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "lesson.ipynb")
    for name in "conftest.py", "pyproject.toml":
        shutil.copy(snapshot.ROOT / name, name)
    for name in "PYTHONWARNINGS", "PYTHONSTARTUP":
        monkeypatch.delenv(name, raising=False)
    options = "--nbval", "--nbval-current-env", "--junit-xml=report.xml"
    subprocess.run([sys.executable, "-m", "pytest", *options, "tests", "lesson.ipynb"])

    cases = ElementTree.parse("report.xml").iter("testcase")
    failures = {case.get("name"): case.findtext("failure") for case in cases}
    failed = {name for name, text in failures.items() if text and "Warning" in text}
    passed = {name for name, text in failures.items() if text is None}
    assert passed == {"test_library_internals", "Cell 0", "Cell 3"}
    assert failed == {
        "test_own_call",
        "test_package_call",
        "test_package_library_call",
        "test_subprocess",
        "Cell 1",
        "Cell 2",
    }
