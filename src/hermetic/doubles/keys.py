"""The doubles' keys and identifiers. Anyone can derive them, so they protect nothing."""

import base64
import hashlib
import json
from functools import cache
from itertools import combinations
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from hermetic import redact

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_EXPONENT = 65537
# How far the next prime lies from each derived number. Finding one takes tenths of a second.
_TO_A_PRIME = (1062, 195, 1036, 47, 1150, 751, 169, 1852, 592, 3227, 206, 481)
_PAIRS = list(combinations(range(len(_TO_A_PRIME)), 2))


def derived(size: int, *name: object) -> bytes:
    return hashlib.shake_128(repr(("hermetic", *name)).encode()).digest(size)


def secret(*name: object) -> str:
    """Opaque, and masked in reports."""
    redact.remember(made := encode(derived(24, *name)))
    return made


def encode(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).rstrip(b"=").decode()


def decode(text: str) -> bytes:
    """Raises ValueError unless it is base64url, with or without padding."""
    bare = text.rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)


def elliptic(*name: object) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int.from_bytes(derived(31, *name)) + 1, ec.SECP256R1())


def point(key: ec.EllipticCurvePrivateKey) -> bytes:
    """Its public half, uncompressed."""
    numbers = key.public_key().public_numbers()
    return b"\4" + numbers.x.to_bytes(32) + numbers.y.to_bytes(32)


def at_point(content: bytes) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), content)


@cache
def rsa_key(number: int) -> rsa.RSAPrivateKey:
    """2,048 bits. The keys repeat after 66."""
    p, q = (
        (int.from_bytes(derived(128, "prime", n)) | 3 << 1022) + _TO_A_PRIME[n]
        for n in _PAIRS[number % len(_PAIRS)]
    )
    d = pow(_EXPONENT, -1, (p - 1) * (q - 1))
    public = rsa.RSAPublicNumbers(_EXPONENT, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    return numbers.private_key(unsafe_skip_rsa_key_validation=True)  # That takes 50 ms.


def modulus_and_exponent(key: rsa.RSAPrivateKey) -> tuple[bytes, bytes]:
    numbers = key.public_key().public_numbers()
    return numbers.n.to_bytes(256), numbers.e.to_bytes(3)


def sign(key: Key, content: bytes) -> bytes:
    """By RS256, or by ES256 in DER. The same content gets the same signature."""
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(content, padding.PKCS1v15(), hashes.SHA256())
    return key.sign(content, ec.ECDSA(hashes.SHA256(), deterministic_signing=True))


def packed(members: dict[str, Any]) -> str:
    return encode(json.dumps(members, separators=(",", ":")).encode())
