"""Our own connections. All that hermetic knows of pg8000 as a client is here."""

import select
import socket
import ssl
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from hermetic import patching
from hermetic.postgres.address import Address
from hermetic.system import real

with patching.put_off("scramp"):  # Half of pg8000's import, and private servers do not use SCRAM.
    import pg8000.converters
    import pg8000.core
    import pg8000.native

CONNECT_SECONDS = 10

# A migration may give the database settings that would break our own statements.
ADMIN_SETTINGS = {
    "search_path": "pg_catalog",
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "default_transaction_read_only": "off",
    "default_transaction_isolation": "read committed",
    "standard_conforming_strings": "on",
    "client_min_messages": "error",
    "jit": "off",
}

_BEYOND_PYTHON = (
    *("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL", "JSON", "JSONB"),
    *(f"{unit}{multi}RANGE" for unit in ("DATE", "TS", "TSTZ") for multi in ("", "MULTI")),
)
_NO_NEWS = (pg8000.core.ROW_DESCRIPTION, pg8000.core.COMMAND_COMPLETE)


class ConnectionLost(Exception):
    """The server could not be reached, or hung up."""


class Rejected(Exception):
    """Postgres answered with an error."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.sqlstate = fields.get("C", "")
        self.message = fields.get("M", "")
        self.hint = fields.get("H")
        self.constraint = fields.get("n")
        self.routine = fields.get("R")
        super().__init__(self.message)


class _Client(pg8000.native.Connection):  # type: ignore[misc]
    hermetic_own = True  # The guard against foreign databases lets these through.

    def close(self) -> None:
        """pg8000 leaves its file on the socket open, and an error's traceback can keep that alive."""
        held = self._usock
        try:
            super().close()
        finally:
            if held and (descriptor := held.detach()) >= 0:
                real.close(descriptor)


class Connection:
    """An autocommit connection. Parameters are written $1, $2."""

    def __init__(self, address: Address, settings: Mapping[str, str] = ADMIN_SETTINGS) -> None:
        self.address, self._settings = address, settings
        self.columns: list[str] = []
        self._open()

    def _open(self) -> None:
        address, settings = self.address, self._settings
        self._unanswered = 0
        self._prepared: dict[tuple[str, tuple[int, ...]], tuple[bytes, Any, Any]] = {}
        try:
            self._socket = dial(address)
        except OSError as error:
            raise ConnectionLost(str(error)) from None
        try:
            self._client = self._guarded(
                _Client,
                address.user,
                host=address.host,
                database=address.name,
                password=address.password,
                sock=self._socket,
                ssl_context=tls(address),
                startup_params={"client_encoding": "UTF8", "DateStyle": "ISO", **settings},
            )
        except BaseException as error:
            self._socket.close()
            if isinstance(error, LookupError | ValueError | struct.error):
                raise ConnectionLost("what answers there is not Postgres") from None
            raise
        self._client._usock.settimeout(None)
        self._poll = select.poll()
        self._poll.register(self._client._usock, select.POLLIN)
        for name in _BEYOND_PYTHON:
            for suffix in ("", "_ARRAY"):
                oid = getattr(pg8000.converters, name + suffix)
                reader = _or_text(self._client.pg_types[oid], ranges="RANGE" in name)
                self._client.register_in_adapter(oid, reader)

    def reopen(self) -> None:
        self.close()
        self._open()

    @property
    def hung_up(self) -> bool:
        """Whether an idle session was ended, as by a test that ends all but its own.

        A server speaks unasked only then, and to a session that has run LISTEN.
        """
        return bool(self._poll.poll(0))

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def rows(self, sql: str, *params: object, types: tuple[int, ...] = ()) -> list[list[Any]]:
        """Without parameters, `sql` may hold several statements. With them, it is prepared."""
        self._discard_answers()
        if params:
            if (sql, types) not in self._prepared:
                prepared = self._guarded(self._client.prepare_statement, sql, types)
                self._prepared[sql, types] = prepared
            name, columns, readers = self._prepared[sql, types]
            texts = pg8000.converters.make_params(self._client.py_types, params)
            result = self._guarded(self._client.execute_named, name, texts, columns, readers, sql)
        else:
            result = self._guarded(self._client.execute_simple, sql)
        self.columns = [column["name"] for column in result.columns or ()]
        rows: list[list[Any]] = result.rows or []
        return rows

    def value(self, sql: str, *params: object) -> Any:
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    def column(self, sql: str, *params: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *params)]

    def send(self, *statements: str) -> None:
        """Start statements, each in its own transaction, without waiting for any."""
        self._discard_answers()
        for sql in statements:
            self._guarded(self._client.send_QUERY, sql)
        self._guarded(self._client._sock.flush)
        self._unanswered = len(statements)

    def receive(self) -> str | None:
        """The first value of the next statement that was sent, as text. Others are dropped."""
        self._unanswered -= 1
        text: str | None = self._guarded(self._read_answer)
        return text

    def _read_answer(self) -> str | None:
        """Each test waits for this twice, and pg8000's own loop takes three times as long."""
        read, text, result = self._client._sock.read, None, pg8000.core.Context("select")
        while len(head := read(5)) == 5:
            kind, body = head[:1], read(int.from_bytes(head[1:]) - 4)
            if kind == pg8000.core.DATA_ROW:
                size = int.from_bytes(body[2:6], signed=True)
                text = None if size < 0 else body[6 : 6 + size].decode()
            elif kind == pg8000.core.READY_FOR_QUERY:
                if result.error:
                    raise result.error
                return text
            elif kind not in _NO_NEWS:
                self._client.message_types[kind](body, result)
        raise ConnectionLost("network error")

    def _discard_answers(self) -> None:
        while self._unanswered:
            with suppress(Rejected):
                self.receive()

    def copy(self, sql: str, stream: IO[bytes]) -> None:
        self._discard_answers()
        self._guarded(self._client.execute_unnamed, sql, stream=stream)

    @property
    def prepared(self) -> int:
        return len(self._prepared)

    def forget_prepared(self) -> None:
        while self._prepared:
            self._guarded(self._client.close_prepared_statement, self._prepared.popitem()[1][0])

    def close(self) -> None:
        with suppress(pg8000.native.Error, OSError):
            self._client.close()

    @staticmethod
    def _guarded(call: Callable[..., Any], *args: object, **kwargs: object) -> Any:
        try:
            return call(*args, **kwargs)
        except pg8000.native.DatabaseError as error:
            raise Rejected(error.args[0]) from None
        except pg8000.native.InterfaceError as error:
            if str(error) == "in failed transaction block":
                raise Rejected({"C": "25P02", "M": "the transaction had already failed"}) from None
            raise ConnectionLost(str(error)) from None
        except OSError as error:
            raise ConnectionLost(str(error)) from None


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(content: str) -> str:
    quoted: str = pg8000.native.literal(content)
    return quoted


def array(numbers: Sequence[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def dial(address: Address) -> socket.socket:
    if not address.host.startswith("/"):
        tcp = socket.create_connection((address.host, address.port), CONNECT_SECONDS)
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tcp
    unix = socket.socket(socket.AF_UNIX)
    try:
        unix.settimeout(CONNECT_SECONDS)
        unix.connect(f"{address.host}/.s.PGSQL.{address.port}")
    except OSError:
        unix.close()
        raise
    return unix


def tls(address: Address) -> ssl.SSLContext | bool | None:
    """libpq's sslmode as pg8000 takes it: False for never, None for when it is offered."""
    options = dict(address.tls)
    mode = options.get("sslmode", "prefer")
    if mode == "disable" or address.private or address.host.startswith("/"):
        return False
    if mode in ("allow", "prefer") and "sslcert" not in options:
        return None
    roots = options.get("sslrootcert")
    try:
        context = ssl.create_default_context(cafile=None if roots == "system" else roots)
        if "sslcert" in options:
            context.load_cert_chain(options["sslcert"], options.get("sslkey"))
    except OSError as error:
        raise ConnectionLost(f"its TLS files cannot be read: {error}") from None
    context.check_hostname = mode == "verify-full"
    if not mode.startswith("verify") and roots is None:
        context.verify_mode = ssl.CERT_NONE
    return context


def _or_text(read: Callable[[str], object], *, ranges: bool) -> Callable[[str], object]:
    """Postgres has values that Python cannot hold: 44 BC, 24:00, JSON a thousand levels deep."""

    def lenient(content: str) -> object:
        try:
            # pg8000 takes the ends off a range's bound, quoted or not.
            return content if ranges and "infinity" in content else read(content)
        except (ValueError, OverflowError, RecursionError, pg8000.native.InterfaceError):
            return content

    return lenient
