"""Where a database is, in each form that clients take."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from hermetic import redact

# Every variable by which libpq picks a server or shapes a session.
LIBPQ_VARIABLES = tuple(
    f"PG{name}"
    for name in (
        *("HOST", "HOSTADDR", "PORT", "DATABASE", "USER", "PASSWORD", "PASSFILE", "SERVICE"),
        *("SERVICEFILE", "SYSCONFDIR", "OPTIONS", "REQUIREAUTH", "CHANNELBINDING", "REQUIREPEER"),
        *("SSLMODE", "REQUIRESSL", "SSLNEGOTIATION", "SSLCERT", "SSLKEY", "SSLCERTMODE"),
        *("SSLROOTCERT", "SSLCRL", "SSLCRLDIR", "GSSENCMODE", "TARGETSESSIONATTRS", "CLUSTER"),
        *("CLIENTENCODING", "DATESTYLE", "TZ", "DATA"),
    )
)
_TLS_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
_TLS_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_NOT_ONE_SERVER = "does not name one valid host and port (percent-encode the password)"
_TARGET_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
}


@dataclass(frozen=True)
class Address:
    host: str
    """A name, an IP address, or the folder of a unix socket."""
    port: int
    name: str
    user: str
    password: str = field(repr=False)
    tls: tuple[tuple[str, str], ...] = ()
    private: bool = False
    """Whether this run started the server, and so everything on it."""

    def __post_init__(self) -> None:
        redact.remember(self.password)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Raises ValueError, whose message never holds the URL."""
        try:
            parts = urlsplit(url.strip())
            # To libpq a plus is not a space.
            query = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
            port = int(query.get("port") or (5432 if parts.port is None else parts.port))
            host = query.get("host") or unquote(parts.hostname or "") or "localhost"
        except ValueError:
            raise ValueError(_NOT_ONE_SERVER) from None
        if parts.scheme.partition("+")[0] not in ("postgres", "postgresql"):
            raise ValueError("does not start with postgresql://")
        # After a bare / ? or # in a password, its start would be taken for the host and port.
        cut_short = "@" in parts.path + parts.fragment + "".join(query)
        if cut_short or "," in host or "%00" in url or not 0 < port < 65536:
            raise ValueError(_NOT_ONE_SERVER)
        if query.keys() & {"service", "hostaddr"}:
            raise ValueError("must name its server by `host`, not by `service` or `hostaddr`")
        if query.get("sslmode", "prefer") not in _TLS_MODES:
            raise ValueError(f"has an sslmode that is none of {', '.join(_TLS_MODES)}")
        return cls(
            host=os.path.normpath(host) if host.startswith("/") else host.lower(),
            port=port,
            name=query.get("dbname") or unquote(parts.path[1:]) or "postgres",
            user=query.get("user") or unquote(parts.username or ""),
            password=query.get("password") or unquote(parts.password or ""),
            tls=tuple((key, query[key]) for key in _TLS_OPTIONS if query.get(key)),
        )

    @property
    def url(self) -> str:
        login = ":".join(quote(part, safe="") for part in (self.user, self.password) if part)
        query = list(self.tls)
        if self.host.startswith("/"):
            place, query = "", [("host", self.host), ("port", str(self.port)), *query]
        else:
            place = f"[{self.host}]:{self.port}" if ":" in self.host else self.server
        suffix = f"?{urlencode(query, quote_via=quote, safe='/')}" if query else ""
        return f"postgresql://{login}@{place}/{quote(self.name, safe='')}{suffix}"

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}"

    def at(self, name: str) -> "Address":
        return replace(self, name=name)

    def libpq_environment(self) -> dict[str, str]:
        return {
            "PGHOST": self.host,
            "PGPORT": str(self.port),
            "PGDATABASE": self.name,
            "PGUSER": self.user,
            "PGPASSWORD": self.password,
            **{f"PG{key.upper()}": content for key, content in self.tls},
        }


def libpq_settings(given: Mapping[str, object]) -> dict[str, str]:
    """What libpq makes of these parameters: they outrank a service, which outranks PG*."""
    settings = {key: os.environ.get(name, "") for key, name in _TARGET_VARIABLES.items()}
    if service := given.get("service", os.environ.get("PGSERVICE")):
        defined = _service(str(service))
        # libpq may yet find it in a folder fixed when it was compiled, so assume nothing.
        unknown = dict.fromkeys(settings, "") | {"hostaddr": f'the service "{service}"'}
        settings |= unknown if defined is None else defined
    return settings | {key: str(content) for key, content in given.items()}


def _service(name: str) -> dict[str, str] | None:
    from pathlib import Path

    files = [os.environ.get("PGSERVICEFILE", "~/.pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        files.append(f"{folder}/pg_service.conf")
    for file in files:
        try:
            text = Path(file).expanduser().read_text(errors="replace")
        except (OSError, RuntimeError):
            continue
        defined: dict[str, str] | None = None
        for line in map(str.strip, text.splitlines()):
            if line.startswith("["):
                if defined is not None:
                    break
                defined = {} if line.startswith(f"[{name}]") else None
            elif defined is not None:
                if line.startswith("ldap"):
                    return None
                key, _, content = line.partition("=")
                defined.setdefault(key, content)
        if defined is not None:
            return defined
    return None
