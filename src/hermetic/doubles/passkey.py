"""The `passkey` fixture's object: an authenticator, and the browser's part in its ceremonies."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from hermetic.doubles import ceremonies, choices, keys
from hermetic.doubles.ceremonies import ALGORITHMS, Options
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from playwright.sync_api import Page

_MODES = (
    *("wrong_origin", "wrong_challenge", "wrong_rp", "wrong_key"),
    *("counter_back", "unverified_user"),
)
_PRESENT, _VERIFIED, _ATTESTED = 0x01, 0x04, 0x40
_FIRST_COUNT = 1  # A server takes 0 for an authenticator that does not count.


@dataclass(repr=False)
class _Credential:
    id: bytes
    party: str
    user: bytes
    key: keys.Key
    discoverable: bool
    count: int = _FIRST_COUNT


class Passkey:
    """What a browser would refuse to do is X_INVARIANT."""

    def __init__(self, *, device: int = 1) -> None:
        """Another `device` has other keys and identifiers."""
        self._device = device
        self.origin: str | None = None
        """The page's. By default https:// and the relying party's ID."""
        self._credentials: list[_Credential] = []
        self._serial = count()
        self._tampering: str | None = None
        self._attached = False

    def __repr__(self) -> str:
        return f"<Passkey with {len(self._credentials)} credentials>"

    def register(self, options: Options, *, algorithm: str | None = None) -> dict[str, Any]:
        """The JSON of `navigator.credentials.create()`, by the first algorithm offered of ours."""
        __tracebackhide__ = True
        with ceremonies.reading(options) as asked:
            party, origin = self._site(asked["rp"].get("id"))
            challenge, user = keys.decode(asked["challenge"]), keys.decode(asked["user"]["id"])
            offered = [each["alg"] for each in asked["pubKeyCredParams"]] or [*ALGORITHMS.values()]
            excluded = [keys.decode(each["id"]) for each in asked.get("excludeCredentials") or ()]
            selection = asked.get("authenticatorSelection") or {}
            resident = selection.get("residentKey")
            discoverable = resident in ("required", "preferred") or (
                not resident and bool(selection.get("requireResidentKey"))
            )
            wants_properties = (asked.get("extensions") or {}).get("credProps")
        if self._tampering == "counter_back":
            raise _refused("a new credential has no count to go back on", "tamper after register()")
        if any(each.party == party and each.id in excluded for each in self._credentials):
            cause = "excludeCredentials names a credential that this authenticator holds"
            raise _refused(cause, "register with a second one: hermetic.Passkey(device=2)")
        name = (self._device, party, user, serial := next(self._serial))
        is_rsa = _choose(algorithm, offered) == ALGORITHMS["RS256"]
        key = keys.rsa_key(2 + 8 * self._device + serial) if is_rsa else keys.elliptic(*name)
        made = _Credential(keys.derived(32, "credential", *name), party, user, key, discoverable)
        if discoverable:  # An authenticator keeps one for each account.
            self._credentials = [
                each
                for each in self._credentials
                if (each.party, each.user, each.discoverable) != (party, user, True)
            ]
        self._credentials.append(made)

        client = self._client_data("webauthn.create", challenge, origin)
        data = self._data(party, selection, _FIRST_COUNT, _ATTESTED)
        data += bytes(16) + len(made.id).to_bytes(2) + made.id + ceremonies.cose_key(key)
        statement: dict[str, Any] = {}
        # Without attestation nothing is signed, and no server could tell a wrong key.
        if asked.get("attestation") not in (None, "none") or self._tampering == "wrong_key":
            statement = {"alg": ceremonies.algorithm_of(key), "sig": self._sign(key, data, client)}
        attestation = {"fmt": "packed" if statement else "none", "attStmt": statement}
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        response = {
            "attestationObject": keys.encode(ceremonies.cbor(attestation | {"authData": data})),
            "publicKey": keys.encode(public),
            "publicKeyAlgorithm": ceremonies.algorithm_of(key),
            "transports": ["internal"],
        }
        results = {"credProps": {"rk": discoverable}} if wants_properties else {}
        return _as_json(made, client, data, response, results)

    def authenticate(self, options: Options, *, credential: str | None = None) -> dict[str, Any]:
        """The JSON of `navigator.credentials.get()`, by the newest that fits or that of this id."""
        __tracebackhide__ = True
        with ceremonies.reading(options) as asked:
            party, origin = self._site(asked.get("rpId"))
            challenge = keys.decode(asked["challenge"])
            allowed = [keys.decode(each["id"]) for each in asked.get("allowCredentials") or ()]
        fitting = [
            each
            for each in self._credentials
            if each.party == party
            and (each.id in allowed if allowed else each.discoverable)
            and credential in (None, keys.encode(each.id))
        ]
        if not fitting:
            which = "credential in allowCredentials" if allowed else "discoverable credential"
            fix = 'register first; without allowCredentials, with residentKey "required"'
            raise _refused(f"the authenticator holds no such {which} for {party}", fix)
        used = fitting[-1]
        used.count += 1
        client = self._client_data("webauthn.get", challenge, origin)
        counted = _FIRST_COUNT if self._tampering == "counter_back" else used.count
        data = self._data(party, asked, counted)
        response = {"signature": keys.encode(self._sign(used.key, data, client))}
        response |= {"userHandle": keys.encode(used.user)} if used.discoverable else {}
        return _as_json(used, client, data, response, {})

    def tamper(self, mode: str) -> None:
        """Spoil each answer in this one way, until `reset`."""
        __tracebackhide__ = True
        if self._attached:
            raise _not_in_a_page()
        self._tampering = choices.one_of(mode, _MODES, "way to tamper")

    def reset(self) -> None:
        """Answer honestly again. The credentials stay."""
        self._tampering = None

    def attach(self, page: "Page") -> None:
        """Give a Chromium tab a virtual authenticator, with a copy of the credentials so far."""
        __tracebackhide__ = True
        if self._tampering:
            raise _not_in_a_page()
        self._attached = True
        session = page.context.new_cdp_session(page)
        session.send("WebAuthn.enable")
        abilities = dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
        options = {"protocol": "ctap2", "transport": "internal", **abilities}
        added = session.send("WebAuthn.addVirtualAuthenticator", {"options": options})
        for each in self._credentials:
            plain = serialization.NoEncryption()
            private = each.key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, plain)
            binary = {"credentialId": each.id, "privateKey": private, "userHandle": each.user}
            copy: dict[str, Any] = {n: base64.b64encode(b).decode() for n, b in binary.items()}
            copy |= {"rpId": each.party, "signCount": each.count}
            copy |= {"isResidentCredential": each.discoverable}
            session.send("WebAuthn.addCredential", added | {"credential": copy})

    def _site(self, party: str | None) -> tuple[str, str]:
        __tracebackhide__ = True
        fix = 'set passkey.origin to that of the page, as "https://app.example.test"'
        if not (party or self.origin):
            raise _refused("the options name no relying party, and no origin is set", fix)
        parts = urlsplit(choices.address(self.origin or f"https://{party}", "the origin"))
        host = parts.hostname or ""
        if party and not f".{host}".endswith(f".{party}"):
            raise _refused(f"a page on {host} may not use the relying party {party}", fix)
        return party or host, f"{parts.scheme}://{parts.netloc}"

    def _client_data(self, kind: str, challenge: bytes, origin: str) -> bytes:
        if self._tampering == "wrong_challenge":
            challenge = keys.derived(32, "another challenge", challenge)
        if self._tampering == "wrong_origin":  # Which also catches a check by prefix.
            parts = urlsplit(origin)
            origin = f"{parts.scheme}://{parts.hostname}.another.test"
        members = {"type": kind, "challenge": keys.encode(challenge), "origin": origin}
        return keys.decode(keys.packed({**members, "crossOrigin": False}))

    def _data(self, party: str, asked: Mapping[str, Any], counted: int, flags: int = 0) -> bytes:
        party = "another.test" if self._tampering == "wrong_rp" else party
        if asked.get("userVerification") != "discouraged" and self._tampering != "unverified_user":
            flags |= _VERIFIED
        digest = hashlib.sha256(party.encode()).digest()
        return digest + bytes([flags | _PRESENT]) + counted.to_bytes(4)

    def _sign(self, key: keys.Key, data: bytes, client: bytes) -> bytes:
        if self._tampering == "wrong_key":
            if ceremonies.algorithm_of(key) == ALGORITHMS["ES256"]:
                key = keys.elliptic("another key")
            else:
                key = keys.rsa_key(0 if key is keys.rsa_key(1) else 1)
        return keys.sign(key, data + hashlib.sha256(client).digest())


def _choose(algorithm: str | None, offered: list[int]) -> int:
    __tracebackhide__ = True
    names = (
        ALGORITHMS if algorithm is None else [choices.one_of(algorithm, ALGORITHMS, "algorithm")]
    )
    for number in offered:
        if number in [ALGORITHMS[name] for name in names]:
            return number
    cause = f"the server offers the algorithms {offered}, and not {' or '.join(names)}"
    raise _refused(cause, "offer -7 (ES256) or -257 (RS256) in pubKeyCredParams")


def _as_json(
    used: _Credential, client: bytes, data: bytes, response: Mapping[str, Any], results: object
) -> dict[str, Any]:
    common = {"clientDataJSON": keys.encode(client), "authenticatorData": keys.encode(data)}
    return {
        "id": keys.encode(used.id),
        "rawId": keys.encode(used.id),
        "type": "public-key",
        "authenticatorAttachment": "platform",
        "response": {**common, **response},
        "clientExtensionResults": results,
    }


def _refused(cause: str, fix: str) -> HermeticError:
    return HermeticError("X_INVARIANT", cause, fix)


def _not_in_a_page() -> HermeticError:
    fix = "send what passkey.authenticate() returns with `api`, in a test that does not attach"
    return _refused("a browser's authenticator cannot be tampered with", fix)
