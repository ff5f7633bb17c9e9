import socket
from types import SimpleNamespace

import psutil
import pytest

from workshop_utils.competition.address import list_local_addresses, normalize_address
from workshop_utils.errors import WorkshopError


def test_normalize_address_takes_addresses_as_typed():
    assert normalize_address(" 127.0.0.1:8000 ") == "http://127.0.0.1:8000/"
    assert normalize_address("https://example.org/a/") == "https://example.org/a/"
    for invalid in (
        "",
        "javascript:alert(1)",
        "ftp://a",
        'a"b',
        "a b",
        "a:99999",
        "a/#b",
    ):
        with pytest.raises(WorkshopError):
            normalize_address(invalid)


def test_local_addresses_rank_wifi_before_wired_and_virtual(monkeypatch):
    ips = {"lo": "127.0.0.1", "docker0": "192.0.2.1", "eth0": "192.0.2.2"}
    ips |= {"wlan0": "192.0.2.3", "down": "192.0.2.4"}
    addresses = {
        name: [SimpleNamespace(family=socket.AF_INET, address=ip)]
        for name, ip in ips.items()
    }
    stats = {name: SimpleNamespace(isup=name != "down") for name in ips}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: stats)
    assert list_local_addresses() == ["192.0.2.3", "192.0.2.2", "192.0.2.1"]
