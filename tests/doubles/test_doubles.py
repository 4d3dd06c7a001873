"""`idp`, `passkey` and `push`, before outside verifiers. The projects' tests are in *_cases.py."""

import hashlib
import json
from pathlib import Path

import pytest

from hermetic.doubles import keys
from hermetic.doubles.passkey import Passkey

HERE = Path(__file__).parent
SETTINGS = """
SECRET_KEY = "for tests"
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in ("contenttypes", "auth", "sessions")),
    "allauth", "allauth.account", "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
ACCOUNT_SIGNUP_FIELDS = ["email*", "username*"]
ACCOUNT_EMAIL_VERIFICATION = "mandatory"
VENDOR = {"server_url": "https://login.vendor.test", "oauth_pkce_enabled": True}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [
    {"provider_id": "vendor", "client_id": "shop", "secret": "of the shop", "settings": VENDOR}
]}}
"""
URLS = """
from django.urls import include, path

urlpatterns = [path("accounts/", include("allauth.urls"))]
"""


def cases(project, *names):
    for name in names:
        project.write(f"test_{name}.py", (HERE / f"{name}_cases.py").read_text())


def test_authlib_webauthn_and_pywebpush(project):
    project.configure('[tool.hermetic]\napp = "shop:app"')
    project.write("shop.py", (HERE / "shop.py").read_text())
    cases(project, "idp", "passkey", "push", "page")
    project.plugins("asyncio")
    run = project.pytest("-o", "asyncio_default_fixture_loop_scope=function", "--showlocals")
    run.expect(passed=30, failed=3)
    for name in ("with_tokens_in_its_report", "when_nobody_can", "with_another_devices_keys"):
        assert f"::test_fails_{name}" in run.stdout
    assert "X_INVARIANT: the identity provider has no users" in run.stdout
    assert "X_TEST_PUSH_UNREADABLE" in run.stdout
    assert "issued: *** *** *** *** ***" in run.stdout
    for token in (project.root / "issued").read_text().split():
        assert token not in run.output


@pytest.mark.in_full
def test_django_allauth(project):
    project.configure('[tool.hermetic.database]\nmigrate = { django = "settings" }')
    project.write("settings.py", SETTINGS)
    project.write("urls.py", URLS)
    cases(project, "allauth")
    project.pytest().expect(passed=8)


def test_keys_and_signatures_are_the_same_on_every_run():
    passkey = Passkey()
    options = {"rp": {"id": "a.test"}, "user": {"id": "AA"}, "challenge": "AA"}
    options |= {"pubKeyCredParams": [], "attestation": "direct", "extensions": {"credProps": True}}
    made = [passkey.register(options, algorithm=name) for name in ("ES256", "RS256")]
    assert made[0]["clientExtensionResults"] == {"credProps": {"rk": False}}
    assert hashlib.sha256(json.dumps(made).encode()).hexdigest()[:12] == "11d823bda881"


def test_each_rsa_key_has_two_primes():
    for number in range(11):  # The first prime, with each of the others.
        numbers = keys.rsa_key(number).private_numbers()
        assert numbers.public_numbers.n.bit_length() == 2048
        assert pow(7, numbers.q - 1, numbers.q) == pow(7, numbers.p - 1, numbers.p) == 1


@pytest.mark.in_full
def test_openssl_finds_the_rsa_keys_sound():
    for number in range(11):
        assert keys.rsa_key(number).private_numbers().private_key().key_size == 2048
