import json
import random

import cbor2
import pytest
import webauthn
from webauthn.helpers import exceptions, structs

import hermetic
from hermetic.doubles import ceremonies, keys

SITE = {"expected_rp_id": "shop.test", "expected_origin": "https://shop.test"}
REASONS = {
    "wrong_origin": "origin",
    "wrong_challenge": "challenge",
    "wrong_rp": "RP ID",
    "wrong_key": "signature",
    "unverified_user": "verifi",
    "counter_back": "sign count",
}
RESIDENT = structs.AuthenticatorSelectionCriteria(
    resident_key=structs.ResidentKeyRequirement.REQUIRED
)


def creation(site=SITE, **more):
    return webauthn.generate_registration_options(
        rp_id=site["expected_rp_id"], rp_name="Shop", user_name="ann", **{"user_id": b"ann"} | more
    )


def register(passkey, algorithm=None, site=SITE, **more):
    options = creation(site, **more)
    made = passkey.register(webauthn.options_to_json(options), algorithm=algorithm)
    return webauthn.verify_registration_response(
        credential=made,
        expected_challenge=options.challenge,
        require_user_verification=True,
        **site,
    )


def named(stored):
    return [structs.PublicKeyCredentialDescriptor(id=stored.credential_id)]


def log_in(passkey, stored, count=1):
    options = webauthn.generate_authentication_options(
        rp_id="shop.test", allow_credentials=named(stored)
    )
    made = passkey.authenticate({"publicKey": json.loads(webauthn.options_to_json(options))})
    return verified(made, options.challenge, stored, count)


def verified(made, challenge, stored, count, site=SITE):
    return webauthn.verify_authentication_response(
        credential=made,
        expected_challenge=challenge,
        credential_public_key=stored.credential_public_key,
        credential_current_sign_count=count,
        require_user_verification=True,
        **site,
    ).new_sign_count


def refuses(words, call, *args, **keywords):
    with pytest.raises(hermetic.HermeticError, match=f"X_INVARIANT.*{words}"):
        call(*args, **keywords)


@pytest.mark.parametrize(("algorithm", "number"), [("ES256", -7), ("RS256", -257)])
def test_honest_and_tampered(passkey, algorithm, number):
    direct = structs.AttestationConveyancePreference.DIRECT
    assert register(passkey, algorithm, attestation=direct).fmt == "packed"
    stored = register(passkey, algorithm)
    assert (stored.fmt, cbor2.loads(stored.credential_public_key)[3]) == ("none", number)
    assert [stored.sign_count, log_in(passkey, stored), log_in(passkey, stored, 2)] == [1, 2, 3]
    for mode, reason in REASONS.items():
        passkey.tamper(mode)
        with pytest.raises(exceptions.InvalidAuthenticationResponse, match=reason):
            log_in(passkey, stored, 3)
        if mode != "counter_back":
            with pytest.raises(exceptions.InvalidRegistrationResponse, match=reason):
                register(passkey, algorithm)
    refuses("no count", register, passkey)
    refuses("cannot be tampered", passkey.attach, None)
    passkey.reset()
    assert log_in(passkey, stored, 3) > 3


def test_discoverable_credentials(passkey):
    anyone = {"rpId": "shop.test", "challenge": "AAAA"}
    register(passkey)
    refuses("no such discoverable", passkey.authenticate, anyone)
    replaced, ann = (register(passkey, authenticator_selection=RESIDENT) for _ in range(2))
    register(passkey, authenticator_selection=RESIDENT, user_id=b"bob")
    assert keys.decode(passkey.authenticate(anyone)["response"]["userHandle"]) == b"bob"
    chosen = passkey.authenticate(anyone, credential=keys.encode(ann.credential_id))
    assert verified(chosen, bytes(3), ann, 1) == 2
    refuses("no such credential", log_in, passkey, replaced)
    refuses("other.test", passkey.authenticate, anyone | {"rpId": "other.test"})
    unverified = passkey.authenticate(anyone | {"userVerification": "discouraged"})
    assert keys.decode(unverified["response"]["authenticatorData"])[32] == 1
    assert repr(passkey) == "<Passkey with 3 credentials>"


def test_what_a_browser_refuses(passkey):
    stored = register(passkey)
    refuses("excludeCredentials", register, passkey, exclude_credentials=named(stored))
    second = register(hermetic.Passkey(device=2), exclude_credentials=named(stored))
    assert second.credential_public_key != stored.credential_public_key
    refuses("not ES256 or RS256", register, passkey, supported_pub_key_algs=[-8])
    refuses("no algorithm", register, passkey, "EdDSA")
    refuses("no relying party", passkey.authenticate, {"challenge": "AAAA"})
    refuses("lack 'rp'", passkey.register, {})
    for bad in (creation(), "{", "[" * 100_000, {"rpId": "shop.test", "challenge": b"raw"}):
        refuses("not WebAuthn's options", passkey.authenticate, bad)
    passkey.origin = "https://myshop.test"
    refuses("may not use", register, passkey)
    passkey.origin = "https://www.shop.test:8443/"
    assert register(passkey, site=SITE | {"expected_origin": "https://www.shop.test:8443"})


def test_our_cbor_is_that_of_cbor2():
    draw = random.Random(1)
    for size in [0, 23, 24, 255, 256, 65535, *(draw.randrange(600) for _ in range(50))]:
        content = {size: draw.randbytes(size), -1 - size: {"é" * (size // 2): -size}}
        assert ceremonies.cbor(content) == cbor2.dumps(content)
