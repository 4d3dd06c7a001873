"""Selling one item: take it from stock, charge for it, and send a receipt."""

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string

from shop.models import Delivery, Order, Product


class CheckoutError(Exception):
    """Its message is for the buyer."""


@transaction.atomic
def place_order(product_id: int, delivery: Delivery, email: str) -> Order:
    product = Product.objects.select_for_update().get(pk=product_id)
    if not product.stock:
        raise CheckoutError("That has just sold out.")
    product.stock -= 1
    product.save(update_fields=["stock"])
    cents = product.cents + delivery.cents
    order = Order.objects.create(product=product, delivery=delivery, email=email, cents=cents)
    transaction.on_commit(lambda: _send_receipt(order), robust=True)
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


def _send_receipt(order: Order) -> None:
    text = render_to_string("shop/receipt.txt", {"order": order})
    send_mail(f"Your order from {order.product.store.name}", text, None, [order.email])
