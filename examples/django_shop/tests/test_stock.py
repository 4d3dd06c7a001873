import json
from contextlib import closing

from hermetic import Response

from shop.checkout import place_order
from shop.models import Delivery


def test_the_stream_gives_the_stock_and_then_each_sale(client, teapot, network):
    network.mock("POST https://payments.vendor.test/v1/charges", Response(201))

    with closing(client.get("/kitchen/stock/")) as response:
        events = (json.loads(chunk[6:]) for chunk in response if chunk.startswith(b"data: "))
        assert next(events) == {str(teapot.pk): 1}
        place_order(teapot.pk, Delivery.objects.get(code="post"), "a@b.test")
        assert next(events) == {str(teapot.pk): 0}
