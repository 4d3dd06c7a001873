"""What may leave a sandbox, as its own process, its children and the supervisor all decide it.

The sandbox writes its policy to a file whenever that changes, so no one has to ask it anything: it
may be the very process that is waiting for the answer. The supervisor imports little, and this.
"""

import _socket
import json
import os
import re
from fnmatch import fnmatchcase

from hermetic import system

# What every mocked name resolves to. It is a public address, so that SSRF screens let it by.
PLACEHOLDER = "11.11.11.11"
LOOPBACK = "127.0.0.1"
DNS_PORT = 53
TLS_HELLO = b"\x16"

# A host, which may hold *, and a port, or None for any.
Place = tuple[str, int | None]

_real_getaddrinfo = _socket.getaddrinfo
_MAPPED = bytes(10) + b"\xff\xff"


def numeric(host: str) -> str | None:
    """An address in its usual spelling, or None for a name."""
    try:
        if ":" not in host:
            return _socket.inet_ntoa(_socket.inet_aton(host))
        packed = _socket.inet_pton(_socket.AF_INET6, host.partition("%")[0])
    except (OSError, ValueError):
        return None
    if packed.startswith(_MAPPED):
        return _socket.inet_ntoa(packed[12:])
    return _socket.inet_ntop(_socket.AF_INET6, packed)


def is_loopback(host: str) -> bool:
    if host in ("localhost", "::1", "::", "0.0.0.0"):
        return True
    return host.startswith("127.") and numeric(host) is not None


def names(pattern: str, host: str) -> bool:
    """All spellings of loopback are one host."""
    return fnmatchcase(host, pattern) or (is_loopback(pattern) and is_loopback(host))


def listed(places: "list[Place]", host: str, port: int | None) -> bool:
    return any((not port or only in (None, port)) and names(name, host) for name, only in places)


class Policy:
    open = offline = recording = kernel = False
    authority: str | None = None
    """The certificate that mocked hosts' are signed by."""
    mail: tuple[int, int] | None = None
    """The local ports of the mail server: plain, and with TLS from the start."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.databases: list[Place] = []
        self.allowed: list[Place] = []
        self.tolerated: list[Place] = []
        self.mocked: list[Place] = []
        self.mocked_patterns: list[tuple[str, int]] = []
        self.listeners: dict[str, int] = {}
        """For each mocked port, the local one that answers in its place."""
        self.foreign: dict[str, list[int]] = {"tcp": [], "udp": []}
        """The loopback ports that were in use before the run began."""

    def publish(self) -> None:
        draft = f"{self.folder}/policy.draft"
        system.write(draft, json.dumps(vars(self)).encode(), os.O_CREAT | os.O_TRUNC)
        system.real.rename(draft, f"{self.folder}/policy")

    def reload(self) -> bool:
        """False if there is none, and this one then stays as it was."""
        content = system.read(f"{self.folder}/policy")
        if content and content != getattr(self, "_loaded", None):
            vars(self).update(json.loads(content), _loaded=content)
        return bool(content)

    def learn(self, name: str, addresses: "set[str]") -> None:
        """Note what a real lookup returned, for whoever then sees a connection to it."""
        lines = {f"{address} {name}\n".encode() for address in addresses}
        known = system.read(f"{self.folder}/resolved").splitlines(keepends=True)
        if new := lines.difference(known):
            system.append(f"{self.folder}/resolved", b"".join(new), os.O_CREAT)

    def names_of(self, address: str) -> list[str]:
        pairs = (
            line.split(" ", 1)
            for line in system.read(f"{self.folder}/resolved").decode().splitlines()
        )
        return [name for known, name in pairs if known == address]

    def may_look_up(self, name: str) -> bool:
        if listed(self.databases, name, None):
            return True
        return not self.offline and (self.open or listed(self.allowed, name, None))

    @property
    def needs_a_resolver(self) -> bool:
        places = self.databases + ([] if self.offline else self.allowed)
        return any(numeric(name) is None and name != "localhost" for name, _ in places)

    def is_database(self, address: str, port: int) -> bool:
        return self._covers(self.databases, address, port)

    def allows(self, address: str, port: int) -> bool:
        return address != PLACEHOLDER and (self.open or self._covers(self.allowed, address, port))

    def passes(self, address: str, port: int, protocol: str) -> bool:
        if self.is_database(address, port):
            return True
        if self.offline:
            return False
        ours = is_loopback(address) and port != DNS_PORT and port not in self.foreign[protocol]
        return ours or self.allows(address, port)

    def _covers(self, places: "list[Place]", address: str, port: int) -> bool:
        if listed(places, address, port):
            return True
        named = [
            (name, only)
            for name, only in places
            if only in (None, port) and numeric(name) is None and name != "localhost"
        ]
        if not named:
            return False
        if any(listed(named, name, port) for name in self.names_of(address)):
            return True
        # A native client resolves names where we do not see it.
        return any(address in self._look_up(name) for name, _ in named if "*" not in name)

    def _look_up(self, name: str) -> "set[str]":
        try:
            found = addresses(_real_getaddrinfo(name, None, 0, _socket.SOCK_STREAM))
        except (OSError, ValueError):
            return set()
        self.learn(name, found)
        return found

    def mocks(self, host: str, port: int | None, url: str | None) -> bool:
        """Whether a mock could answer there. `url` is the request's, where that is known."""
        if listed(self.mocked, host, port):
            return True
        for source, flags in self.mocked_patterns:
            urls = [url] if url else [f"{scheme}://{host}/" for scheme in ("http", "https")]
            if any(re.search(source, each, flags) for each in urls):
                return True
            if not is_loopback(host) and host in source.replace("\\", ""):
                return True
        return False


def addresses(
    answers: "list[tuple[int, int, int, str, tuple[object, ...]]] | object",
) -> "set[str]":
    """Those in a result of getaddrinfo."""
    assert isinstance(answers, list)
    return {numeric(str(answer[4][0])) or "" for answer in answers}
