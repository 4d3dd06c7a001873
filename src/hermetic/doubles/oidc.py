"""OpenID Connect's authorization code flow, as a provider speaks it."""

import base64
import hashlib
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlencode

from hermetic import redact
from hermetic.doubles import keys
from hermetic.network.messages import Request

Claims = dict[str, Any]

TAMPERED: dict[str, Claims] = {
    "wrong_audience": {"aud": "another-client"},
    "wrong_issuer": {"iss": "https://another-issuer.test"},
    "wrong_nonce": {"nonce": "another-nonce"},
    "wrong_key": {},
    "expired": {},
    "unverified_email": {"email_verified": False},
}
_HOUR = 3600
_LIFETIMES = {"code": 600, "access_token": _HOUR, "refresh_token": 30 * 24 * _HOUR}
_KEY_ID = "hermetic-1"
_VERIFIER = re.compile(r"[\w.~-]{43,128}", re.A)
_PROFILE = (
    "name family_name given_name middle_name nickname preferred_username profile picture website"
    " gender birthdate zoneinfo locale updated_at"
)
_NEEDS_SCOPE = dict.fromkeys(_PROFILE.split(), "profile") | {
    "email": "email",
    "email_verified": "email",
    "phone_number": "phone",
    "phone_number_verified": "phone",
    "address": "address",
}


class Refusal(Exception):
    def __init__(self, error: str, description: str, status: int = 400) -> None:
        self.error, self.description, self.status = error, description, status


@dataclass(frozen=True, repr=False)
class _Grant:
    user: Claims
    asked: dict[str, str]
    """The parameters of the authorization request."""
    signed_in: int
    ends: float = 0


class Provider:
    def __init__(self, current_user: Callable[[], Claims | None]) -> None:
        self.issuer, self.client_id = "https://idp.test", "fake-client"
        self.client_secret: str | None = None
        self.redirect_uris: Sequence[str] | None = None
        self.tampering: str | None = None
        self._current_user = current_user
        self._grants: dict[tuple[str, str], _Grant] = {}
        self._serial = count()

    def metadata(self) -> Claims:
        methods = ["client_secret_basic", "client_secret_post", "none"]
        return {
            "issuer": self.issuer,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "subject_types_supported": ["public"],
            "scopes_supported": ["openid", "offline_access", *sorted({*_NEEDS_SCOPE.values()})],
            "id_token_signing_alg_values_supported": ["RS256"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": methods,
        }

    def key_set(self, _: Request) -> Claims:
        n, e = map(keys.encode, keys.modulus_and_exponent(keys.rsa_key(0)))
        key = {"kty": "RSA", "use": "sig", "alg": "RS256", "kid": _KEY_ID, "n": n, "e": e}
        return {"keys": [key]}

    def authorize(self, asked: dict[str, str]) -> str:
        """Where the browser goes next. It is sent nowhere for a client or address not known."""
        __tracebackhide__ = True
        back = asked.get("redirect_uri", "")
        self._check_client_id(asked.get("client_id"), 400)
        if not re.fullmatch(r"[A-Za-z][\w+.-]*:/[!\"$-~]+", back, re.A):
            raise Refusal("invalid_request", "redirect_uri is not an absolute URL with no fragment")
        if self.redirect_uris is not None and back not in self.redirect_uris:
            raise Refusal("invalid_request", f"the redirect_uri {back} is not registered")
        try:
            answer = {"code": self._issue("code", self._consent(asked))}
        except Refusal as refusal:
            answer = {"error": refusal.error, "error_description": refusal.description}
        answer |= {"state": asked["state"]} if "state" in asked else {}
        return back + ("&" if "?" in back else "?") + urlencode(answer)

    def _consent(self, asked: dict[str, str]) -> _Grant:
        __tracebackhide__ = True
        if asked.get("response_type") != "code":
            raise Refusal("unsupported_response_type", "response_type must be code")
        if asked.get("response_mode", "query") != "query":
            raise Refusal("invalid_request", "response_mode must be query")
        if "code_challenge" in asked and asked.get("code_challenge_method") != "S256":
            raise Refusal("invalid_request", "code_challenge_method must be S256")
        if (user := self._current_user()) is None:
            raise Refusal("access_denied", "the user declined")
        return _Grant(user, asked, int(time.time()))

    def token(self, request: Request) -> Claims:
        form = dict(parse_qsl(request.text))
        self._check_client(request, form)
        if form.get("grant_type") == "authorization_code":
            grant = self._spend("code", form)
            _check_exchange(grant.asked, form)
            extra = {"nonce": grant.asked.get("nonce")}
        elif form.get("grant_type") == "refresh_token":
            grant, extra = self._spend("refresh_token", form), {}
        else:
            raise Refusal("unsupported_grant_type", "use authorization_code or refresh_token")
        scope = grant.asked.get("scope", "")
        answer: Claims = {"token_type": "Bearer", "expires_in": _HOUR, "scope": scope}
        answer |= {kind: self._issue(kind, grant) for kind in ("access_token", "refresh_token")}
        if "openid" in scope.split():
            half = hashlib.sha256(answer["access_token"].encode()).digest()[:16]
            session = {"at_hash": keys.encode(half), "auth_time": grant.signed_in}
            answer["id_token"] = self.id_token(_in_scope(grant) | extra | session)
        return answer

    def userinfo(self, request: Request) -> Claims:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        grant = self._grants.get(("access_token", token))
        if scheme.lower() != "bearer" or not grant or time.time() >= grant.ends:
            raise Refusal("invalid_token", "the access token is unknown or has expired", 401)
        tampered = TAMPERED["unverified_email"] if self.tampering == "unverified_email" else {}
        return _in_scope(grant) | tampered

    def id_token(self, claims: Claims) -> str:
        """A claim that is None is left out."""
        now = int(time.time())
        claims = {
            "iss": self.issuer,
            "aud": self.client_id,
            "iat": now,
            "exp": now + _HOUR,
        } | claims
        claims |= TAMPERED.get(self.tampering or "", {})
        if self.tampering == "expired":  # By more than any verifier's leeway.
            claims |= {"iat": now - 2 * _HOUR, "exp": now - _HOUR}
        header = keys.packed({"alg": "RS256", "typ": "JWT", "kid": _KEY_ID})
        signed = f"{header}.{keys.packed({n: c for n, c in claims.items() if c is not None})}"
        key = keys.rsa_key(1 if self.tampering == "wrong_key" else 0)
        redact.remember(token := f"{signed}.{keys.encode(keys.sign(key, signed.encode()))}")
        return token

    def _issue(self, kind: str, grant: _Grant) -> str:
        token = keys.secret(kind, self.issuer, grant.user["sub"], next(self._serial))
        self._grants[kind, token] = replace(grant, ends=time.time() + _LIFETIMES[kind])
        return token

    def _spend(self, kind: str, form: dict[str, str]) -> _Grant:
        grant = self._grants.pop((kind, form.get(kind, "")), None)
        if not grant:
            raise Refusal("invalid_grant", f"the {kind} is unknown, or was used before")
        if time.time() >= grant.ends:
            raise Refusal("invalid_grant", f"the {kind} has expired")
        return grant

    def _check_client_id(self, given: str | None, status: int) -> None:
        if given != self.client_id:
            raise Refusal("invalid_client", f"the client is {self.client_id}, not {given}", status)

    def _check_client(self, request: Request, form: dict[str, str]) -> None:
        client, secret = form.get("client_id"), form.get("client_secret")
        scheme, _, basic = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            client = secret = None
            with suppress(ValueError):
                client, secret = base64.b64decode(basic).decode().split(":", 1)
                # The standard has them form-encoded, and many clients leave that out.
                client = client if client == self.client_id else unquote_plus(client)
                secret = secret if secret == self.client_secret else unquote_plus(secret)
        self._check_client_id(client, 401)
        if self.client_secret not in (None, secret):
            raise Refusal("invalid_client", "the client's secret is wrong", 401)


def _check_exchange(asked: dict[str, str], form: dict[str, str]) -> None:
    if form.get("redirect_uri") != asked["redirect_uri"]:
        raise Refusal("invalid_grant", "redirect_uri is not the one that the code was sent to")
    verifier, challenge = form.get("code_verifier"), None
    if verifier is not None:
        if not _VERIFIER.fullmatch(verifier):
            raise Refusal("invalid_grant", "code_verifier must be 43 to 128 unreserved characters")
        challenge = keys.encode(hashlib.sha256(verifier.encode()).digest())
    if challenge != asked.get("code_challenge"):
        raise Refusal("invalid_grant", "code_verifier does not match code_challenge")


def _in_scope(grant: _Grant) -> Claims:
    scopes = [None, *grant.asked.get("scope", "").split()]
    given = {name: claim for name, claim in grant.user.items() if claim is not None}
    return {name: claim for name, claim in given.items() if _NEEDS_SCOPE.get(name) in scopes}
