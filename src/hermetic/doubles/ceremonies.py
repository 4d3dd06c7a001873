"""WebAuthn's formats: the options that a server sends, and the bytes that an authenticator makes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cryptography.hazmat.primitives.asymmetric import rsa

from hermetic.doubles import keys
from hermetic.errors import HermeticError

ALGORITHMS = {"ES256": -7, "RS256": -257}
Options = Mapping[str, Any] | str | bytes

_Cbor = int | bytes | str | Mapping[Any, Any]


@contextmanager
def reading(given: Options) -> Iterator[Mapping[str, Any]]:
    """The options, out of any `publicKey` wrapper. Around the code that picks them apart."""
    __tracebackhide__ = True
    try:
        options = json.loads(given) if isinstance(given, str | bytes) else given
        yield options.get("publicKey", options)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        problem = f"they lack {error}" if isinstance(error, KeyError) else str(error)
        fix = "pass the JSON that the server sends to the browser, with its bytes in base64url"
        cause = f"these are not WebAuthn's options: {problem}"
        raise HermeticError("X_INVARIANT", cause, fix) from None


def algorithm_of(key: keys.Key) -> int:
    return ALGORITHMS["RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"]


def cose_key(key: keys.Key) -> bytes:
    if isinstance(key, rsa.RSAPrivateKey):
        n, e = keys.modulus_and_exponent(key)
        return cbor({1: 3, 3: algorithm_of(key), -1: n, -2: e})
    point = keys.point(key)
    return cbor({1: 2, 3: algorithm_of(key), -1: 1, -2: point[1:33], -3: point[33:]})


def cbor(content: _Cbor) -> bytes:
    """The few types that an authenticator writes, with numbers and lengths below 65,536."""
    if isinstance(content, int):
        return _head(0, content) if content >= 0 else _head(1, -1 - content)
    if isinstance(content, bytes):
        return _head(2, len(content)) + content
    if isinstance(content, str):
        return _head(3, len(content.encode())) + content.encode()
    members = (cbor(name) + cbor(member) for name, member in content.items())
    return _head(5, len(content)) + b"".join(members)


def _head(kind: int, number: int) -> bytes:
    size = 0 if number < 24 else 1 if number < 256 else 2
    rest = number.to_bytes(size) if size else b""
    return bytes([kind << 5 | (23 + size if size else number)]) + rest
