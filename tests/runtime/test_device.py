import pytest

from tests.fake_hardware import NO_KERNEL_ERROR, fake_hardware
from workshop_utils.errors import WorkshopError
from workshop_utils.runtime import Device, select_device


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [
        ({"cuda": (7, 5)}, ("cuda", "fp16")),
        ({"cuda": (8, 0)}, ("cuda", "bf16")),
        ({"cuda": (12, 0)}, ("cuda", "bf16")),
        ({"mps": True, "bf16": True}, ("mps", "fp32")),
        ({"bf16": True}, ("cpu", "bf16")),
        ({"bf16": False}, ("cpu", "fp32")),
        ({"bf16": True, "vectors": "AVX2"}, ("cpu", "fp32")),
    ],
)
def test_precision_follows_native_hardware_support(hardware, expected, monkeypatch):
    fake_hardware(monkeypatch, **hardware)
    assert select_device() == Device(*expected)
    assert not select_device().fallback_reason


def test_requested_device_is_selected_only_if_available(monkeypatch):
    fake_hardware(monkeypatch, cuda=(8, 0))
    assert select_device("cpu") == Device("cpu", "fp32")
    assert select_device(precision="fp16") == Device("cuda", "fp16")
    with pytest.raises(WorkshopError, match="no 'mps' device.*`device`.*cuda, cpu"):
        select_device("mps")


def test_gpu_that_fails_its_probe_falls_back_to_cpu_with_the_reason(monkeypatch):
    fake_hardware(monkeypatch, cuda=(6, 1), gpu_error=NO_KERNEL_ERROR)
    device = select_device()
    assert device == Device("cpu", "fp32")
    assert str(device).endswith(
        "because cuda failed a test operation (CUDA error: no kernel image is "
        "available for execution on the device)"
    )


def test_requested_gpu_that_fails_its_probe_is_an_error(monkeypatch):
    fake_hardware(monkeypatch, cuda=(6, 1), gpu_error=NO_KERNEL_ERROR)
    with pytest.raises(WorkshopError, match="no kernel image.*Set `device` to cpu"):
        select_device("cuda")
    monkeypatch.setenv("WORKSHOP_DEVICE", "cuda")
    with pytest.raises(WorkshopError, match="kernel.*Set WORKSHOP_DEVICE to cpu"):
        select_device()


@pytest.mark.parametrize(
    ("variable", "argument", "expected"),
    [("cpu", None, "cpu"), ("cpu", "mps", "mps"), ("", None, "mps")],
)
def test_workshop_device_is_the_default_for_the_argument(
    variable, argument, expected, monkeypatch
):
    fake_hardware(monkeypatch, mps=True)
    monkeypatch.setenv("WORKSHOP_DEVICE", variable)
    assert select_device(argument).kind == expected


def test_invalid_workshop_device_is_refused_by_name(monkeypatch):
    fake_hardware(monkeypatch)
    monkeypatch.setenv("WORKSHOP_DEVICE", "gpu")
    with pytest.raises(WorkshopError, match="no 'gpu' device.*WORKSHOP_DEVICE.*cpu"):
        select_device()
