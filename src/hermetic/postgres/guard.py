"""Refuse connections to any database that this run did not create.

Python drivers ask `check` before they connect. Other clients (psql, a Go or Node migration tool)
get a PGOPTIONS that names a text search configuration which only our databases have, so any other
server turns them away at the door.
"""

import json
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap
from typing import TYPE_CHECKING, cast

from hermetic import ledger
from hermetic.callsite import calling_line
from hermetic.children import DATABASES, TOKEN
from hermetic.errors import HermeticError
from hermetic.network import seal
from hermetic.postgres.address import Address

if TYPE_CHECKING:
    from hermetic.postgres.connection import Connection

FIX = (
    "connect to DATABASE_URL: remove sqlalchemy.url from alembic.ini, load .env files without "
    'overriding, or set the app\'s own variable under [tool.hermetic.env] as NAME = "{db.url}"'
)

_LOOPBACK = ("localhost", "127.0.0.1", "::1")

refusals: list[HermeticError] = []
"""The refusals that the seal does not count, so that the app cannot hide those either."""

# Taken once, so that a test which clears os.environ does not open the guard.
_allowed: str | None = os.environ.get(DATABASES)


def encode(named: Mapping[str, Address], *, furnished: bool) -> str:
    return json.dumps([[name, ours.url, ours.private, furnished] for name, ours in named.items()])


def addresses() -> dict[str, Address]:
    """This run's databases, by their names in the configuration."""
    return {name: ours for name, (ours, _) in _decode(_allowed or "[]").items()}


def has_clock(name: str) -> bool:
    """Whether a database that the guard has admitted holds the functions of the SQL clock."""
    return any(
        furnished and (ours.private or ours.name == name)
        for ours, furnished in _decode(_allowed or "[]").values()
    )


def allow_only(encoded: str | None) -> str | None:
    """Guard this process (None lifts the guard), and return what was in force before."""
    global _allowed
    previous, _allowed = _allowed, encoded
    return previous


def install_token(connection: "Connection") -> None:
    """Let clients with our PGOPTIONS in, searching text just as they would without it."""
    usual = connection.value("select current_setting('default_text_search_config')")
    connection.rows(
        f"drop text search configuration if exists {TOKEN};"
        f"create text search configuration {TOKEN} (copy = {usual})"
    )


def check(
    servers: Sequence[tuple[str, str]], name: str, user: str, driver_error: type[Exception]
) -> None:
    """Raise unless each (host, port) holds `name` as a database of this run.

    The error is also a `driver_error`, so that pools and ORMs treat it as a failed connection.
    """
    __tracebackhide__ = True
    if _allowed is None:
        _check_seal(servers, driver_error)
        return
    for host, port in servers:
        if not any(_admits(ours, host, port, name, user) for ours in addresses().values()):
            place = f"{host or 'the default socket'}:{port}"
            cause = f'refused a connection to "{name}" at {place}, which this run did not create'
            error = _with_base(cast(Hashable, driver_error))(
                "X_DB_FOREIGN", cause, FIX, at=calling_line()
            )
            driver_error.__init__(error, str(error))  # Handlers read psycopg's `diag` and so on.
            outside = _over_tcp(host, port)
            (ledger.record if outside and seal.fails_the_test(*outside) else refusals.append)(error)
            raise error


def _check_seal(servers: Sequence[tuple[str, str]], driver_error: type[Exception]) -> None:
    """libpq resolves and connects by itself, where only the seal's kernel layer would see it."""
    __tracebackhide__ = True
    try:
        for place in filter(None, starmap(_over_tcp, servers)):
            seal.check_native(*place)
    except OSError as error:
        raise driver_error(f"connection failed: {error.strerror}") from None


def _over_tcp(host: str, port: str) -> tuple[str, int] | None:
    is_tcp = host and host[0] not in "/@" and port.isdecimal()
    return (host.lower(), int(port)) if is_tcp else None


@cache
def _decode(encoded: str) -> dict[str, tuple[Address, bool]]:
    return {
        name: (replace(Address.parse(url), private=private), furnished)
        for name, url, private, furnished in json.loads(encoded)
    }


@cache
def _with_base(driver_error: type) -> type[HermeticError]:
    return type("HermeticError", (HermeticError, driver_error), {"__module__": "hermetic"})


def _admits(ours: Address, host: str, port: str, name: str, user: str) -> bool:
    host = os.path.normpath(host) if host.startswith("/") else host.lower()
    same_host = host == ours.host or (host in _LOOPBACK and ours.host in _LOOPBACK)
    if not same_host or port != str(ours.port):
        return False
    if ours.private:
        # Nothing here is foreign, but a hard-coded URL with no port arrives by way of PGPORT.
        return name == ours.name or user == ours.user or _made_by_the_suite(ours, name)
    # The name is random, so whatever is named after it was made by this run.
    return ours.name in name or _made_by_the_suite(ours, name)


def _made_by_the_suite(ours: Address, name: str) -> bool:
    try:
        from hermetic.postgres.cluster import MARK
        from hermetic.postgres.connection import Connection, ConnectionLost, Rejected
    except ImportError:  # A child on another interpreter has no pg8000 to ask with.
        return ours.private

    # On another's server that is a database owned by a role of ours, and not another run's clone.
    found = (
        "select from pg_catalog.pg_database d join pg_catalog.pg_roles r on r.oid = d.datdba"
        " where datname = $1 and ($2 or r.rolname = current_user and datconnlimit <> $3"
        "   and $3 = (select rolconnlimit from pg_catalog.pg_roles where rolname = session_user)"
        "   and r.rolconnlimit = $3)"
    )
    try:
        with Connection(ours, {}) as connection:
            return bool(connection.rows(found, name, ours.private, MARK))
    except (ConnectionLost, Rejected):
        return False
