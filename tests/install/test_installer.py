"""scripts/install.py, with the real pip and stand-in indexes on loopback."""

import io
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from importlib.metadata import distributions
from pathlib import Path

import install
import install_errors
import pip
import pytest
import snapshot

from tests.install.index_server import build_wheel, serve_index

# Runs the installer on Linux with no index configured, where pip's default index is
# the stand-in. The tests of has_nvidia_gpu and has_configured_index cover the rest.
LAUNCHER = """
import os, install
install.CPU_INDEX_URL = os.environ["CPU_INDEX_URL"]
if os.environ["USE_CPU_INDEX"]:
    install.should_use_cpu_index = lambda: True
install.main()
"""


class Checkout:
    """A project that needs only torch, with a .venv that sees only pip."""

    def __init__(self, root, cpu_index):
        self.root, self.cpu_index = root, cpu_index
        (root / "scripts").mkdir(parents=True)
        for module in install, install_errors:
            shutil.copy(module.__file__, root / "scripts")
        self.write_file(".python-version", sysconfig.get_python_version())
        self.write_file("requirements.txt", "torch>=2.11\n")
        self.write_file("pyproject.toml", '[project]\ndependencies = ["torch>=2.11"]\n')
        self.python = snapshot.create_overlay_environment(root / ".venv")
        self.site_packages = snapshot.get_site_packages(self.python)
        (self.site_packages / "base.pth").unlink()
        shutil.copytree(pip.__path__[0], self.site_packages / "pip")

    def write_file(self, name, text):
        (self.root / name).write_text(text, "utf-8")

    def run_installer(self, use_cpu_index=False):
        variables = {"CPU_INDEX_URL": self.cpu_index.url}
        variables["USE_CPU_INDEX"] = "1" if use_cpu_index else ""
        return subprocess.run(
            [self.python, "-c", LAUNCHER],
            cwd=self.root / "scripts",
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    def install_packages(self, **options):
        result = self.run_installer(**options)
        assert result.returncode == 0, result.stderr
        installed = distributions(path=[str(self.site_packages)])
        return {package.name: package.version for package in installed}

    def get_failure_message(self, **options):
        result = self.run_installer(**options)
        print(result.stderr)  # for the report of a failed test
        assert result.returncode == 1
        return result.stderr.splitlines()[-1].removeprefix("The install failed. ")

    def update_requirements(self):
        self.write_file("requirements.txt", "torch>=2.11  # a later revision\n")


@pytest.fixture
def checkout(index, tmp_path):
    with serve_index() as cpu_index:
        yield Checkout(tmp_path / "my workshop", cpu_index)


@pytest.fixture
def torch_builds(checkout, index):
    checkout.cpu_index.add_wheel("torch", "2.16.0+cpu", ["sympy"])
    checkout.cpu_index.add_wheel("sympy", "99")
    index.add_wheel("torch", "2.16.1", ["sympy", "cublas"])
    index.add_wheel("sympy", "1.14")
    index.add_wheel("cublas", "13")


DEFAULT_BUILD = {"torch": "2.16.1", "sympy": "1.14", "cublas": "13"}
CPU_BUILD = {"torch": "2.16.0+cpu", "sympy": "1.14"}


def test_cpu_index_supplies_torch_and_nothing_else(checkout, torch_builds):
    assert checkout.install_packages(use_cpu_index=True) == CPU_BUILD


@pytest.mark.parametrize("fault", ["unreachable", "no wheel"])
def test_cpu_index_failure_falls_back_to_default_wheel(checkout, torch_builds, fault):
    if fault == "unreachable":
        checkout.cpu_index.disconnect()
    else:
        checkout.cpu_index.files.clear()
    assert checkout.install_packages(use_cpu_index=True) == DEFAULT_BUILD


def test_configured_index_is_used_alone(checkout, torch_builds):
    assert checkout.install_packages() == DEFAULT_BUILD
    assert checkout.cpu_index.requests == []


def test_wheelhouse_is_used_alone(checkout, torch_builds, index):
    (checkout.root / "wheelhouse").mkdir()
    message = checkout.get_failure_message(use_cpu_index=True)
    assert message.startswith("The wheelhouse directory has no wheel of torch")
    name, content = build_wheel("torch", "2.15.0")
    (checkout.root / "wheelhouse" / name).write_bytes(content)
    assert checkout.install_packages(use_cpu_index=True) == {"torch": "2.15.0"}
    assert index.requests == checkout.cpu_index.requests == []


@pytest.mark.parametrize(
    "old_version, use_cpu_index, expected",
    [
        ("2.13.0", False, "2.16.1"),
        ("2.13.0+cpu", True, "2.16.0+cpu"),
        ("2.13.0+cu126", False, "2.13.0+cu126"),
    ],
)
def test_changed_requirements_upgrade_torch_except_a_custom_build(
    checkout, index, old_version, use_cpu_index, expected
):
    index.add_wheel("torch", old_version)
    assert checkout.install_packages() == {"torch": old_version}
    index.add_wheel("torch", "2.16.1")
    checkout.cpu_index.add_wheel("torch", "2.16.0+cpu")
    assert checkout.install_packages() == {"torch": old_version}
    checkout.update_requirements()
    assert checkout.install_packages(use_cpu_index=use_cpu_index) == {"torch": expected}


def test_unreachable_cpu_index_does_not_pin_an_old_default_wheel(checkout, index):
    index.add_wheel("torch", "2.13.0")
    checkout.install_packages()
    index.add_wheel("torch", "2.16.1")
    checkout.update_requirements()
    checkout.cpu_index.disconnect()
    assert checkout.install_packages(use_cpu_index=True) == {"torch": "2.16.1"}


def test_failed_install_runs_again(checkout, index):
    checkout.get_failure_message()
    index.add_wheel("torch", "2.16.0")
    assert checkout.install_packages() == {"torch": "2.16.0"}


@pytest.mark.parametrize(
    "options",
    [
        {"tag": "cp39-cp39-" + sysconfig.get_platform().replace("-", "_")},
        {"tag": "py3-none-linux_s390x"},
        {"requires_python": "<3.10"},
    ],
    ids=["python tag", "platform tag", "requires-python"],
)
def test_failure_names_a_missing_wheel(checkout, index, options):
    index.add_wheel("torch", "2.16.0", **options)
    message = checkout.get_failure_message()
    version, platform = sysconfig.get_python_version(), sysconfig.get_platform()
    assert f"no suitable wheel of torch for Python {version} on {platform}" in message
    assert "network" not in message


def test_failure_names_a_missing_wheel_of_a_dependency(checkout, index):
    for version in "2.15.0", "2.16.0":
        index.add_wheel("torch", version, ["triton"])
    checkout.write_file(".python-version", "3.99\n")
    message = checkout.get_failure_message()
    assert "wheel of triton" in message and "Install Python 3.99" in message


def test_failure_names_a_wheel_that_is_too_old(checkout, index):
    index.add_wheel("torch", "2.11.0")
    index.add_wheel("workshop", "1", ["torch>=2.14"])
    checkout.write_file("requirements.txt", "torch\nworkshop\n")
    assert "no suitable wheel of torch" in checkout.get_failure_message()


def test_failure_names_a_missing_wheel_when_a_source_build_fails(checkout, index):
    files = {
        "pyproject.toml": "[build-system]\nrequires = []\n"
        'build-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": "def build_wheel(*args, **options): exit('no compiler')\n",
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            checkout.write_file("member", text)
            archive.add(checkout.root / "member", f"torch-2.16.0/{name}")
    index.files["torch-2.16.0.tar.gz"] = buffer.getvalue()
    assert "no suitable wheel of torch" in checkout.get_failure_message()


@pytest.mark.parametrize(
    "setting, value",
    [
        ("page_status", 403),
        ("page_status", 503),
        ("download_status", 403),
        ("download_status", 503),
        ("truncates_downloads", True),
    ],
)
def test_failure_names_a_network_error(checkout, index, setting, value):
    index.add_wheel("torch", "2.16.0")
    setattr(index, setting, value)
    message = checkout.get_failure_message()
    assert message.startswith("The network") and "wheel" not in message


def test_failure_names_a_network_error_that_has_passed(checkout, index):
    index.add_wheel("torch", "2.16.0")
    index.failing_request_count = 1
    assert checkout.get_failure_message().startswith("The network failed")


def test_failure_names_an_unreachable_index(checkout, index):
    index.disconnect()
    expected = f"The network request for {index.url}/torch/ failed."
    assert checkout.get_failure_message().startswith(expected)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_failure_names_a_full_disk_and_skips_the_fallback(
    checkout, torch_builds, index, monkeypatch
):
    monkeypatch.setenv("PIP_REPORT", "/dev/full")  # each write fails with ENOSPC
    message = checkout.get_failure_message(use_cpu_index=True)
    assert message.startswith("No space is left") and "GB free" in message
    assert index.requests == []


def test_failure_of_another_kind_defers_to_pip(checkout, index):
    index.files["torch-2.16.0-py3-none-any.whl"] = b"not a zip"
    assert checkout.get_failure_message() == "pip gives the cause above."


@pytest.mark.parametrize(
    "configuration, expected",
    [
        ("[global]\ntimeout = 5\nno-index = false\n[download]\nindex-url = x", False),
        ("[global]\nindex-url = {url}", True),
        ("[global]\nextra-index-url = {url}", True),
        ("[install]\nfind-links =\n  wheels\n  {url}", True),
    ],
)
def test_has_configured_index_reads_pip_files(
    configuration, expected, index, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    Path("pip.conf").touch()  # replaces the user's file, but not the system's
    if subprocess.check_output([*install.PIP, "config", "list"]).count(b"index-url"):
        pytest.skip("the system's pip.conf configures an index")
    Path("pip.conf").write_text(configuration.format(url=index.url), "utf-8")
    assert install.has_configured_index() == expected


@pytest.mark.parametrize(
    "name", ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"]
)
def test_has_configured_index_reads_pip_variables(name, index, monkeypatch):
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv(name, "1" if name == "PIP_NO_INDEX" else index.url)
    assert install.has_configured_index()


@pytest.mark.parametrize(
    "platform, vendor, has_driver, expected",
    [
        ("linux", "0x8086", False, True),
        ("linux", "0x10de", False, False),
        ("linux", "0x1414", True, False),
        ("darwin", "0x8086", False, False),
        ("win32", "0x8086", False, False),
    ],
)
def test_cpu_index_is_only_for_linux_without_an_nvidia_gpu(
    platform, vendor, has_driver, expected, index, tmp_path, monkeypatch
):
    (tmp_path / "device").mkdir()
    (tmp_path / "device" / "vendor").write_text(f"{vendor}\n", "ascii")
    if has_driver:
        (tmp_path / "nvidiactl").touch()
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setattr(install, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(install, "NVIDIA_DRIVER_FILES", [tmp_path / "nvidiactl"])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert install.should_use_cpu_index() == expected


def test_long_windows_path_is_refused_before_any_download(index, monkeypatch):
    monkeypatch.setattr(install, "ROOT", Path("x" * 91))
    monkeypatch.setattr(install_errors, "has_path_length_limit", lambda: True)
    with pytest.raises(install_errors.InstallError, match="91 characters.*Move"):
        install.install_requirements(with_test_extra=False)
    install_errors.validate_path_length(Path("x" * 90))
    monkeypatch.setattr(install_errors, "has_path_length_limit", lambda: False)
    install_errors.validate_path_length(Path("x" * 91))


def test_windows_path_limit_leaves_room_for_every_installed_file():
    site_packages = Path(sysconfig.get_path("purelib"))
    prefix = r"\.venv\Lib\site-packages" + "\\"
    longest = max(
        len(prefix) + len(str(Path(directory, name).relative_to(site_packages)))
        for directory, _, names in os.walk(site_packages)
        if not directory.endswith("__pycache__")  # pip ignores a failure to compile
        for name in names
    )
    assert install_errors.MAX_WINDOWS_ROOT_LENGTH + longest <= 259
