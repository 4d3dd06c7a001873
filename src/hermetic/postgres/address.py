"""Where a database is, in each form that clients take."""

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
    def parse(cls, url: str, *, default_user: str = "") -> "Address":
        """Raises ValueError, whose message never holds the URL."""
        try:
            parts = urlsplit(url.strip())
            query = dict(parse_qsl(parts.query))
            port = int(query.get("port") or parts.port or 5432)
        except ValueError:
            raise ValueError("has a bad host or port (percent-encode the password)") from None
        if parts.scheme.partition("+")[0] not in ("postgres", "postgresql"):
            raise ValueError("does not start with postgresql://")
        user = query.get("user") or unquote(parts.username or "") or default_user
        return cls(
            host=query.get("host") or unquote(parts.hostname or "") or "localhost",
            port=port,
            name=query.get("dbname") or unquote(parts.path[1:]) or "postgres",
            user=user,
            password=query.get("password") or unquote(parts.password or ""),
            tls=tuple((key, query[key]) for key in _TLS_OPTIONS if key in query),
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
