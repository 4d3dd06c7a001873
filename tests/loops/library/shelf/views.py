"""An app on Django."""

from asgiref.sync import sync_to_async
from django.db import models
from django.http import HttpResponse
from django.urls import path

from .models import Author, Book, Tag


def query(kind, repaired):
    if kind == "prefetch":
        return Author.objects.prefetch_related(*["book_set"] * repaired)
    if kind == "many":
        return Book.objects.prefetch_related(*["tags"] * repaired)
    return Book.objects.select_related("author") if repaired else Book.objects.all()


def raw(*books):
    keys = ", ".join(str(book.id) for book in books)
    return Author.objects.raw(f"select * from authors where id in ({keys})")


def loop(kind, repaired):
    rows = list(query(kind, repaired))
    if kind == "raw" and repaired:
        return list(raw(*rows))
    for row in rows:
        if kind == "lazy" or (kind == "key" and repaired):
            assert row.author  # sync lazy
        elif kind == "key":
            Author.objects.get(pk=row.author_id)  # sync key
        elif kind == "prefetch":
            models.prefetch_related_objects([row], "book_set")  # sync prefetch
        elif kind == "many":
            list(row.tags.all())  # sync many
        else:
            list(raw(row))  # sync raw
    return rows


async def loop_async(kind, repaired):
    rows = [row async for row in query(kind, repaired)]
    if kind == "raw" and repaired:
        return [author async for author in raw(*rows)]
    for row in rows:
        if kind == "lazy" or (kind == "key" and repaired):
            await sync_to_async(getattr)(row, "author")  # async lazy
        elif kind == "key":
            await Author.objects.aget(pk=row.author_id)  # async key
        elif kind == "prefetch":
            await models.aprefetch_related_objects([row], "book_set")  # async prefetch
        elif kind == "many":
            [tag async for tag in row.tags.all()]  # async many
        else:
            [author async for author in raw(row)]  # async raw
    return rows


def view(_, n):
    return HttpResponse(len([Tag.objects.get(pk=1) for _ in range(n)]))  # sync view


async def view_async(_, n):
    return HttpResponse(len([await Tag.objects.aget(pk=1) for _ in range(n)]))  # async view


urlpatterns = [path("sync/<int:n>", view), path("async/<int:n>", view_async)]
