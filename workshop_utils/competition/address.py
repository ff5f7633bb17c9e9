"""The host's address, and the links and QR codes that lead to it."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

import psutil
import segno

from workshop_utils.competition.codes import encode_record
from workshop_utils.competition.record import Record
from workshop_utils.errors import WorkshopError

# Containers, virtual machines and VPNs: no phone in the room is on these.
VIRTUAL_INTERFACE = re.compile(
    "docker|br-|bridge|veth|virbr|vmnet|vmware|vbox|virtualbox|u?tun|tap|wg|zt|ppp"
    "|tailscale",
    re.IGNORECASE,
)


def list_local_addresses() -> list[str]:
    """Return this machine's IPv4 addresses: Wi-Fi, then wired, then virtual."""
    stats, ranked = psutil.net_if_stats(), []
    for name, addresses in psutil.net_if_addrs().items():
        for address in addresses:
            if address.family == socket.AF_INET and name in stats and stats[name].isup:
                ip = ipaddress.ip_address(address.address)
                if not (ip.is_loopback or ip.is_link_local):
                    virtual = bool(VIRTUAL_INTERFACE.match(name))
                    ranked.append((virtual, not name.lower().startswith("w"), str(ip)))
    return [ip for *_, ip in sorted(ranked)]


def normalize_address(address: str) -> str:
    """Turn an address as people type it into a URL that ends with a slash."""
    address = address.strip()
    url = address if "://" in address else f"http://{address}"
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or len(url) > 200 or re.search(r"""[\s<>"'?#@\\]""", url):
        raise WorkshopError(
            f"{address!r} is not a web address. One looks like http://192.168.1.20:8000"
        )
    return url.rstrip("/") + "/"


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127[.\d]+", urlsplit(url).hostname or ""))


def make_entry_link(address: str, record: Record) -> str:
    """Return a link that fills in the form. The browser does not send the fragment."""
    return f"{normalize_address(address)}#{encode_record(record)}"


def make_qr_code(link: str) -> segno.QRCode | None:
    """Return None if `link` is longer than a QR code can hold."""
    try:
        return segno.make_qr(link, error="l")
    except segno.DataOverflowError:
        return None
