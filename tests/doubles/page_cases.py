import pytest
import webauthn
from test_passkey import creation, register, verified

import hermetic

CREATE = """async options => (await navigator.credentials.create(
    {publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(JSON.parse(options))})).toJSON()"""
GET = """async options => (await navigator.credentials.get(
    {publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options)})).toJSON()"""


def test_in_a_browser(page, idp, passkey, deploy):
    idp.add_user("ann@example.test")
    passkey.origin = deploy.url.replace("127.0.0.1", "localhost")
    page.goto(f"{passkey.origin}/login")
    assert page.get_by_role("heading").inner_text().startswith("ann@example.test")

    site = {"expected_rp_id": "localhost", "expected_origin": passkey.origin}
    stored = register(passkey, site=site)
    passkey.attach(page)
    allowed = {
        "type": "public-key",
        "id": webauthn.helpers.bytes_to_base64url(stored.credential_id),
    }
    made = page.evaluate(GET, {"challenge": "AAAA", "allowCredentials": [allowed]})
    assert verified(made, bytes(3), stored, 1, site) > 1
    options = creation(site)
    made = page.evaluate(CREATE, webauthn.options_to_json(options))
    webauthn.verify_registration_response(
        credential=made, expected_challenge=options.challenge, **site
    )
    with pytest.raises(hermetic.HermeticError, match="cannot be tampered"):
        passkey.tamper("wrong_key")
