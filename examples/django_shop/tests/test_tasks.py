import pytest
from hermetic import Response

from shop.checkout import place_order
from shop.models import Delivery, Order
from shop.tasks import forget_buyers, send_follow_up, send_receipt


@pytest.fixture
def order(teapot):
    return Order.objects.create(product=teapot, delivery_id="post", email="a@b.test", cents=2400)


def test_the_follow_up_names_the_product(order, mail):
    send_follow_up(order.pk)

    assert "your Teapot" in mail.last_to("a@b.test").text


@pytest.mark.parametrize(("age", "forgotten"), [("90d", 0), ("91d", 1)])
def test_an_address_is_kept_for_ninety_days(order, clock, age, forgotten):
    clock.advance(age)

    assert forget_buyers() == forgotten


@pytest.mark.job
def test_a_buyer_hears_at_once_and_after_three_days(teapot, network, jobs, mail):
    network.mock("POST https://payments.vendor.test/v1/charges", Response(201))
    place_order(teapot.pk, Delivery.objects.get(code="post"), "a@b.test")

    jobs.tick("71h")
    assert [message.subject for message in mail.outbox] == ["Your order from The Kitchen"]
    jobs.tick("1h")
    assert mail.last_to("a@b.test").subject == "How was your order from The Kitchen?"


@pytest.mark.job
def test_buyers_are_forgotten_each_night(order, jobs):
    jobs.tick("89d", schedules=False)

    assert [night.result for night in jobs.tick("3d")] == [0, 1, 0]


@pytest.mark.job
@pytest.mark.parametrize("task", [send_receipt, send_follow_up], ids=["receipt", "follow-up"])
def test_mail_survives_a_killed_worker(order, jobs, task):
    assert jobs.crash_proof(task, order.pk).verdict == "held"


@pytest.mark.job
def test_forgetting_survives_a_killed_worker(order, clock, jobs):
    clock.advance("91d")

    assert jobs.crash_proof(forget_buyers).verdict == "held"
