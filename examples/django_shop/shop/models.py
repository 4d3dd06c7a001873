import uuid

from django.db import models
from django.db.models.functions import Now


class Store(models.Model):
    """The tenant."""

    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)


class Delivery(models.Model):
    """Seeded by a migration."""

    code = models.SlugField(primary_key=True)
    cents = models.PositiveIntegerField()


class Product(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, related_name="products")
    name = models.CharField(max_length=100)
    cents = models.PositiveIntegerField()
    stock = models.PositiveIntegerField(default=0)


class Order(models.Model):
    reference = models.UUIDField(default=uuid.uuid4, unique=True)
    product = models.ForeignKey(Product, models.PROTECT)
    delivery = models.ForeignKey(Delivery, models.PROTECT)
    email = models.EmailField()
    cents = models.PositiveIntegerField()
    placed_at = models.DateTimeField(db_default=Now(), db_index=True)
