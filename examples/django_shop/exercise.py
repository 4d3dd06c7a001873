"""What `hermetic exercise` needs to call every view and run every job."""

import hermetic
from django.conf import settings

exercise = hermetic.Exercise(
    tenants="shop_store",
    actors="auth_user",
    public={
        "GET /": "the list of stores",
        "* /accounts/sign-in/": "where a buyer signs in",
        "* /{store}/*": "anyone may browse and buy, and an order's address cannot be guessed",
    },
    factories={"shop_product": hermetic.Factory("shop_product", defaults={"stock": 5})},
    setup=lambda network: network.mock(f"{settings.PAYMENTS_URL}/*", hermetic.Response(201)),
)
