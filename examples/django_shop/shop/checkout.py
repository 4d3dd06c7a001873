"""Selling one item: take it from stock, charge for it, and queue the buyer's mail."""

import requests
from django.conf import settings
from django.db import transaction

from shop import stock
from shop.models import Delivery, Order, Product
from shop.tasks import FOLLOW_UP_AFTER, send_follow_up, send_receipt


class CheckoutError(Exception):
    """Its message is for the buyer."""


@transaction.atomic
def place_order(product_id: int, delivery: Delivery, email: str) -> Order:
    product = Product.objects.select_for_update().get(pk=product_id)
    if not product.stock:
        raise CheckoutError("That has just sold out.")
    product.stock -= 1
    product.save(update_fields=["stock"])
    stock.announce(product)
    cents = product.cents + delivery.cents
    order = Order.objects.create(product=product, delivery=delivery, email=email, cents=cents)
    transaction.on_commit(lambda: _queue_mail(order), robust=True)
    _charge(order)
    return order


def _charge(order: Order) -> None:
    try:
        requests.post(
            f"{settings.PAYMENTS_URL}/charges",
            json={"cents": order.cents},
            headers={"Idempotency-Key": str(order.reference)},
            timeout=10,
        ).raise_for_status()
    except requests.RequestException as error:
        raise CheckoutError("The payment did not go through.") from error


def _queue_mail(order: Order) -> None:
    send_receipt.delay(order.pk)
    send_follow_up.apply_async([order.pk], countdown=FOLLOW_UP_AFTER.total_seconds())
