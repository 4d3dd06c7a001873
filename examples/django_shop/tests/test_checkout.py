from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from hermetic import Response

from shop.models import Order

CHARGES = "POST https://payments.vendor.test/v1/charges"


@pytest.fixture
def buy(teapot):
    form = {"email": "buyer@example.test", "delivery": "courier"}
    return lambda: Client().post(f"/kitchen/products/{teapot.pk}/buy/", form)


def test_an_order_is_charged_and_a_receipt_follows_its_commit(buy, network, jobs, mail):
    network.mock(CHARGES, Response(201))

    assert buy().status_code == 302
    assert network.requests[0].json() == {"cents": 2900}
    assert jobs.drain().outcomes == ["completed"]
    assert str(Order.objects.get().reference) in mail.last_to("buyer@example.test").text


@pytest.mark.parametrize("answer", [Response(402), TimeoutError])
def test_a_failed_payment_leaves_no_order_and_no_receipt(buy, teapot, network, jobs, answer):
    network.mock(CHARGES, answer)

    assert "The payment did not go through." in buy().text
    teapot.refresh_from_db()
    assert (teapot.stock, Order.objects.count(), jobs.depth()) == (1, 0, 0)


def test_one_of_two_buyers_gets_the_last_item(buy, network):
    network.mock(CHARGES, Response(201))

    def in_a_thread(_):
        try:
            return buy().status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(in_a_thread, range(2))) == [302, 409]
    assert len(network.requests) == 1
