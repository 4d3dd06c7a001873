"""The `idp` fixture's object: an OpenID provider behind the network's mocks."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from hermetic import redact
from hermetic.doubles import choices, keys
from hermetic.doubles.oidc import TAMPERED, Claims, Provider, Refusal
from hermetic.errors import HermeticError
from hermetic.network.handle import Network
from hermetic.network.messages import Request, Response
from hermetic.network.mocks import normalised

_PATHS = {
    "discovery": "/.well-known/openid-configuration",
    "jwks_uri": "/.well-known/jwks.json",
    "authorization_endpoint": "/authorize",
    "token_endpoint": "/token",
    "userinfo_endpoint": "/userinfo",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "authorization, *",
}


class Idp:
    """Answers for as long as the test or fixture that made it lasts."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._provider = Provider(lambda: None if self._declines else self._user(None))
        self._users: list[Claims] = []
        self._chosen: Claims | None = None
        self._declines = False
        self._moved: dict[str, str] = {}
        self._urls: dict[str, str] = {}
        self.configure()

    def __repr__(self) -> str:
        return f"<Idp {self.issuer}>"

    @property
    def issuer(self) -> str:
        return self._provider.issuer

    @property
    def client_id(self) -> str:
        return self._provider.client_id

    def configure(
        self,
        *,
        issuer: str | None = None,
        client_id: str | None = None,
        client_secret: str | None = None,
        redirect_uris: Sequence[str] | None = None,
        endpoints: Mapping[str, str] | None = None,
    ) -> None:
        """Play the provider that the app is set up for. What is left out stays as it is.

        Any secret and any redirect URI pass until they are given. `endpoints` are URLs by their
        names in the discovery document, for an app that does not read it.
        """
        __tracebackhide__ = True
        provider = self._provider
        for name, url in (endpoints or {}).items():
            self._moved[choices.one_of(name, _PATHS, "endpoint")] = choices.address(url, name)
        if issuer is not None:
            provider.issuer = choices.address(issuer, "the issuer")
        provider.client_id = client_id or provider.client_id
        if client_secret is not None:
            redact.remember(client_secret)
            provider.client_secret = client_secret
        if redirect_uris is not None:
            one = isinstance(redirect_uris, str)
            provider.redirect_uris = [str(redirect_uris)] if one else list(redirect_uris)
        for name, path in _PATHS.items():
            url = self._moved.get(name, self.issuer.rstrip("/") + path)
            if url != self._urls.get(name):
                self._urls[name] = url
                self._network.mock(f"{url}*", self._answer)

    def add_user(self, email: str, **claims: Any) -> Claims:
        """Returns the user's claims. The first user is the one who signs in, until another is chosen."""
        __tracebackhide__ = True
        if not isinstance(email, str):
            cause = f"a user's email is text, not a {type(email).__name__}"
            raise HermeticError("X_INVARIANT", cause, 'write idp.add_user("ann@example.test")')
        user: Claims = {"sub": keys.derived(10, "user", email).hex(), "email": email}
        user = _writable(user | {"email_verified": True} | claims)
        if any(other["sub"] == user["sub"] for other in self._users):
            cause = f"the provider already has a user with the sub of {email}"
            raise HermeticError("X_INVARIANT", cause, 'give the second one sub="another"')
        self._users.append(user)
        return user

    def sign_in_as(self, user: str | Claims | None) -> None:
        """By email, by `sub` or by claims. With None, the user declines."""
        __tracebackhide__ = True
        self._chosen = None if user is None else self._user(user)
        self._declines = user is None

    def id_token(self, user: str | Claims | None = None, **claims: Any) -> str:
        """A signed token, with no redirect. `claims` add to the user's; None takes one away."""
        __tracebackhide__ = True
        return self._provider.id_token(_writable(self._user(user) | claims))

    def authorize(self, redirect: Any) -> str:
        """Follow the app's redirect (a response or its URL). Returns the app's URL to get next."""
        __tracebackhide__ = True
        url = getattr(redirect, "headers", {}).get("location", redirect)
        wanted = self._urls["authorization_endpoint"]
        if not choices.is_address(url) or self._endpoint(url) != "authorization_endpoint":
            went = url.partition("?")[0] if isinstance(url, str) else repr(url)
            cause = f"{went:.200} is no redirect to {wanted}"
            fix = "pass the response that leaves the app, or call idp.configure(issuer=...)"
            raise HermeticError("X_INVARIANT", cause, fix)
        try:
            return self._provider.authorize(Request("GET", url).query)
        except Refusal as refusal:
            cause = f"the provider refuses the app's redirect: {refusal.description}"
            fix = "correct the app, or call idp.configure(client_id=..., redirect_uris=[...])"
            raise HermeticError("X_INVARIANT", cause, fix) from None

    def tamper(self, mode: str) -> None:
        """Spoil each ID token in this one way, until `reset`."""
        __tracebackhide__ = True
        self._provider.tampering = choices.one_of(mode, TAMPERED, "way to tamper")

    def reset(self) -> None:
        """Issue honest tokens again."""
        self._provider.tampering = None

    def _user(self, named: str | Claims | None) -> Claims:
        __tracebackhide__ = True
        if not self._users:
            fix = 'call idp.add_user("ann@example.test") first'
            raise HermeticError("X_INVARIANT", "the identity provider has no users", fix)
        if named is None:
            return self._chosen or self._users[0]
        known = {str(user[name]): user for name in ("email", "sub") for user in self._users}
        name = str(named.get("sub")) if isinstance(named, dict) else named
        return known[choices.one_of(name, known, "user of the identity provider")]

    def _endpoint(self, url: str) -> str | None:
        bare = normalised(url.partition("?")[0])
        return next((name for name, at in self._urls.items() if normalised(at) == bare), None)

    def _answer(self, request: Request) -> Response:
        reply = partial(Response, headers=_HEADERS)
        name, provider = self._endpoint(request.url), self._provider
        handlers: dict[str, Callable[[Request], Claims]] = {
            "discovery": lambda _: provider.metadata() | self._listed(),
            "jwks_uri": provider.key_set,
            "token_endpoint": provider.token,
            "userinfo_endpoint": provider.userinfo,
        }
        try:
            if name is None:
                raise Refusal("not_found", f"the issuer is {self.issuer}", 404)
            if request.method == "OPTIONS":
                return reply(204)
            if name == "token_endpoint" and request.method != "POST":
                raise Refusal("invalid_request", "the token endpoint takes POST", 405)
            if name in handlers:
                return reply(json=handlers[name](request))
            back = provider.authorize(request.query | dict(parse_qsl(request.text)))
            return Response(302, headers=_HEADERS | {"Location": back})
        except Refusal as refusal:
            body = {"error": refusal.error, "error_description": refusal.description}
            scheme = "Bearer" if name == "userinfo_endpoint" else "Basic"
            ask = {"WWW-Authenticate": f'{scheme} realm="idp", error="{refusal.error}"'}
            return reply(
                refusal.status, json=body, headers=_HEADERS | (ask if refusal.status == 401 else {})
            )

    def _listed(self) -> dict[str, str]:
        return {name: url for name, url in self._urls.items() if name != "discovery"}


def _writable(claims: Claims) -> Claims:
    __tracebackhide__ = True
    try:
        json.dumps(claims)
    except (TypeError, ValueError) as error:
        fix = "give text, numbers, lists and dicts: str(user.id), or int(instant.timestamp())"
        raise HermeticError("X_INVARIANT", f"a claim is not JSON: {error}", fix) from None
    return claims
