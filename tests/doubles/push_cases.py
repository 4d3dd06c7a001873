import json
import random
import time

import http_ece
import pytest
import pywebpush
import requests
from py_vapid import Vapid

import hermetic
from hermetic.doubles import keys, webpush

OURS, OTHER = Vapid(keys.elliptic("ours")), Vapid(keys.elliptic("other"))
PUBLIC = keys.encode(keys.point(OURS.private_key))


def send(subscription, data="hello", key=OURS, claims=(), **more):
    claims = {"sub": "mailto:shop@example.test", **dict(claims)}
    try:
        return pywebpush.webpush(subscription, data, key, claims, **more)
    except pywebpush.WebPushException as error:
        return error.response


def test_each_device_reads_its_own(push):
    german, plain = push.subscribe(locale="de", server_key=PUBLIC), push.subscribe()
    assert plain.keys() == {"endpoint", "expirationTime", "keys"}
    message = json.dumps({"title": "Grüße", "body": german["locale"]})
    sent = send(german, message, ttl=30, headers={"Urgency": "high", "Topic": "news"})
    assert sent.status_code == 201
    for data in ("just text", '{"notification": {"title": "Nested"}}', None):
        send(plain, data)
    (shown,) = push.sent_to(german)
    assert (shown.title, shown.body, shown.locale) == ("Grüße", "de", "de")
    assert (shown.ttl, shown.urgency, shown.topic) == (30, "high", "news")
    assert [each.title for each in push.sent_to(plain)] == [None, "Nested", None]
    assert (push.deliveries[1].text, push.deliveries[3].data) == ("just text", b"")


def test_any_payload_up_to_the_limit_arrives(push):
    device, draw = push.subscribe(service="https://push.vendor.test/send/"), random.Random(1)
    sent = [b"\2\0", b"\0", draw.randbytes(3993), draw.randbytes(draw.randrange(1, 3993))]
    statuses = [send(device, data).status_code for data in [*sent, bytes(3994)]]
    assert (statuses, [each.data for each in push.deliveries]) == ([201] * 4 + [413], sent)


def test_what_the_service_refuses(push, clock):
    device, now = push.subscribe(server_key=PUBLIC), int(time.time())
    for mistake, refusal in [
        ({"key": OTHER}, "403: the VAPID key"),
        ({"claims": {"aud": "https://other.test"}}, "403: the VAPID audience"),
        ({"claims": {"exp": now + 86401}}, "403: the VAPID token has expired, or"),
        ({"headers": {"Urgency": "now"}}, "400: the urgency"),
        ({"content_encoding": "aesgcm"}, "415"),
    ]:
        assert send(device, **mistake).status_code == int(refusal[:3])
        assert push.refusals.pop().startswith(refusal)

    def posted(authorization, ttl="0"):
        headers = {"Authorization": authorization, "TTL": ttl}
        requests.post(device["endpoint"], headers=headers)
        return push.refusals.pop() if push.refusals else "taken"

    claims = {"aud": "https://push.test", "sub": "mailto:shop@example.test", "exp": now + 60}
    honest, other = (key.sign(claims)["Authorization"] for key in (OURS, OTHER))
    lax = Vapid(OURS.private_key, {"no-strict": True})
    assert "subject" in posted(lax.sign(claims | {"sub": "shop"})["Authorization"])
    assert "signature" in posted(f"{other.partition(',')[0]}, k={PUBLIC}")
    assert "signature" in posted(f"vapid t={keys.packed({'alg': 'none'})}.e30., k={PUBLIC}")
    assert "signature" in posted("vapid t=no, k=no")
    assert "401" in posted(None)
    assert "ttl" in posted(honest, None)
    assert not push.deliveries
    assert posted(honest) == "taken"
    clock.advance("60s")
    assert "expired" in posted(honest)


def test_one_scripted_status(push):
    gone, other = push.subscribe(), push.subscribe()
    push.fail_once(410, to=gone)
    assert [send(to).status_code for to in (other, gone, gone)] == [201, 410, 201]
    push.fail_once(429, retry_after=7)
    assert send(other).headers["Retry-After"] == "7"
    assert repr(push).startswith("<Push: 2 delivered, refused: ['410")


def test_the_example_of_rfc_8291():
    number = int.from_bytes(keys.decode("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"))
    device = keys.ec.derive_private_key(number, keys.ec.SECP256R1())
    shared = keys.decode("BTBZMqHH6r4Tts7J_aSIgg")
    body = keys.decode(
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmY"
        "WAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexS"
        "gSxsj_Qulcy4a-fN"
    )
    assert webpush.decrypt(body, device, shared) == b"When I grow up, I want to be a watermelon"
    for at in range(len(body)):
        with pytest.raises(ValueError):  # noqa: PT011
            webpush.decrypt(body[:at], device, shared)


def test_the_first_of_two_records_is_not_a_message():
    device, shared = keys.elliptic("device"), bytes(16)
    receiver = {"dh": keys.point(device), "auth_secret": shared}
    body = http_ece.encrypt(bytes(40), private_key=OURS.private_key, rs=40, **receiver)
    with pytest.raises(ValueError, match="padding"):
        webpush.decrypt(body[: 86 + 40], device, shared)


def test_mistakes(push):
    for mistake in (
        lambda: push.fail_once(201),
        lambda: push.sent_to({}),
        lambda: push.subscribe(server_key="AAAA"),
        lambda: push.subscribe(service="push.test"),
    ):
        with pytest.raises(hermetic.HermeticError, match="X_INVARIANT"):
            mistake()


def test_fails_with_another_devices_keys(push):
    assert send(push.subscribe() | {"keys": push.subscribe()["keys"]}).status_code == 201
