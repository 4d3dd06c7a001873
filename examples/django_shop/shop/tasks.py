"""Each of these is delivered again if its worker dies, so each is safe to repeat."""

from datetime import timedelta

from celery import shared_task
from django.core.mail import EmailMessage
from django.template.loader import render_to_string
from django.utils import timezone

from shop.models import Order

FOLLOW_UP_AFTER = timedelta(days=3)
ADDRESSES_KEPT = timedelta(days=90)


@shared_task(autoretry_for=[OSError], retry_backoff=60)
def send_receipt(order_id: int) -> None:
    _mail(order_id, "receipt", "Your order from {store}")


@shared_task(autoretry_for=[OSError], retry_backoff=60)
def send_follow_up(order_id: int) -> None:
    _mail(order_id, "follow_up", "How was your order from {store}?")


@shared_task
def forget_buyers() -> int:
    old = Order.objects.filter(placed_at__lt=timezone.now() - ADDRESSES_KEPT)
    return old.exclude(email="").update(email="")


def _mail(order_id: int, kind: str, subject: str) -> None:
    order = Order.objects.select_related("product__store").get(pk=order_id)
    EmailMessage(
        subject.format(store=order.product.store.name),
        render_to_string(f"shop/{kind}.txt", {"order": order}),
        to=[order.email],
        # A second copy has the same id, by which a mailbox can drop it.
        headers={"Message-ID": f"<{kind}.{order.reference}@shop.test>"},
    ).send()
