"""What a push service checks (RFC 8030 and 8292), and what a device decrypts (RFC 8291)."""

import json
import re
import time

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hermetic import redact
from hermetic.doubles import keys
from hermetic.network.messages import Request

_LARGEST_BODY = 4096
_LONGEST_TOKEN = 24 * 3600
_HEADERS = {
    "ttl": (r"[0-9]{1,18}", "", "a number of seconds"),
    "urgency": (r"very-low|low|normal|high", "normal", "very-low, low, normal or high"),
    "topic": (r"[\w-]{1,32}", "none", "at most 32 characters of base64url"),
}


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


def check_message(request: Request) -> None:
    for name, (pattern, default, wanted) in _HEADERS.items():
        if not re.fullmatch(pattern, request.headers.get(name, default), re.A):
            raise Refusal(400, f"the {name} header must be {wanted}")
    if len(request.body) > _LARGEST_BODY:
        raise Refusal(413, f"the body has {len(request.body)} bytes, over {_LARGEST_BODY}")
    if request.body and request.headers.get("content-encoding", "").lower() != "aes128gcm":
        raise Refusal(415, "the content encoding must be aes128gcm")


def check_vapid(request: Request, origin: str, server_key: bytes | None) -> None:
    scheme, _, rest = request.headers.get("authorization", "").partition(" ")
    pairs = (pair.partition("=") for pair in rest.split(","))
    given = {name.strip().lower(): content.strip(' "') for name, _, content in pairs}
    if scheme.lower() != "vapid" or not {"t", "k"} <= given.keys():
        raise Refusal(401, "VAPID is missing: the header is written vapid t=..., k=...")
    redact.remember(given["t"])
    try:
        header, payload, signature = map(keys.decode, given["t"].split("."))
        if json.loads(header)["alg"] != "ES256" or len(signature) != 64:
            raise InvalidSignature
        der = encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
        signed, key = given["t"].rpartition(".")[0].encode(), keys.decode(given["k"])
        keys.at_point(key).verify(der, signed, ec.ECDSA(SHA256()))
        claims = {**json.loads(payload)}
    except (ValueError, TypeError, KeyError, RecursionError, InvalidSignature):
        raise Refusal(403, "the VAPID token is no JWT with an ES256 signature by its key") from None
    if server_key not in (None, key):
        raise Refusal(403, "the VAPID key is not the one that the device subscribed with")
    audience, ends = claims.get("aud"), claims.get("exp")
    if origin not in (audience if isinstance(audience, list) else [audience]):
        raise Refusal(403, f"the VAPID audience must be {origin}, not {audience}")
    if not isinstance(ends, int | float) or not 0 < ends - time.time() <= _LONGEST_TOKEN:
        raise Refusal(403, "the VAPID token has expired, or does not expire within 24 hours")
    if not str(claims.get("sub", "mailto:")).startswith(("mailto:", "https:")):
        raise Refusal(403, "the VAPID subject must be a mailto: or https: address")


def decrypt(body: bytes, key: ec.EllipticCurvePrivateKey, auth: bytes) -> bytes:
    """Raises ValueError, with the reason, where a device would drop the message."""
    salt, size, sender, record = body[:16], int.from_bytes(body[16:20]), body[21:86], body[86:]
    if body[20:21] != b"\x41" or size < max(len(record), 18):
        raise ValueError("it is not one aes128gcm record that names the sender's key")
    shared = key.exchange(ec.ECDH(), keys.at_point(sender))
    info = b"WebPush: info\0" + keys.point(key) + sender
    material = HKDF(SHA256(), 32, auth, info).derive(shared)
    secret = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(material)
    nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(material)
    try:
        padded = AESGCM(secret).decrypt(nonce, record, None).rstrip(b"\0")
    except InvalidTag:
        raise ValueError("it was not encrypted with this subscription's p256dh and auth") from None
    if not padded.endswith(b"\2"):
        raise ValueError("its padding does not mark the last record")
    return padded[:-1]
