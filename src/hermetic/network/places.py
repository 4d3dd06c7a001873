"""Read the hosts and ports that users list, and find the loopback ports that others hold."""

import re
import sys
from pathlib import Path

from hermetic.errors import HermeticError
from hermetic.network.policy import Place, numeric

DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}

_PLACE = re.compile(
    r"(?:(?P<scheme>https?|wss?)://)?(?P<host>\[[0-9a-f:.]+\]|[\w*.-]+)(?::(?P<port>[0-9]{1,5}))?/?"
)
_LISTENING = {"tcp": "0A", "udp": "07"}
_WILDCARD_OR_LOOPBACK = re.compile(r"0+|(0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000")


def host_name(given: str) -> str:
    host = given.strip("[]").lower().rstrip(".")
    if not host.isascii():
        try:
            return host.encode("idna").decode()
        except UnicodeError:
            return host
    return numeric(host) or host


def parse(given: object) -> Place:
    """From "host", "host:port" or "https://host"."""
    __tracebackhide__ = True
    text = given.strip().lower() if isinstance(given, str) else ""
    found = _PLACE.fullmatch(f"[{text}]" if text.count(":") > 1 and numeric(text) else text)
    if found is None or not 0 < int(found["port"] or 1) < 65536:
        fix = 'write "api.vendor.test", "localhost:9000" or "*.vendor.test", with no path'
        raise HermeticError("X_INVARIANT", f"{str(given)[:200]!r} is not a host", fix)
    port = int(found["port"]) if found["port"] else DEFAULT_PORTS.get(found["scheme"])
    return host_name(found["host"]), port


def show(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def in_use(protocol: str) -> list[int]:
    """The ports on which something can be reached over loopback."""
    if sys.platform != "linux":
        import subprocess

        listing = subprocess.run(["/usr/sbin/netstat", "-anp", protocol], capture_output=True)
        return sorted({*map(int, re.findall(rb"\.(\d+)\s+\*\.\*", listing.stdout))})
    ports = set()
    for table in Path("/proc/net").glob(f"{protocol}*"):
        if table.name in (protocol, f"{protocol}6"):
            for row in table.read_text().splitlines()[1:]:
                _, local, _, state, *_ = row.split()
                address, port = local.split(":")
                if state == _LISTENING[protocol] and _WILDCARD_OR_LOOPBACK.fullmatch(address):
                    ports.add(int(port, 16))
    return sorted(ports)
