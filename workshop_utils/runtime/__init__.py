"""What depends on the machine: devices, precision, memory, kernels, files, signals."""

from workshop_utils.runtime.device import Device, select_device
from workshop_utils.runtime.files import (
    format_path,
    replace_atomically,
    replace_file,
    write_atomically,
)
from workshop_utils.runtime.memory import (
    explain_out_of_memory,
    get_available_memory,
    validate_memory,
)
from workshop_utils.runtime.precision import AutocastModel, LossScaledStep
from workshop_utils.runtime.signals import defer_stop_signals
from workshop_utils.runtime.throughput import measure_throughput
from workshop_utils.runtime.timer import Timer

__all__ = [
    "AutocastModel",
    "Device",
    "LossScaledStep",
    "Timer",
    "defer_stop_signals",
    "explain_out_of_memory",
    "format_path",
    "get_available_memory",
    "measure_throughput",
    "replace_atomically",
    "replace_file",
    "select_device",
    "validate_memory",
    "write_atomically",
]
