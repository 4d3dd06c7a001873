from django.core.management import call_command
from django.test import TestCase

from shop.models import Delivery, Order, Product, Store


def test_the_front_page_links_to_each_store(client, teapot):
    assert '<a href="/kitchen/">The Kitchen</a>' in client.get("/").text


def test_deliveries_can_be_withdrawn(client, teapot):
    Delivery.objects.filter(code="courier").delete()

    assert "courier" not in client.get("/kitchen/").text


def test_the_catalogue_takes_three_queries_and_has_the_seeded_deliveries(
    client, teapot, django_assert_num_queries
):
    with django_assert_num_queries(3):
        assert "<option>post</option><option>courier</option>" in client.get("/kitchen/").text


def test_an_order_ages_and_is_only_in_its_own_store(client, clock, teapot):
    order = Order.objects.create(product=teapot, delivery_id="post", email="a@b.test", cents=1)
    Store.objects.create(slug="garden", name="The Garden")
    clock.advance("2d")

    assert "2\xa0days ago" in client.get(f"/kitchen/orders/{order.reference}/").text
    assert client.get(f"/garden/orders/{order.reference}/").status_code == 404


def test_the_models_match_the_migrations(db):
    call_command("makemigrations", check=True, dry_run=True)


class SoldOutTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        store = Store.objects.create(slug="garden", name="The Garden")
        cls.rake = Product.objects.create(store=store, name="Rake", cents=900)

    def test_restocking_brings_the_button_back(self):
        Product.objects.update(stock=3)
        self.assertContains(self.client.get("/garden/"), "Buy Rake")

    def test_there_is_no_button(self):
        self.assertContains(self.client.get("/garden/"), "Sold out")
