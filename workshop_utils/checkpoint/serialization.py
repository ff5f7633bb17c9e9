"""Read and write checkpoint files: safetensors, with a JSON header."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from math import prod
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from workshop_utils import BUNDLE
from workshop_utils.checkpoint.migrations import migrate_header
from workshop_utils.checkpoint.schema import (
    FORMAT,
    CheckpointHeader,
    CheckpointMetadata,
    TokenizerSpec,
)
from workshop_utils.errors import WorkshopError
from workshop_utils.model import GPTConfig
from workshop_utils.modern import LFM2Config
from workshop_utils.runtime import replace_atomically
from workshop_utils.tokenizer import Tokenizer

SHIPPED_MODEL = BUNDLE / "data" / "shakespeare.safetensors"
BUNDLED_MODELS: dict[str | Path, Path] = {
    "shipped": SHIPPED_MODEL,
    "poet": BUNDLE / "data" / "poet.safetensors",
}
BEST_FILE, LAST_FILE = "best.safetensors", "last.safetensors"
# A run's last checkpoint holds two more groups of tensors, under these prefixes.
OPTIMIZER_PREFIX, BEST_PREFIX = "optimizer.", "best."
# A custom model has one of these: its serialized graph, or else a sample of its logits.
GRAPH_TENSOR, PROBE_TENSOR = "graph/onnx", "graph/probe"


def save_checkpoint(
    path: Path,
    tensors: dict[str, Tensor],
    config: GPTConfig,
    tokenizer: Tokenizer,
    metadata: CheckpointMetadata,
    *,
    training_state: dict[str, Any] | None = None,
    entry: dict[str, Any] | None = None,
) -> None:
    spec = TokenizerSpec.from_tokenizer(tokenizer)
    header = CheckpointHeader(FORMAT, config, spec, metadata, training_state, entry)
    serialized = {"workshop": json.dumps(asdict(header))}
    with replace_atomically(path) as temporary:
        write_tensors(temporary, tensors, serialized)


def write_tensors(
    path: Path, tensors: dict[str, Tensor], texts: dict[str, str]
) -> None:
    """Overwrite path, with no copy of tensors in memory. Raise OSError on failure."""
    mode = path.stat().st_mode
    try:
        safetensors.torch.save_file(tensors, path, texts)
    except safetensors.SafetensorError as error:
        if not (match := re.search(r"I/O error: (.*) \(os error (\d+)", str(error))):
            raise
        code = int(match[2])  # an errno, or on Windows a winerror
        raise OSError(code, match[1], None, code) from error
    with suppress(OSError):  # some file systems have no modes
        path.chmod(mode)  # save_file ignores the umask, and sets 0o600


def resolve_checkpoint_path(path: str | Path) -> Path:
    """Map a run directory to its best checkpoint, and a bundled name to its file."""
    file = BUNDLED_MODELS.get(path) or Path(path).expanduser()
    file = file / BEST_FILE if file.is_dir() else file
    if not file.is_file():
        raise WorkshopError(
            f"There is no checkpoint at {file}. Give a run directory, a .safetensors "
            "file, `shipped` or `poet`."
        )
    return file


@contextmanager
def explain_read_errors(path: Path) -> Iterator[None]:
    """Attribute any error in the block to the file at path."""
    try:
        yield
    except WorkshopError:
        raise
    except OSError as error:
        raise WorkshopError(
            f"Could not read {path}: {error.strerror or error}. Check the path and its "
            "permissions."
        ) from error
    except Exception as error:
        raise WorkshopError(
            f"{path} is corrupt or truncated ({error}). Copy it again, or use another "
            "checkpoint of the same run."
        ) from error


@contextmanager
def open_checkpoint(path: str | Path) -> Iterator[Any]:
    path = resolve_checkpoint_path(path)
    with explain_read_errors(path):
        with path.open("rb") as raw:
            magic = raw.read(9)
        if magic.startswith((b"PK\x03\x04", b"\x80")) and not magic.endswith(b"{"):
            raise WorkshopError(
                f"{path} is a pickle or a zip. A pickle can run code when it is "
                "loaded, so only this workshop's .safetensors files are opened."
            )
        with safetensors.safe_open(path, "pt") as file:
            if "workshop" not in (file.metadata() or {}):
                raise WorkshopError(f"{path} was not saved by this workshop.")
            yield file


def read_header(path: str | Path) -> CheckpointHeader:
    """Return the validated header, migrated to the current format. Read no weights."""
    with open_checkpoint(path) as file:
        header = json.loads(file.metadata()["workshop"])
        if header["format"] > FORMAT:
            raise WorkshopError(
                f"{path} has format {header['format']}, and this version reads "
                f"formats up to {FORMAT}. Update the workshop."
            )
        parsed = msgspec.convert(migrate_header(header), CheckpointHeader)
        metadata = parsed.metadata
        if "lfm2" in (
            m and m.architecture for m in (metadata, metadata.training_config)
        ):
            return replace(parsed, config=msgspec.convert(header["config"], LFM2Config))
        return parsed


def count_stored_values(path: str | Path) -> int:
    """Return the total size of all tensors but the graph, without reading them."""
    return sum(size for name, size in read_sizes(path).items() if name != GRAPH_TENSOR)


def read_sizes(path: str | Path) -> dict[str, int]:
    with open_checkpoint(path) as file:
        return {name: prod(file.get_slice(name).get_shape()) for name in [*file.keys()]}


def read_tensor(path: Path, name: str) -> Tensor | None:
    with open_checkpoint(path) as file:
        return file.get_tensor(name).clone() if name in [*file.keys()] else None


def read_graph(path: Path) -> bytes | None:
    tensor = read_tensor(path, GRAPH_TENSOR)
    return None if tensor is None else tensor.byte().numpy().tobytes()


def encode_graph(graph: bytes | None) -> dict[str, Tensor]:
    """Return the tensors that store graph: one, or none."""
    if graph is None:
        return {}
    return {GRAPH_TENSOR: torch.frombuffer(bytearray(graph), dtype=torch.uint8)}


def read_tensors(path: Path, prefix: str = "") -> dict[str, Tensor]:
    """Return the weights, or the group of tensors under prefix, without the prefix."""
    prefixes = OPTIMIZER_PREFIX, BEST_PREFIX, GRAPH_TENSOR, PROBE_TENSOR
    with open_checkpoint(path) as file:
        return {
            name.removeprefix(prefix): file.get_tensor(name).clone()
            for name in [*file.keys()]
            if (name.startswith(prefix) if prefix else not name.startswith(prefixes))
        }
