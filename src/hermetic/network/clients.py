"""What the seal knows of particular clients. Any other still works, by its sockets alone.

These hooks tell which request a connection is for, so that a refusal can name its method, URL and
line while the client sees it fail in the ordinary way. For urllib3 and httpx they also hand over
a mock's ready answer without any socket, which is several times as fast.
"""

import datetime
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from hermetic import crossings
from hermetic.hooks import around
from hermetic.network import places, seal
from hermetic.network.seal import Intent

in_flight: dict[int, Intent] = {}
"""For the mock server's threads, which see only bytes."""
shortcut: Callable[[str, str, Callable[[], Any]], Any] | None = None
"""Answers a request on the spot if a mock has a ready answer, and else returns None."""


@contextmanager
def _intending(
    wanted: Intent,
    timeout: Callable[[], Exception] | None = None,
    *,
    answered: bool = True,
    stepped: bool = False,
) -> Iterator[None]:
    """A mock's exception reaches the client as a reset, and is raised from here instead."""
    __tracebackhide__ = True
    if not stepped:
        crossings.current.get().step()
    if seal.link and wanted.url.startswith("https"):
        seal.link.certificate()  # The first time is slow, and the client's timeout has yet to start.
    token = seal.intent.set(wanted)
    in_flight[id(wanted)] = wanted
    try:
        yield
    except Exception:
        error = wanted.answered_with
        if error is None or (type(error).__name__.startswith("Connection") and _is_builtin(error)):
            raise
        raise timeout() if timeout and type(error) is TimeoutError else error from None
    finally:
        del in_flight[id(wanted)]
        seal.intent.reset(token)
    if answered:
        _crossed(wanted.method, timeout or TimeoutError)


def _crossed(method: str, timeout: Callable[[], Exception]) -> None:
    __tracebackhide__ = True
    if method not in crossings.READS:
        crossings.current.get().crossed("request", timeout)


def _is_builtin(error: BaseException) -> bool:
    return type(error).__module__ == "builtins"


def _url(scheme: str, host: str, port: int | None, target: str) -> str:
    if not target.startswith("/"):
        return target  # It is going to a proxy.
    shown = None if port == places.DEFAULT_PORTS.get(scheme) else port
    return f"{scheme}://{places.show(host.strip('[]'), shown)}{target}"


def urllib(module: Any) -> None:
    @around(module.AbstractHTTPHandler, "do_open")
    def _(send: Any, self: Any, kind: Any, request: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with _intending(Intent(request.get_method(), request.full_url)):
            return send(self, kind, request, **keywords)


def http_client(module: Any) -> None:
    @around(module.HTTPConnection, "request")
    def _(send: Any, self: Any, method: str, url: str, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if seal.intent.get():
            return send(self, method, url, *args, **keywords)
        scheme = "https" if self.default_port == 443 else "http"
        with _intending(Intent(method, _url(scheme, self.host, self.port, url)), answered=False):
            return send(self, method, url, *args, **keywords)


class _Body(io.BytesIO):
    """As much of http.client's response as urllib3 and requests use."""

    msg: Any = None

    def isclosed(self) -> bool:
        """Never before a read has come up empty, which is when urllib3 frees the connection."""
        return self.closed


def _raw(part: object) -> bytes:
    return part if isinstance(part, bytes) else str(part).encode("latin-1")


def urllib3(module: Any) -> None:
    # It warns of any clock that is a few years behind, which OpenSSL does not even read.
    module.connection.RECENT_DATE = datetime.date.min

    def ready(pool: Any, connection: Any, method: str, url: str, args: Any, given: Any) -> Any:
        body = given.get("body") or b""
        plain = isinstance(body, str | bytes) and not given.get("chunked") and not args
        # Another library's class of connection, such as vcrpy's, must see the request.
        usual = type(connection).__module__.startswith(("urllib3.", "botocore."))
        crossings.current.get().step()
        if shortcut is None or not (plain and usual and "response_conn" in given):
            return None

        def details() -> Any:
            sent = body.encode() if isinstance(body, str) else body
            headers = {"host": url.split("/", 3)[2], "content-length": len(sent) or None}
            headers |= {name.lower(): to for name, to in (given.get("headers") or {}).items()}
            skipped = (None, module.util.SKIP_HEADER)
            return [
                (_raw(name), _raw(to)) for name, to in headers.items() if to not in skipped
            ], sent

        if (answer := shortcut(method, url, details)) is None:
            return None
        status, reason, raw, content = answer
        headers = module.HTTPHeaderDict([(name.decode(), to.decode("latin-1")) for name, to in raw])
        source = _Body(content)
        source.msg = headers
        return module.HTTPResponse(
            source,
            headers,
            status,
            version=11,
            reason=reason.decode(),
            original_response=source,
            pool=pool,
            connection=given["response_conn"],
            request_method=method,
            request_url="/" + url.split("/", 3)[3],
            **{name: given[name] for name in ("retries", "preload_content", "decode_content")},
        )

    @around(module.HTTPConnectionPool, "_make_request")
    def _(
        send: Any, self: Any, connection: Any, method: str, url: str, *args: Any, **keywords: Any
    ) -> Any:
        __tracebackhide__ = True
        wanted = Intent(method, _url(self.scheme, self.host, self.port, url))
        timeout = partial(module.exceptions.ReadTimeoutError, self, url, "timed out")
        if (response := ready(self, connection, method, wanted.url, args, keywords)) is not None:
            _crossed(method, timeout)
            return response
        with _intending(wanted, timeout, stepped=True):
            return send(self, connection, method, url, *args, **keywords)


def httpx(module: Any) -> None:
    def ready(send: Any, request: Any, url: str) -> Any:
        # respx and vcrpy replace this method of httpcore's, and must see the request.
        usual = "httpcore" in getattr(getattr(send, "__code__", None), "co_filename", "")
        crossings.current.get().step()
        if shortcut is None or not usual or not isinstance(request.stream, module.ByteStream):
            return None
        answer = shortcut(
            request.method, url, lambda: (request.headers.raw, b"".join(request.stream))
        )
        if answer is None:
            return None
        _crossed(request.method, timeout)
        status, reason, headers, body = answer
        about = {"http_version": b"HTTP/1.1", "reason_phrase": reason}
        return module.Response(
            status, headers=headers, stream=module.ByteStream(body), extensions=about
        )

    def address(request: Any) -> str:
        url = request.url
        return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"

    def timeout() -> Exception:
        error: Exception = module.ReadTimeout("timed out")
        return error

    @around(module.HTTPTransport, "handle_request")
    def _(send: Any, self: Any, request: Any) -> Any:
        __tracebackhide__ = True
        if (
            response := ready(self._pool.handle_request, request, url := address(request))
        ) is not None:
            return response
        with _intending(Intent(request.method, url), timeout, stepped=True):
            return send(self, request)

    @around(module.AsyncHTTPTransport, "handle_async_request")
    async def _(send: Any, self: Any, request: Any) -> Any:
        __tracebackhide__ = True
        if (
            response := ready(self._pool.handle_async_request, request, url := address(request))
        ) is not None:
            return response
        with _intending(Intent(request.method, url), timeout, stepped=True):
            return await send(self, request)


def aiohttp(module: Any) -> None:
    @around(module.ClientSession, "_request")
    async def _(send: Any, self: Any, method: str, str_or_url: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        try:
            url = str(self._build_url(str_or_url))
        except (TypeError, ValueError):
            url = ""  # The real call says what is wrong with it.
        with _intending(Intent(method.upper(), url)):
            return await send(self, method, str_or_url, **keywords)


def smtplib(module: Any) -> None:
    @around(module.SMTP, "connect")
    def _(connect: Any, self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with _intending(Intent(mail="tls" if isinstance(self, module.SMTP_SSL) else "plain")):
            return connect(self, *args, **keywords)


def aiosmtplib(module: Any) -> None:
    @around(module.SMTP, "connect")
    async def _(connect: Any, self: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        tls = self.use_tls if keywords.get("use_tls") is None else keywords["use_tls"]
        with _intending(Intent(mail="tls" if tls else "plain")):
            return await connect(self, **keywords)
