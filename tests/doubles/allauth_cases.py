import pytest
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from django.core.exceptions import ValidationError
from django.test import Client, RequestFactory


@pytest.fixture
def idp(idp):
    idp.configure(issuer="https://login.vendor.test", client_id="shop", client_secret="of the shop")
    idp.add_user("ann@example.test", preferred_username="ann")
    return idp


def signs_in(idp):
    client = Client()
    client.get(idp.authorize(client.post("/accounts/oidc/vendor/login/")))
    return "_auth_user_id" in client.session


def test_honest(idp):
    assert signs_in(idp)


@pytest.mark.parametrize("mode", ["wrong_audience", "wrong_issuer", "expired", "unverified_email"])
def test_refused_until_reset(idp, mode):
    idp.tamper(mode)
    assert not signs_in(idp)
    if mode != "unverified_email":  # That account now waits for its mail to be confirmed.
        idp.reset()
        assert signs_in(idp)


@pytest.mark.parametrize("mode", ["wrong_key", "wrong_nonce"])
def test_allauth_checks_neither_in_the_code_flow(idp, mode):
    idp.tamper(mode)
    assert signs_in(idp)


@pytest.mark.filterwarnings("ignore:Passing a key that is not")  # allauth's use of PyJWT.
def test_it_checks_the_key_of_a_token_that_a_client_hands_in(idp):
    request = RequestFactory().get("/")
    provider = get_adapter().get_provider(request, "vendor")
    login = provider.verify_token(request, {"id_token": idp.id_token()})
    assert login.user.email == "ann@example.test"
    idp.tamper("wrong_key")
    with pytest.raises((ValidationError, OAuth2Error)):
        provider.verify_token(request, {"id_token": idp.id_token()})
