from django.db import models


class Tag(models.Model):
    slug = models.SlugField(unique=True)


class Note(models.Model):
    title = models.CharField(max_length=20)
    kind = models.CharField(max_length=1, choices=[("Some", [("a", "A"), ("b", "B")])])
    tag = models.ForeignKey(Tag, models.CASCADE)
    more = models.ManyToManyField(Tag, blank=True, related_name="+")
