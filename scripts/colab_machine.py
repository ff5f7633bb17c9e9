"""A stand-in for a Colab machine: an empty home directory, and a kernel in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

STAND_IN = Path(__file__).resolve().parent / "stand_in"


class Kernel:
    def __init__(self, client: NotebookClient) -> None:
        self.client = client

    def run_cell(self, source: str) -> str:
        """Return the cell's stdout. Raise if the cell raises or writes to stderr.

        Warnings and log messages go to stderr, which a notebook shows in red.
        """
        cells = self.client.nb.cells
        cells.append(cell := new_code_cell(source))
        self.client.execute_cell(cell, len(cells) - 1)
        streams = {"stdout": "", "stderr": ""}
        for output in cell.outputs:
            if output.output_type == "stream":
                streams[output.name] += output.text
        if streams["stderr"].strip():
            raise RuntimeError(f"This cell warns:\n{source}\n\n{streams['stderr']}")
        return streams["stdout"]


class Machine:
    """Machines with one storage_directory share only uploads, downloads and Drive."""

    def __init__(self, python: Path, storage_directory: Path, **variables: str) -> None:
        self.python = python
        self.home = Path(mkdtemp(prefix="machine-", dir=storage_directory))
        self.variables = variables | {
            "HOME": str(self.home),
            "COLAB_RELEASE_TAG": "rehearsal",
            "COLAB_STAND_IN_STORAGE": str(storage_directory),
            "PYDEVD_DISABLE_FILE_VALIDATION": "1",  # or ipykernel 6.17 warns at startup
            "PYTHONPATH": str(STAND_IN),
        }

    @contextmanager
    def start_kernel(self) -> Iterator[Kernel]:
        """Each call is a restart: files persist, and Python variables do not."""
        command = [str(self.python), "-m", "ipykernel_launcher"]
        spec = KernelSpec(argv=[*command, "-f", "{connection_file}"])

        class Manager(AsyncKernelManager):
            kernel_spec = spec

        client = NotebookClient(new_notebook(), kernel_manager_class=Manager)
        with client.setup_kernel(cwd=str(self.home), env=os.environ | self.variables):
            kernel = Kernel(client)
            kernel.run_cell("import google.colab")
            yield kernel


def get_modification_times(python: Path) -> dict[Path, int]:
    """Return the mtime of each file in python's environment, except bytecode."""
    return {
        path: path.lstat().st_mtime_ns
        for path in python.parents[1].rglob("*")
        if "__pycache__" not in path.parts and not path.is_dir()
    }
