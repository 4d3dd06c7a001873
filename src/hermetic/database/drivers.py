"""The one place where each Python driver is patched: on its way to connecting.

Child processes import this at start-up, so it imports nothing more until a driver is loaded.
"""

import os

from hermetic import children
from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_installed = False


def install() -> None:
    global _installed
    if not _installed:
        _installed = True
        for name in _PATCHES:
            when_imported(name, _patch)


def _patch(driver: "Any") -> None:
    """A driver that cannot be guarded does not load, since it could reach any database."""
    __tracebackhide__ = True
    import socket  # noqa: F401 (in a child process, this brings up the seal)

    # Loading the guard fixes what it allows, before the app can clear its environment.
    from hermetic.database import statements

    try:
        _PATCHES[driver.__name__](driver)
        getattr(statements, driver.__name__)(driver)
    except AttributeError as error:
        raise _unsupported(driver, error) from None


def _unsupported(driver: "Any", error: Exception) -> Exception:
    from hermetic.errors import HermeticError

    version = getattr(driver, "__version__", "of an unknown version")
    return HermeticError(
        "X_INVARIANT",
        f"{driver.__name__} {version} cannot be kept from other databases, as it does not connect "
        f"the way that hermetic knows: {error}",
        f"pip install --upgrade pytest-hermetic {driver.__name__}  # or pin an earlier driver",
    )


def _check_libpq(given: "dict[str, Any]", error: type[Exception]) -> dict[str, str]:
    """Check where libpq would connect, and return the parameters to add."""
    __tracebackhide__ = True
    from itertools import zip_longest

    from hermetic.postgres import guard
    from hermetic.postgres.address import libpq_settings

    settings = libpq_settings(given)
    pairs = zip_longest(settings["hostaddr"].split(","), settings["host"].split(","))
    hosts = [number or name or "" for number, name in pairs]
    ports = [port or "5432" for port in settings["port"].split(",")]
    servers = [(host, ports[min(n, len(ports) - 1)]) for n, host in enumerate(hosts)]
    guard.check(servers, settings["dbname"] or settings["user"], settings["user"], error)
    # Having been checked here, the connection does without the guard's PGOPTIONS.
    options = os.environ.get("PGOPTIONS", "")
    if "options" in settings or children.PGOPTIONS not in options:
        return {}
    return {"options": options.replace(children.PGOPTIONS, "").strip()}


def _psycopg(psycopg: "Any") -> None:
    from functools import wraps

    connect = psycopg.Connection.connect.__func__
    connect_async = psycopg.AsyncConnection.connect.__func__

    def checked(conninfo: str, keywords: "dict[str, Any]") -> "dict[str, Any]":
        __tracebackhide__ = True
        spelt = {key: to for key, to in keywords.items() if to is not None}
        given = psycopg.conninfo.conninfo_to_dict(conninfo) | spelt
        return keywords | _check_libpq(given, psycopg.OperationalError)

    @wraps(connect)
    def guarded(cls: type, conninfo: str = "", **keywords: "Any") -> "Any":
        __tracebackhide__ = True
        return connect(cls, conninfo, **checked(conninfo, keywords))

    @wraps(connect_async)
    async def guarded_async(cls: type, conninfo: str = "", **keywords: "Any") -> "Any":
        __tracebackhide__ = True
        return await connect_async(cls, conninfo, **checked(conninfo, keywords))

    bind: Any = classmethod
    psycopg.Connection.connect = bind(guarded)
    psycopg.AsyncConnection.connect = bind(guarded_async)
    psycopg.connect = psycopg.Connection.connect


def _psycopg2(psycopg2: "Any") -> None:
    import re
    from weakref import WeakSet

    from hermetic.hooks import set_on_native

    connect, extensions = psycopg2._connect, psycopg2.extensions

    changed: WeakSet[Any] = WeakSet()

    def guarded(dsn: str, *args: "Any", **keywords: "Any") -> "Any":
        __tracebackhide__ = True
        added = _check_libpq(extensions.parse_dsn(dsn), psycopg2.OperationalError)
        connection = connect(extensions.make_dsn(dsn, **added), *args, **keywords)
        if added:
            changed.add(connection)
        return connection

    def as_given(connection: "Any") -> "Any":
        dsn = read.__get__(connection)
        return re.sub(r" ?\boptions=('(\\.|[^'])*'|\S*)", "", dsn) if connection in changed else dsn

    psycopg2._connect = guarded
    read = extensions.connection.dsn
    set_on_native(extensions.connection, "dsn", property(as_given))


def _asyncpg(asyncpg: "Any") -> None:
    from hermetic.postgres import guard

    parse = asyncpg.connect_utils._parse_connect_arguments

    def guarded(*args: "Any", **keywords: "Any") -> "Any":
        __tracebackhide__ = True
        parsed = parse(*args, **keywords)
        try:
            places, params, *_ = parsed
            servers, name, user = list(map(_server, places)), params.database, params.user
        except (AttributeError, TypeError, ValueError) as error:
            raise _unsupported(asyncpg, error) from None
        guard.check(servers, name, user, asyncpg.PostgresConnectionError)
        return parsed

    asyncpg.connect_utils._parse_connect_arguments = guarded


def _pg8000(pg8000: "Any") -> None:
    from functools import wraps
    from inspect import signature

    from hermetic.postgres import guard

    connect = pg8000.core.CoreConnection.__init__

    @wraps(connect)
    def guarded(self: "Any", *args: "Any", **keywords: "Any") -> None:
        __tracebackhide__ = True
        if not getattr(self, "hermetic_own", False):
            call = signature(connect).bind(self, *args, **keywords)
            call.apply_defaults()
            given = call.arguments
            try:
                peer = given["unix_sock"] or (given.get("sock") and given["sock"].getpeername())
                server = _server(peer or (given["host"] or "", given["port"]))
                user, name = (os.fsdecode(given[key] or "") for key in ("user", "database"))
            except KeyError as error:
                raise _unsupported(pg8000, error) from None
            guard.check([server], name or user, user, pg8000.InterfaceError)
            self.hermetic_database = name or user
        connect(self, *args, **keywords)

    pg8000.core.CoreConnection.__init__ = guarded


def _server(peer: "Any") -> tuple[str, str]:
    """The host and port of a socket address."""
    if isinstance(peer, tuple):
        return peer[0], str(peer[1])
    folder, _, port = os.fsdecode(peer).rpartition("/.s.PGSQL.")
    return folder, port


_PATCHES = {"psycopg": _psycopg, "psycopg2": _psycopg2, "asyncpg": _asyncpg, "pg8000": _pg8000}
