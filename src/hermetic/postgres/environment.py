"""The environment that the app, its migrations and its child processes run in."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from hermetic import children
from hermetic.config import PLACEHOLDER, Config
from hermetic.postgres import guard
from hermetic.postgres.address import LIBPQ_VARIABLES, Address

EXTERNAL = "TEST_DATABASE_URL"
REDIS_PORT = "HERMETIC_REDIS_PORT"
_ORIGINAL_EXTERNAL = "HERMETIC_EXTERNAL"

# Stands for a database that does not exist yet, while another is migrated. The guard refuses it.
NOWHERE = Address("127.0.0.1", 1, "not_migrated_here", "hermetic", "none")


def in_worker() -> bool:
    return "PYTEST_XDIST_WORKER" in os.environ


def external_url() -> str | None:
    """TEST_DATABASE_URL, unless an enclosing run has since pointed it at its own database."""
    given = os.environ.get(EXTERNAL, "").strip()
    if note := os.environ.get(_ORIGINAL_EXTERNAL):
        original, replacement, by_worker = json.loads(note)
        # Workers follow their controller, whose conftest may have loaded the variable from .env.
        if given == replacement or (in_worker() and not by_worker):
            given = original
    return given or None


def overrides(
    config: Config, addresses: Mapping[str, Address], default: Address | None, *, token: bool
) -> dict[str, str | None]:
    """The variables to set, and with None those to remove.

    `token` says that the databases have what the guard's PGOPTIONS asks for.
    """

    def fill(found: re.Match[str]) -> str:
        if found[3]:
            return found[3]
        if found[1] == "redis":
            return redis[found[2]]
        part = str(getattr(addresses.get(found[1], NOWHERE), found[2]))
        before = found.string[: found.start()]
        if "://" not in before or found[2] == "url" or re.search(r"://.*\s", before):
            return part
        if found[2] == "host" and ":" in part and before.endswith(("@", "/")):
            return f"[{part}]"
        return quote(part, safe="")

    port = os.environ.get(REDIS_PORT, "1")
    redis = {"host": "127.0.0.1", "port": port, "url": f"redis://127.0.0.1:{port}"}
    changes: dict[str, str | None] = {}
    external = external_url()
    if addresses:
        changes = dict.fromkeys(("DATABASE_URL", *LIBPQ_VARIABLES))
    if default:
        changes |= {"DATABASE_URL": default.url, **default.libpq_environment()}
        if external:
            changes[EXTERNAL] = default.url
    if config.redis:
        changes["REDIS_URL"] = changes[children.REDIS] = redis["url"]
    changes |= {name: PLACEHOLDER.sub(fill, content) for name, content in config.env.items()}
    if addresses:
        changes[_ORIGINAL_EXTERNAL] = json.dumps([external, changes.get(EXTERNAL), in_worker()])
        changes[children.DATABASES] = guard.encode(addresses, furnished=token)
        if token:
            changes["PGOPTIONS"] = f"{changes['PGOPTIONS'] or ''} {children.PGOPTIONS}".strip()
    inherited = changes.get("PYTHONPATH") or os.environ.get("PYTHONPATH", "")
    changes["PYTHONPATH"] = children.with_bootstrap(inherited)
    return changes


def applied(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: to for name, to in {**os.environ, **changes}.items() if to is not None}


def for_client(address: Address, options: str = "") -> dict[str, str]:
    """For a psql or pg_dump of our own."""
    changes = dict.fromkeys(LIBPQ_VARIABLES) | address.libpq_environment()
    return children.Outside(applied(changes | {"PGOPTIONS": options, "PGCLIENTENCODING": "UTF8"}))
