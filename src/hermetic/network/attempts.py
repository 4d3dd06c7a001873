"""Put a refused attempt into words."""

from urllib.parse import urlsplit

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.network import places
from hermetic.network.policy import is_loopback
from hermetic.network.seal import Attempt

_WEB_PORTS = {None: "https", 443: "https", 80: "http"}
_LONGEST_URL = 500


def address(attempt: Attempt) -> str:
    """As the request log shows it."""
    place = places.show(attempt["host"], attempt.get("port"))
    return attempt.get("url") or f"{attempt['kind']}://{place}"


def mock_line(method: str, url: str) -> str:
    """It leaves out whatever is masked, and the query, so that it matches when it is pasted."""
    parts = urlsplit(redact.url(url))
    pattern = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path or '/'}"
    pattern = pattern.replace(redact.MASK, "*").replace('"', "*").replace("\\", "*")
    pattern = pattern[:_LONGEST_URL] + ("*" if parts.query or len(pattern) > _LONGEST_URL else "")
    return f'network.mock("{method} {pattern}", hermetic.Response(200, json={{}}))'.replace(
        '" ', '"'
    )


def error(attempt: Attempt, *, recording: bool) -> HermeticError:
    if attempt["kind"] == "unreadable":
        cause = (
            f"{attempt['by']} may not connect, as the seal cannot read its memory to see where to"
        )
        return HermeticError(
            "X_TEST_NETWORK_SEALED", cause, "set kernel_seal = false under [tool.hermetic]"
        )
    host, port, url = attempt["host"], attempt.get("port"), attempt.get("url")
    place = places.show(host, port)
    fix = f'network.allow("{place}")  # or in `allow` under [tool.hermetic]'
    if url:
        what, fix = (
            f"{attempt['method']} {redact.url(url)[:_LONGEST_URL]}",
            mock_line(attempt["method"], url),
        )
    elif attempt.get("mail"):
        what, fix = (
            f"mail through {place}",
            "name the `mail` fixture, which catches it in mail.outbox",
        )
    elif attempt["kind"] == "dns":
        record = attempt.get("record", "A")
        what = f"a lookup of {place}" if record == "A" else f"a lookup of {host} ({record})"
        if record == "A" and port in _WEB_PORTS and "by" not in attempt:
            fix = mock_line("", f"{_WEB_PORTS[port]}://{host}/*")
    else:
        what = f"a {'datagram' if attempt['kind'] == 'udp' else 'connection'} to {place}"
    if by := attempt.get("by"):
        what += f" by {by}"
    cause = f"{what} is neither mocked nor allowed"
    if is_loopback(host):
        cause += ": this run did not start the server there"
    cause += attempt.get("note", "")
    if recording:
        fix = f'add "{place}" to the cassette\'s hosts, or mock it'
        return HermeticError("X_CASSETTE_RECORD_REFUSED", cause, fix, at=attempt.get("at"))
    meta: dict[str, object] = {"place": place}
    return HermeticError("X_TEST_NETWORK_SEALED", cause, fix, at=attempt.get("at"), meta=meta)
