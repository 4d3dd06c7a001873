import pytest

from shop.models import Product, Store


@pytest.fixture
def teapot(db):
    store = Store.objects.create(slug="kitchen", name="The Kitchen")
    return Product.objects.create(store=store, name="Teapot", cents=2000, stock=1)
