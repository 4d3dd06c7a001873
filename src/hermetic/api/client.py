"""The client that tests call the app with."""

from collections.abc import Callable, Generator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import unquote, urljoin, urlsplit

import httpx2

from hermetic.api import jar, wire
from hermetic.api.app import App
from hermetic.api.operations import Answer
from hermetic.errors import HermeticError
from hermetic.network.messages import Request, header_map

Fields = Mapping[str, Any] | Sequence[tuple[str, Any]]
_MOST_REDIRECTS = 20


class Options(TypedDict, total=False):
    params: Fields | None
    headers: Mapping[str, str] | None
    cookies: Mapping[str, str] | None
    json: Any
    data: Fields | None
    files: Fields | None
    content: str | bytes | None
    follow_redirects: bool
    csrf: bool
    """False sends no token, as another site's page would."""
    raises: bool
    """False gives a 500 with `error` set, where the app's uncaught error would be raised."""


class ApiResponse(httpx2.Response):
    """httpx's response. Awaiting it gives itself, so that an async test may do either."""

    def __init__(self, message: wire.Message, answer: Answer) -> None:
        self._message, self._answer = message, answer
        self.error, self.cut = answer.error, answer.cut
        super().__init__(answer.status, stream=httpx2.ByteStream(answer.body))
        del self.headers  # They too are made when asked for.
        if "content-encoding" in answer.headers:
            self.read()
        else:
            self._content, self.is_closed, self.is_stream_consumed = answer.body, True, True

    @cached_property
    def headers(self) -> httpx2.Headers:  # type: ignore[override]
        pairs = [pair for pair in self._answer.headers.items() if pair[0] != "set-cookie"]
        pairs += [("set-cookie", cookie) for cookie in self._answer.cookies]
        return httpx2.Headers(
            [(n.encode(), text.encode("latin-1", "replace")) for n, text in pairs]
        )

    @property
    def _request(self) -> httpx2.Request:
        """Made when it is asked for, since that takes as long as a small request."""
        sent = self._message
        url = _url(sent) + (sent.query and f"?{sent.query}")
        return httpx2.Request(sent.method, url, headers=sent.headers, content=sent.body)

    @_request.setter
    def _request(self, request: httpx2.Request | None) -> None:
        pass

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


class Api:
    """Calls the app in this process, and keeps its cookies as a browser would."""

    def __init__(self, app: App, contracts: Callable[..., Any] | None = None) -> None:
        self._app, self._contracts = app, contracts
        self._actor: Any = None
        self.headers: dict[str, str] = {}
        """Sent with every request."""
        self.cookies = jar.Jar()

    def as_(self, actor: Any) -> Self:
        """Another client, with its own cookies, signed in as this row or instance, or as nobody."""
        __tracebackhide__ = True
        other = copy(self)
        other._actor, other.cookies = actor, jar.Jar()
        other.headers = {} if self._actor is not None else dict(self.headers)
        for name, content in ({} if actor is None else self._app.credentials(actor)).items():
            if name.lower() == "cookie":
                other.cookies.update(jar.parse(content))
            else:
                other.headers[name] = content
        return other

    def get(self, url: str, **options: Unpack[Options]) -> ApiResponse:
        __tracebackhide__ = True
        return self.request("GET", url, **options)

    def post(self, url: str, **options: Unpack[Options]) -> ApiResponse:
        __tracebackhide__ = True
        return self.request("POST", url, **options)

    def put(self, url: str, **options: Unpack[Options]) -> ApiResponse:
        __tracebackhide__ = True
        return self.request("PUT", url, **options)

    def patch(self, url: str, **options: Unpack[Options]) -> ApiResponse:
        __tracebackhide__ = True
        return self.request("PATCH", url, **options)

    def delete(self, url: str, **options: Unpack[Options]) -> ApiResponse:
        __tracebackhide__ = True
        return self.request("DELETE", url, **options)

    def request(self, method: str, url: str, **options: Unpack[Options]) -> ApiResponse:
        """Whatever host `url` names, the request goes to the app."""
        __tracebackhide__ = True
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(sorted(Options.__optional_keys__))
            raise HermeticError("X_INVARIANT", f"a request takes no {min(unknown)}", f"use {known}")
        options["headers"] = {**self.headers, **(options.get("headers") or {})}
        history: list[httpx2.Response] = []
        response = self._send(sent := _message(method, url, options), options)
        home = sent.headers["host"]
        while options.get("follow_redirects") and response.has_redirect_location:
            if len(history) == _MOST_REDIRECTS:
                cause = f"{sent.method} {sent.path} still redirects after {_MOST_REDIRECTS} times"
                raise HermeticError("X_API_ANSWER_ENDLESS", cause, "end the loop of redirects")
            url = urljoin(_url(sent), response.headers["location"])
            options["params"] = None
            if response.status_code < 307 and sent.method != "HEAD":
                method = "GET"
                options |= {"json": None, "data": None, "files": None, "content": None}
            host, is_away = urlsplit(url).netloc, sent.headers["host"] != home
            history.append(response)
            if host != home and (mocked := self._visit(method, url, options)):
                sent, response = mocked._message, mocked
            # An app tells a provider where to come back to, perhaps under its public name.
            elif host == home or (is_away and f"://{host}" in unquote(sent.query)):
                response = self._send(sent := _message(method, url, options), options)
                home = sent.headers["host"]
            else:
                break
            response.history = history[:]
        return response

    def contract(
        self, operation: str, *, actor: Any = None, input: Any = None, runs: int = 16
    ) -> Any:
        """Call an operation with generated input, and raise unless it holds to its schema."""
        __tracebackhide__ = True
        assert self._contracts, "only the fixture runs contracts"
        actor = self._actor if actor is None else actor
        return self._contracts(self._app.sandbox, operation, actor=actor, input=input, runs=runs)

    def _visit(self, method: str, url: str, options: Options) -> ApiResponse | None:
        """A mock's answer, if one takes the request. It gets none of the app's headers or cookies."""
        __tracebackhide__ = True
        gate, sent = self._app.sandbox.gate, _message(method, url, options | {"headers": None})
        request = Request(sent.method, url.partition("#")[0], dict(sent.headers), sent.body)
        if not gate.mock_for(request):
            return None
        if (given := self._app.blocking(gate.answer, request)) is None:
            raise ConnectionError(f"{request!r} had no answer")
        status, _, headers, body = given.on_the_wire(sent.method)
        return ApiResponse(sent, Answer(status, header_map(headers), body))

    def _send(self, sent: wire.Message, options: Options) -> ApiResponse:
        __tracebackhide__ = True
        cookies = self.cookies.for_path(sent.path) if self.cookies else {}
        if "cookie" in sent.headers:
            cookies |= jar.parse(sent.headers.pop("cookie"))
        if given := options.get("cookies"):
            cookies |= jar.encoded(given)
        answer = self._app.deliver(sent, cookies, options.get("csrf", True))
        self.cookies.take(answer.cookies, sent.path)
        if answer.error and options.get("raises", True):
            raise answer.error
        if answer.cut and not answer.headers.get("content-type", "").startswith(wire.EVENTS):
            cause = (
                f"{sent.method} {sent.path} was still streaming after {len(answer.body):,} bytes"
            )
            fix = f"end the stream, or give a stream of events the type {wire.EVENTS}"
            raise HermeticError("X_API_ANSWER_ENDLESS", cause, fix)
        return ApiResponse(sent, answer)


def _message(method: str, url: str, options: Options) -> wire.Message:
    made = wire.addressed(method, url)
    headers = made.headers
    if params := options.get("params"):
        made.query = "&".join(filter(None, (made.query, wire.form(_pairs(params)))))
    body = options.get("content") or b""
    fields = _pairs(data) if (data := options.get("data")) else []
    if files := options.get("files"):
        headers["content-type"], body = wire.multipart(fields, files)
    elif data is not None:
        headers["content-type"], body = wire.FORM, wire.form(fields)
    elif options.get("json") is not None:
        headers["content-type"], body = wire.JSON, wire.dump(options["json"])
    headers |= {name.lower(): wire.header(h) for name, h in (options.get("headers") or {}).items()}
    made.body = body.encode() if isinstance(body, str) else body
    return made


def _pairs(fields: Fields) -> list[tuple[str, Any]]:
    __tracebackhide__ = True
    if isinstance(fields, str | bytes):
        cause = "params and data take a dict or a list of pairs, not text"
        raise HermeticError("X_INVARIANT", cause, "put a query in the URL, and a body in content=")
    return list(wire.pairs(fields) if isinstance(fields, Mapping) else fields)


def _url(sent: wire.Message) -> str:
    return f"{sent.scheme}://{sent.headers['host']}{sent.path}"
