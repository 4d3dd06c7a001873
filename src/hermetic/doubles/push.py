"""The `push` fixture's object: a push service, and the devices that subscribe to it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric import ec

from hermetic import ledger, redact
from hermetic.doubles import choices, keys, webpush
from hermetic.errors import HermeticError
from hermetic.network.handle import Network
from hermetic.network.messages import Request, Response


@dataclass(frozen=True)
class Delivery:
    """A message as the device has decrypted it."""

    data: bytes
    locale: str | None
    """The device's."""
    ttl: int
    urgency: str
    topic: str | None
    endpoint: str = field(repr=False)

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.data)

    @property
    def title(self) -> Any:
        return self._shown("title")

    @property
    def body(self) -> Any:
        return self._shown("body")

    def _shown(self, name: str) -> Any:
        """At the top of the JSON, or under "notification" as declarative push has it."""
        try:
            content = self.json()
            return content.get("notification", content).get(name)
        except (ValueError, AttributeError):
            return None


@dataclass(frozen=True, repr=False)
class _Device:
    origin: str
    endpoint: str
    key: ec.EllipticCurvePrivateKey
    auth: bytes
    locale: str | None
    server_key: bytes | None


class Push:
    """Answers for as long as the test or fixture that subscribed lasts."""

    def __init__(self, network: Network) -> None:
        self.deliveries: list[Delivery] = []
        """To all devices, oldest first."""
        self.refusals: list[str] = []
        """The status and the reason of each message that the service turned down."""
        self._network = network
        self._endpoints: list[str] = []
        self._scripted: list[tuple[str | None, int, int]] = []

    def __repr__(self) -> str:
        return f"<Push: {len(self.deliveries)} delivered, refused: {self.refusals}>"

    def subscribe(
        self,
        *,
        locale: str | None = None,
        server_key: str | bytes | None = None,
        service: str = "https://push.test",
    ) -> dict[str, Any]:
        """A new device's `PushSubscription.toJSON()`, with "locale" if it has one.

        With `server_key`, the browser's `applicationServerKey`, no other key may send to it.
        """
        __tracebackhide__ = True
        parts = urlsplit(choices.address(service, "the service"))
        name = ("device", len(self._endpoints))
        endpoint = f"{service.rstrip('/')}/{keys.secret(*name)}"
        auth, key = keys.derived(16, "auth", *name), keys.elliptic(*name)
        origin = f"{parts.scheme}://{parts.netloc}"
        device = _Device(origin, endpoint, key, auth, locale, _public(server_key))
        self._endpoints.append(endpoint)
        self._network.mock(f"POST {endpoint}", partial(self._answer, device))
        redact.remember(keys.encode(auth))
        shared = {"p256dh": keys.encode(keys.point(key)), "auth": keys.encode(auth)}
        subscription = {"endpoint": endpoint, "expirationTime": None, "keys": shared}
        return {**subscription, **({"locale": locale} if locale else {})}

    def sent_to(self, subscription: Mapping[str, Any]) -> list[Delivery]:
        __tracebackhide__ = True
        endpoint = self._endpoint(subscription)
        return [each for each in self.deliveries if each.endpoint == endpoint]

    def fail_once(
        self, status: int, *, to: Mapping[str, Any] | None = None, retry_after: int = 60
    ) -> None:
        """Turn down the next sound message, or the next to one device. A 429 has Retry-After."""
        __tracebackhide__ = True
        if not (isinstance(status, int) and 400 <= status <= 599):
            fix = "write push.fail_once(410) for a device that is gone, or 429 for too many"
            raise HermeticError("X_INVARIANT", f"{status!r:.40} is not an error's status", fix)
        self._scripted.append((None if to is None else self._endpoint(to), status, retry_after))

    def _endpoint(self, subscription: object) -> str:
        __tracebackhide__ = True
        endpoint = subscription.get("endpoint") if isinstance(subscription, Mapping) else None
        if endpoint not in self._endpoints:
            fix = "pass what push.subscribe() returned"
            raise HermeticError("X_INVARIANT", "this is no subscription of this test's", fix)
        return str(endpoint)

    def _answer(self, device: _Device, request: Request) -> Response:
        headers = {}
        try:
            webpush.check_vapid(request, device.origin, device.server_key)
            webpush.check_message(request)
            if scripted := self._take_scripted(device):
                status, seconds = scripted
                headers = {"Retry-After": str(seconds)} if status in (429, 503) else {}
                raise webpush.Refusal(status, "as the test scripted")
        except webpush.Refusal as refusal:
            self.refusals.append(f"{refusal.status}: {refusal.reason}")
            return Response(refusal.status, text=refusal.reason, headers=headers)
        self._deliver(device, request)
        location = f"{device.origin}/messages/{len(self.deliveries)}"
        return Response(201, headers={"Location": location, "TTL": request.headers["ttl"]})

    def _take_scripted(self, device: _Device) -> tuple[int, int] | None:
        for each in list(self._scripted):
            if each[0] in (None, device.endpoint):
                with suppress(ValueError):  # Another connection's thread took it.
                    self._scripted.remove(each)
                    return each[1:]
        return None

    def _deliver(self, device: _Device, request: Request) -> None:
        try:
            data = request.body and webpush.decrypt(request.body, device.key, device.auth)
        except ValueError as error:  # A real service cannot tell, so the app would never learn.
            cause = f"the service took a push message that the device cannot read: {error}"
            fix = "encrypt it by RFC 8291 with the keys of the subscription that it is sent to"
            ledger.record(HermeticError("X_TEST_PUSH_UNREADABLE", cause, fix))
            return
        header = request.headers
        options = int(header["ttl"]), header.get("urgency", "normal"), header.get("topic")
        self.deliveries.append(Delivery(data, device.locale, *options, device.endpoint))


def _public(given: str | bytes | None) -> bytes | None:
    __tracebackhide__ = True
    try:
        point = keys.decode(given) if isinstance(given, str) else given
        if point is not None:
            keys.at_point(point)
    except (ValueError, TypeError):
        fix = "give what the page passes as applicationServerKey: 65 bytes, or those in base64url"
        raise HermeticError("X_INVARIANT", "server_key is no P-256 public key", fix) from None
    return point
