"""The one place where each Python driver is patched: on its way to connecting.

Child processes import this at start-up, so it imports nothing more until a driver is loaded.
"""

import os

from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_installed = False


def install() -> None:
    global _installed
    if not _installed:
        _installed = True
        when_imported("psycopg", _psycopg)
        when_imported("psycopg2", _psycopg2)
        when_imported("asyncpg", _asyncpg)
        when_imported("pg8000", _pg8000)


def _check_libpq(given: "dict[str, Any]", error: type[Exception]) -> dict[str, str]:
    """Check where libpq would connect, and return the parameters to add."""
    from hermetic.postgres import guard

    def setting(key: str, variable: str) -> str:
        # A service file outranks the environment, so only what is spelt out counts beside one.
        default = "" if service else os.environ.get(variable, "")
        return str(given.get(key, default) or "")

    service = given.get("service") or os.environ.get("PGSERVICE")
    hosts = (setting("hostaddr", "PGHOSTADDR") or setting("host", "PGHOST")).split(",")
    ports = [port or "5432" for port in setting("port", "PGPORT").split(",")]
    user = setting("user", "PGUSER")
    servers = [(host, ports[min(n, len(ports) - 1)]) for n, host in enumerate(hosts)]
    guard.check(servers, setting("dbname", "PGDATABASE") or user, user, error)
    # Having been checked here, the connection does without the guard's PGOPTIONS.
    options = os.environ.get("PGOPTIONS", "")
    if "options" in given or guard.PGOPTIONS not in options:
        return {}
    return {"options": options.replace(guard.PGOPTIONS, "").strip()}


def _psycopg(psycopg: "Any") -> None:
    from functools import wraps

    connect = psycopg.Connection.connect.__func__
    connect_async = psycopg.AsyncConnection.connect.__func__

    def checked(conninfo: str, keywords: "dict[str, Any]") -> "dict[str, Any]":
        spelt = {key: to for key, to in keywords.items() if to is not None}
        given = psycopg.conninfo.conninfo_to_dict(conninfo) | spelt
        return keywords | _check_libpq(given, psycopg.OperationalError)

    @wraps(connect)
    def guarded(cls: type, conninfo: str = "", **keywords: "Any") -> "Any":
        return connect(cls, conninfo, **checked(conninfo, keywords))

    @wraps(connect_async)
    async def guarded_async(cls: type, conninfo: str = "", **keywords: "Any") -> "Any":
        return await connect_async(cls, conninfo, **checked(conninfo, keywords))

    bind: Any = classmethod
    psycopg.Connection.connect = bind(guarded)
    psycopg.AsyncConnection.connect = bind(guarded_async)
    psycopg.connect = psycopg.Connection.connect


def _psycopg2(psycopg2: "Any") -> None:
    connect, extensions = psycopg2._connect, psycopg2.extensions

    def guarded(dsn: str, *args: "Any", **keywords: "Any") -> "Any":
        added = _check_libpq(extensions.parse_dsn(dsn), psycopg2.OperationalError)
        return connect(extensions.make_dsn(dsn, **added), *args, **keywords)

    psycopg2._connect = guarded


def _asyncpg(asyncpg: "Any") -> None:
    from hermetic.postgres import guard

    parse = asyncpg.connect_utils._parse_connect_arguments

    def guarded(**keywords: "Any") -> "Any":
        places, params, _ = parsed = parse(**keywords)
        servers = [_socket(p) if isinstance(p, str) else (p[0], str(p[1])) for p in places]
        guard.check(servers, params.database, params.user, asyncpg.PostgresConnectionError)
        return parsed

    asyncpg.connect_utils._parse_connect_arguments = guarded


def _pg8000(pg8000: "Any") -> None:
    from functools import wraps
    from inspect import signature

    from hermetic.postgres import guard

    connect = pg8000.core.CoreConnection.__init__

    @wraps(connect)
    def guarded(self: "Any", *args: "Any", **keywords: "Any") -> None:
        if not getattr(self, "hermetic_own", False):
            call = signature(connect).bind(self, *args, **keywords)
            call.apply_defaults()
            given = call.arguments
            peer = given["unix_sock"] or (given["sock"] and given["sock"].getpeername())
            peer = peer or (given["host"] or "", given["port"])
            server = _socket(peer) if isinstance(peer, str) else (peer[0], str(peer[1]))
            user, name = (os.fsdecode(given[key] or "") for key in ("user", "database"))
            guard.check([server], name or user, user, pg8000.exceptions.InterfaceError)
        connect(self, *args, **keywords)

    pg8000.core.CoreConnection.__init__ = guarded


def _socket(path: str) -> tuple[str, str]:
    folder, _, port = path.rpartition("/.s.PGSQL.")
    return folder, port
