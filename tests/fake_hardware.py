"""A stand-in for what `runtime.device` learns from torch about a machine."""

from types import SimpleNamespace

import torch

from workshop_utils.runtime import device as device_module

# What a GTX 10-series card raises, though `is_available()` is true.
NO_KERNEL_ERROR = (
    "CUDA error: no kernel image is available for execution on the device\n"
    "CUDA kernel errors might be asynchronously reported at some other API call."
)


class FakeTorch(SimpleNamespace):
    def __getattr__(self, name):
        return getattr(torch, name)


def fake_hardware(
    monkeypatch, cuda=None, mps=False, bf16=False, vectors="AVX512", gpu_error=None
):
    """cuda is a compute capability. Each operation on a GPU raises gpu_error."""

    def make_ones(size, device):
        if device != "cpu" and gpu_error:
            raise RuntimeError(gpu_error)
        return torch.ones(size)

    fake = FakeTorch(
        ones=make_ones,
        cuda=SimpleNamespace(
            is_available=lambda: cuda is not None,
            is_bf16_supported=lambda: True,  # as a T4 claims
            get_device_capability=lambda: cuda,
        ),
        cpu=SimpleNamespace(get_capabilities=lambda: {"avx512_bf16": bf16}),
        backends=SimpleNamespace(
            mps=SimpleNamespace(is_available=lambda: mps),
            cpu=SimpleNamespace(get_cpu_capability=lambda: vectors),
        ),
    )
    monkeypatch.setattr(device_module, "torch", fake)
    monkeypatch.delenv("WORKSHOP_DEVICE", raising=False)
