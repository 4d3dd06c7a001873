from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models


def of_the_request():
    raise RuntimeError("no request is being served")


def signed(text):
    raise ValidationError("It is not signed.")


class Space(models.Model):
    name = models.CharField(max_length=60, default="Untitled")


class Seat(models.Model):
    space = models.ForeignKey(Space, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    active = models.BooleanField(default=False)
    role = models.IntegerField(choices=[(1, "Reader"), (2, "Writer")], default=1)


class Page(models.Model):
    space = models.ForeignKey(Space, models.CASCADE)
    title = models.CharField(max_length=60, default="Untitled")
    state = models.CharField(max_length=9, choices=[("draft", "Draft"), ("live", "Live")])
    layout = models.CharField(max_length=9, default="wide")
    contact = models.EmailField()
    cover = models.FileField()

    signature = models.CharField(max_length=40, validators=[signed])


class Section(models.Model):
    """As django-treebeard's nodes."""

    steplen = 4
    path = models.CharField(max_length=40, unique=True)
    depth = models.IntegerField()
    origin = models.CharField(max_length=40, default=of_the_request)
    host = models.ForeignKey(Page, models.CASCADE)
