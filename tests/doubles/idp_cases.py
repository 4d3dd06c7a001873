import random
import re
import uuid
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
import requests

import hermetic

BACK = "https://shop.test/callback?from=idp"
# The example of RFC 7636, appendix B.
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
ASKED = {"client_id": "fake-client", "redirect_uri": BACK, "response_type": "code", "state": "a &b"}
ASKED |= {"scope": "openid email", "code_challenge": CHALLENGE, "code_challenge_method": "S256"}


@pytest.fixture
def idp(idp):
    idp.add_user("ann@example.test", name="Ann", roles=["admin"])
    idp.add_user("bob@example.test", sub="bob")
    return idp


def signed_in(api, idp):
    return api.get(idp.authorize(api.get("/login")), follow_redirects=True)


def link(**changes):
    asked = {name: given for name, given in (ASKED | changes).items() if given}
    return f"https://idp.test/authorize?{urlencode(asked)}"


def answer(idp, **changes):
    return dict(parse_qsl(urlsplit(idp.authorize(link(**changes))).query))


def exchange(code, auth=None, **changes):
    form = {"grant_type": "authorization_code", "client_id": "fake-client", "code": code}
    form |= {"redirect_uri": BACK, "code_verifier": VERIFIER} | changes
    return requests.post("https://idp.test/token", form, auth=auth).json()


def userinfo(tokens):
    bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
    return requests.get("https://idp.test/userinfo", headers=bearer)


def refuses(words, call, *args, **keywords):
    with pytest.raises(hermetic.HermeticError, match=f"(?s)X_INVARIANT.*{words}"):
        call(*args, **keywords)


def test_authlib_signs_in_the_first_user_or_the_chosen_one(api, idp):
    assert "ann@example.test, verified (True, True)" in signed_in(api, idp).text
    idp.sign_in_as("bob")
    assert "bob@example.test" in signed_in(api, idp).text
    idp.sign_in_as(None)
    assert "access_denied" in signed_in(api, idp).text


def test_api_goes_to_the_provider_and_back(api, idp, network):
    api.headers["X-Ours"], api.cookies["ours"] = "1", "1"
    response = api.get("/login", follow_redirects=True)
    assert "ann@example.test" in response.text
    assert [each.url.path for each in response.history] == ["/login", "/authorize", "/callback"]
    [visit] = (sent for sent in network.requests if "/authorize" in sent.url)
    assert visit.headers == {"host": "idp.test"}


@pytest.mark.parametrize(
    ("mode", "reason"),
    [
        ("wrong_audience", "'aud'|'azp'"),  # Older versions of Authlib check the second first.
        ("wrong_issuer", "'iss'"),
        ("wrong_nonce", "'nonce'"),
        ("wrong_key", "bad_signature"),
        ("expired", "expired"),
    ],
)
def test_authlib_refuses_until_reset(api, idp, mode, reason):
    idp.tamper(mode)
    refused = signed_in(api, idp)
    assert (refused.status_code, bool(re.search(reason, refused.text))) == (401, True), refused.text
    idp.reset()
    assert signed_in(api, idp).status_code == 200


@pytest.mark.asyncio
async def test_authlib_leaves_an_unverified_email_to_the_app(api, idp):
    idp.tamper("unverified_email")
    assert "verified (False, False)" in signed_in(api, idp).text


def test_a_code_works_once_and_for_ten_minutes(idp, clock):
    first, late = answer(idp), answer(idp)
    assert (first["state"], first["from"]) == ("a &b", "idp")
    clock.advance("599s")
    assert "id_token" in exchange(first["code"])
    assert "used before" in exchange(first["code"])["error_description"]
    clock.advance("1s")
    assert "expired" in exchange(late["code"])["error_description"]


def test_an_exchange_must_match_its_authorization(idp):
    for asked, sent, error in [
        ({}, {"redirect_uri": "https://shop.test/other"}, "invalid_grant"),
        ({}, {"code_verifier": "x" * 43}, "invalid_grant"),
        ({}, {"code_verifier": "short"}, "invalid_grant"),
        ({}, {"code_verifier": None}, "invalid_grant"),
        ({"code_challenge": None}, {}, "invalid_grant"),
        ({"code_challenge": None}, {"code_verifier": None}, None),
        ({}, {"client_id": "another"}, "invalid_client"),
        ({}, {"grant_type": "password"}, "unsupported_grant_type"),
    ]:
        assert exchange(answer(idp, **asked)["code"], **sent).get("error") == error, (asked, sent)


def test_a_secret_is_checked_once_it_is_given(idp):
    idp.configure(client_secret="a+b c")
    for auth, sent, error in [
        (("fake-client", "a+b c"), None, None),
        (("fake-client", "a%2Bb+c"), None, None),
        (None, "a+b c", None),
        (("fake-client", "other"), None, "invalid_client"),
        (None, None, "invalid_client"),
    ]:
        assert exchange(answer(idp)["code"], auth, client_secret=sent).get("error") == error


def test_userinfo_keeps_to_the_scope_and_tokens_are_refreshed(idp, clock):
    tokens = exchange(answer(idp)["code"])
    assert userinfo(tokens).json().keys() == {"sub", "email", "email_verified", "roles"}
    clock.advance("1h")
    assert "invalid_token" in userinfo(tokens).headers["WWW-Authenticate"]
    refresh = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    assert userinfo(exchange(None, **refresh)).json()["email"] == "ann@example.test"
    assert exchange(None, **refresh)["error"] == "invalid_grant"
    assert "id_token" not in exchange(answer(idp, scope="email")["code"])


def test_a_bad_authorization_request(idp):
    assert answer(idp, response_type="token")["error"] == "unsupported_response_type"
    assert "S256" in answer(idp, code_challenge_method="plain")["error_description"]
    assert "query" in answer(idp, response_mode="form_post")["error_description"]
    refuses("the client is fake-client", answer, idp, client_id="another")
    refuses("absolute URL", answer, idp, redirect_uri="/callback")
    idp.configure(redirect_uris=BACK)
    assert requests.get(link(), allow_redirects=False).headers["Location"].startswith(BACK)
    refused = requests.get(link(redirect_uri="https://shop.test/"), allow_redirects=False)
    assert (refused.status_code, "Location" in refused.headers) == (400, False)
    assert requests.get("https://idp.test/token").status_code == 405
    assert requests.options("https://idp.test/token").headers["Access-Control-Allow-Origin"] == "*"


def test_another_issuer_and_a_token_with_no_redirect(idp, clock):
    issuer, certificates = "https://login.vendor.test/realm/", "https://keys.vendor.test/certs"
    idp.configure(issuer=issuer, client_id="shop", endpoints={"jwks_uri": certificates})
    found = requests.get(f"{issuer}.well-known/openid-configuration").json()
    assert (found["issuer"], found["jwks_uri"]) == (issuer, certificates)
    assert requests.get("https://idp.test/userinfo").status_code == 404
    token = idp.id_token("bob@example.test", org="acme", email=None)
    key = jwt.PyJWKClient(certificates).get_signing_key_from_jwt(token)
    claims = jwt.decode(token, key, ["RS256"], audience=idp.client_id, issuer=issuer)
    assert (claims["sub"], claims["org"], "email" in claims) == ("bob", "acme", False)
    assert claims["iat"] == int(clock.now().timestamp())


def test_mistakes(idp, api, network):
    refuses('did you mean "ann@example.test"', idp.sign_in_as, "anne@example.test")
    refuses("no user", idp.id_token, {"sub": "carl"})
    refuses('did you mean "wrong_audience"', idp.tamper, "wrong-audience")
    refuses("already has", idp.add_user, "ann@example.test")
    refuses("is text", idp.add_user, {"email": "carl@example.test"})
    refuses("not JSON", idp.id_token, sub=uuid.uuid4())
    refuses("not a URL", idp.configure, issuer="idp.test")
    refuses("not a URL", idp.configure, issuer="https://[idp.test")
    refuses("200 OK.* is no redirect", idp.authorize, api.get("/"))
    refuses("is no redirect", idp.authorize, "https://login.vendor.test/authorize?a=b")
    refuses("no users", hermetic.Idp(network).id_token)
    assert repr(idp) == "<Idp https://idp.test>"


def test_the_tests_own_randomness_is_left_alone(request):
    from hermetic.determinism import randomness

    randomness.seed(1)
    undisturbed = random.random(), uuid.uuid4()
    randomness.seed(1)
    idp, passkey, push = map(request.getfixturevalue, ("idp", "passkey", "push"))
    idp.id_token(), answer(idp), push.subscribe()
    options = {"rp": {"id": "a.test"}, "user": {"id": "AA"}, "challenge": "AA"}
    passkey.register(options | {"pubKeyCredParams": []})
    assert (random.random(), uuid.uuid4()) == undisturbed


def test_fails_with_tokens_in_its_report(idp, push):
    tokens = exchange(answer(idp)["code"])
    shown = [tokens[name] for name in ("access_token", "refresh_token", "id_token")]
    shown += [answer(idp)["code"], push.subscribe()["keys"]["auth"]]
    with open("issued", "w") as file:  # noqa: PTH123
        print(*shown, file=file)
    pytest.fail(f"issued: {' '.join(shown)}")


def test_fails_when_nobody_can_sign_in(network):
    hermetic.Idp(network)
    with pytest.raises(requests.ConnectionError):
        requests.get(link())


class TestAnAppThatFetchesKeysAsItStarts:
    @pytest.fixture(scope="class")
    @staticmethod
    def fetched(network):
        hermetic.Idp(network)
        return jwt.PyJWKSet.from_dict(requests.get("https://idp.test/.well-known/jwks.json").json())

    def test_they_are_those_of_the_tests_provider(self, fetched, idp):
        token = exchange(answer(idp)["code"])["id_token"]
        assert jwt.decode(token, fetched.keys[0], ["RS256"], audience=idp.client_id)["email"]
