"""Refuse a model that is too large, before a laptop freezes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from workshop_utils.config import TrainingConfig
from workshop_utils.errors import WorkshopError
from workshop_utils.runtime.device import Device

REMEDY = "Lower `batch` first, then `context`, `width` or `layers`."
MACOS_USABLE_FRACTION = 0.75


def get_available_memory(device: Device) -> int:
    """Return the number of bytes that a run can allocate on device."""
    if device.kind == "cuda":
        cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return torch.cuda.mem_get_info()[0] + cached
    memory = psutil.virtual_memory()
    if sys.platform == "darwin":
        # macOS keeps memory full, and compresses other programs' pages on demand.
        return int(max(memory.available, MACOS_USABLE_FRACTION * memory.total))
    return int(memory.available)


def estimate_memory(config: TrainingConfig, vocab_size: int, device: Device) -> int:
    """Return the approximate peak number of bytes that training allocates."""
    c, itemsize = config, device.dtype.itemsize
    parameter_count = c.width * (12 * c.layers * c.width + 2 * vocab_size + c.context)
    bytes_per_token = c.layers * c.width * (14 * itemsize + 12) + 12 * vocab_size
    if device.kind == "mps" or (device.kind == "cpu" and itemsize == 2):
        # These kernels store the attention weights.
        bytes_per_token += (c.layers + 3) * c.heads * c.context * itemsize
    # Weights, gradients, two moments and the best weights; in RAM, copies to save too.
    copy_count = 5 if device.kind == "cuda" else 8
    if c.lora_rank:  # frozen weights have no gradients or moments
        copy_count = 2 if device.kind == "cuda" else 5
    return 4 * copy_count * parameter_count + c.batch * c.context * bytes_per_token


def validate_memory(config: TrainingConfig, vocab_size: int, device: Device) -> None:
    required = estimate_memory(config, vocab_size, device)
    if required > (available := get_available_memory(device)):
        raise WorkshopError(
            f"This run needs about {required / 1e9:,.1f} GB of memory, and the "
            f"{device.kind} has {available / 1e9:,.1f} GB available. {REMEDY}"
        )


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    """Turn an allocation failure into a WorkshopError."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        markers = ("out of memory", "DefaultCPUAllocator")
        if isinstance(error, MemoryError) or any(m in str(error) for m in markers):
            raise WorkshopError(f"The device ran out of memory. {REMEDY}") from error
        raise
