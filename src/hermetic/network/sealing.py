"""Seal this process, by both layers, from now until it exits."""

import json
import os
import signal
import threading
from collections.abc import Iterable
from urllib.parse import urlsplit

from hermetic import ledger
from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.network import clients, places, portable
from hermetic.network.gate import Gate
from hermetic.network.kernel.launch import Supervisor
from hermetic.network.policy import Place, Policy, listed

_FOREIGN = "HERMETIC_FOREIGN_PORTS"
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")


def is_lifted() -> bool:
    return os.environ.get("HERMETIC_ALLOW_NET", "").strip().lower() in ("1", "true", "yes")


def first_policy(config: Config, folder: str) -> Policy:
    """Made before our own servers start, which would else count as someone else's."""
    policy = Policy(folder)
    policy.open = is_lifted()
    for key, entries in (("allow", policy.allowed), ("refuse", policy.tolerated)):
        try:
            entries += map(places.parse, getattr(config, key))
        except HermeticError as error:
            cause, at = f"tool.hermetic.{key}: {error.cause}", str(config.root / "pyproject.toml")
            raise HermeticError("X_CONFIG_INVALID", cause, error.fix, at=at) from None
    return policy


def note_foreign_ports(policy: Policy) -> dict[str, str | None]:
    """Returns the variables by which workers agree with us, whatever our conftest starts."""
    inherited = "PYTEST_XDIST_WORKER" in os.environ and os.environ.get(_FOREIGN)
    if inherited:
        policy.foreign = json.loads(inherited)
        return {_FOREIGN: None}
    policy.foreign = {protocol: places.in_use(protocol) for protocol in ("tcp", "udp")}
    return {_FOREIGN: json.dumps(policy.foreign)}


def without_proxies(policy: Policy) -> dict[str, str | None]:
    """A client would ask the proxy for a mocked host, and no mock would see it."""

    def is_allowed(proxy: str) -> bool:
        try:
            parts = urlsplit(proxy if "://" in proxy else f"//{proxy}")
            return listed(policy.allowed, places.host_name(parts.hostname or ""), parts.port)
        except ValueError:
            return False

    names = [name for name in os.environ if name.lower() in _PROXIES]
    return {name: None for name in names if not policy.open and not is_allowed(os.environ[name])}


def seal(gate: Gate, databases: Iterable[Place], supervisor: Supervisor) -> None:
    policy = gate.policy
    policy.databases = list(databases)
    policy.publish()
    supervisor.seal(policy.folder)
    if supervisor.off is None:
        policy.kernel = True
        policy.publish()
        gate.flush = supervisor.answers
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGURG, gate.note_line)
    ledger.forward_to(None)
    ledger.collectors[:] = [gate.collect]
    clients.shortcut = gate.shortcut
    portable.install(gate)
