"""The scale and plan sweeps."""

import random
import re
from pathlib import Path

from hermetic.exercise.plans import terms

SCHEMA = """
create table orgs (id int primary key, name text);
create table countries (code text primary key, name text);
create table notes (
    id int primary key, org_id int references orgs, title varchar(50), slug varchar(50),
    state text, done bool, made timestamptz, labels text[], extra jsonb);
create index on notes (org_id);
create index on notes (id) where state = 'open';
create index on notes (lower(slug));
create index on notes using gin (labels);
create view titled as select id, title from notes;
create table comments (
    id int primary key, org_id int references orgs, note_id int references notes, body text);
create table files (id int primary key, note_id int references notes, name text);
create index on files (note_id);
create table note_tags (note_id int references notes, tag text, primary key (note_id, tag));
create table events (day date, kind text) partition by range (day);
create table events_old partition of events for values from (minvalue) to ('2030-01-01');
create table events_new partition of events default;
create table secrets (org_id int, key uuid);
alter table secrets enable row level security, force row level security;
create policy own on secrets using (org_id = current_setting('app.org')::int);
create schema other;
create table other."Odd Name" ("The Key" int);
"""


def test_plans(project, major):
    project.schema(SCHEMA, postgres=major)
    project.write("test_plans.py", Path(__file__).with_name("plans_suite.py").read_text())
    project.pytest("-vv").expect(passed=10)


def test_a_condition_splits_into_its_operands_whatever_they_hold():
    draw = random.Random(1)
    pieces = ["(", ")", "[", " AND ", " OR ", "''", '"', "t.a", " = "]

    def operand():
        text = "".join(draw.choices(pieces, k=draw.randrange(6)))
        return draw.choice([f"t.b = '{text}'::text", f"(t.b = '{text}') OR (t.c = 1)"])

    for _ in range(300):
        operands = [operand() for _ in range(draw.randint(2, 4))]
        condition = "({})".format(" AND ".join(f"({each})" for each in operands))
        assert terms.split(condition, "AND") == operands
        assert {column for _, column in terms.columns(condition)} <= {"b", "c"}


DJANGO = {
    "manage.py": 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "conf")',
    "conf.py": """
        SECRET_KEY, ROOT_URLCONF, INSTALLED_APPS = "not secret", "shop.views", ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql"}}
        """,
    "shop/__init__.py": "from django.core.wsgi import get_wsgi_application as app",
    "shop/models.py": """
        from django.db import models

        class Author(models.Model):
            name = models.TextField()

        class Book(models.Model):
            author = models.ForeignKey(Author, models.CASCADE)
            title = models.TextField()
            year = models.IntegerField()

            class Meta:
                indexes = []
        """,
    "shop/views.py": """
        import hermetic
        from django.http import HttpResponse
        from django.urls import path
        from django.views.decorators.http import require_GET
        from shop.models import Book

        def authors():
            return [book.author.name for book in Book.objects.all()]

        @hermetic.expected_query_loop("one at a time")
        def meant():
            return [book.author.name for book in Book.objects.filter()]

        def search():
            return list(Book.objects.filter(title__iexact="a"))

        def latest():
            return list(Book.objects.order_by("-year")[:1])

        urlpatterns = [
            path(each.__name__, require_GET(lambda request, each=each: HttpResponse(len(each()))))
            for each in (authors, meant, search, latest)
        ]
        """,
}
SQLALCHEMY = """
import os
import fastapi, hermetic
from sqlalchemy import ForeignKey, Index, column, create_engine, func, select
from sqlalchemy.orm import *

class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)

class Author(Base):
    __tablename__ = "authors"

class Book(Base):
    __tablename__ = "books"
    __table_args__ = tuple([])
    author_id = mapped_column(ForeignKey("authors.id"), nullable=False)
    author = relationship(Author)
    title: Mapped[str]
    year: Mapped[int]

app = fastapi.FastAPI()
session = sessionmaker(create_engine(os.environ["DATABASE_URL"].replace(":", "+psycopg:", 1)))

@app.get("/authors")
def authors():
    with session() as s:
        return [book.author.id for book in s.scalars(select(Book).distinct())]

@app.get("/meant")
def meant():
    with session() as s, hermetic.expected_query_loop("one at a time"):
        return [book.author.id for book in s.scalars(select(Book))]

@app.get("/search")
def search():
    with session() as s:
        return s.scalar(select(Book.id).where(Book.title == "a"))

@app.get("/latest")
def latest():
    with session() as s:
        return s.scalar(select(Book.id).order_by(Book.year.desc()).limit(1))
"""


def follow_the_fixes(project, models, views, query):
    """Each planted fault is found, and what its fix says to add makes the pass green."""
    run = project.hermetic("exercise", "--json")
    records = {record["name"]: record for record in run.json["data"]["records"]}
    assert {name: (record["scale"], record["plans"]) for name, record in records.items()} == {
        "GET /authors": ("grows", "indexed"),
        "GET /meant": ("flat", "indexed"),
        "GET /search": ("flat", "unindexed"),
        "GET /latest": ("flat", "unindexed"),
    }, run.output
    (grows,) = records["GET /authors"]["findings"]
    assert re.search(r"[4-8] times with 8 rows in each table, against 2 ", grows["cause"])
    file, line = grows["at"].split(":")
    assert "book.author" in (project.root / file).read_text().split("\n")[int(line) - 1]
    added = [re.match(r"add (.*?\)) to ", finding["fix"])[1] for finding in run.json["findings"]]
    (load,) = (each for each in added if each.startswith("."))
    indexes = ", ".join(each for each in added if each != load)
    for name, old, new in ((models, "[]", f"[{indexes}]"), (views, query, query + load)):
        project.write(name, (project.root / name).read_text().replace(old, new))
    run = project.hermetic("exercise", "--json")
    assert (run.status, run.json["findings"]) == (0, []), run.output


def test_django(project):
    project.configure(
        '[tool.hermetic]\napp = "shop:app()"\n[tool.hermetic.database]\nmigrate = "django"'
    )
    for name, content in DJANGO.items():
        project.write(name, content)
    follow_the_fixes(project, "shop/models.py", "shop/views.py", ".all()")


def test_sqlalchemy(project):
    project.configure(
        '[tool.hermetic]\napp = "shop:app"\n'
        '[tool.hermetic.database]\nmigrate = { metadata = "shop:Base" }'
    )
    project.write("shop.py", SQLALCHEMY)
    follow_the_fixes(project, "shop.py", "shop.py", ".distinct()")
