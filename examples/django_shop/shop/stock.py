"""Tell open catalogues what is left, through Postgres's LISTEN and NOTIFY."""

import json
from collections.abc import Iterator
from contextlib import closing

from django.db import connection

from shop.models import Product, Store

HEARTBEAT_SECONDS = 0.25


def announce(product: Product) -> None:
    """Postgres delivers it on commit, so nobody hears of a sale whose payment fails."""
    change = json.dumps({product.pk: product.stock})
    with connection.cursor() as cursor:
        cursor.execute("select pg_notify(%s, %s)", [f"stock_{product.store_id}", change])


def events(store: Store) -> Iterator[str]:
    """Server-sent events: all of the stock, and then each change."""
    with closing(connection.copy()) as listener, listener.cursor() as cursor:
        cursor.execute(f"listen stock_{store.pk:d}")
        yield f"data: {json.dumps(dict(store.products.values_list('pk', 'stock')))}\n\n"
        while True:
            heard = listener.connection.notifies(timeout=HEARTBEAT_SECONDS, stop_after=1)
            # Only by writing does a WSGI app learn that its reader has gone.
            yield "".join(f"data: {change.payload}\n\n" for change in heard) or ":\n\n"
