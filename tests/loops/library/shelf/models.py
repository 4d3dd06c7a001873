from django.db import models


class Author(models.Model):
    class Meta:
        db_table = "authors"


class Tag(models.Model):
    class Meta:
        db_table = "tags"


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)
    editor = models.ForeignKey(Author, models.CASCADE, related_name="edited")
    tags = models.ManyToManyField(Tag, related_name="books")

    class Meta:
        db_table = "books"


class Paperback(Book):
    class Meta:
        proxy = True
