"""A row with two parents beside factory_boy and model_bakery, and a graph of many tables."""

from workload import figures, median, report, schema

SCHEMA = """
create table customers (id bigserial primary key, name varchar(80) not null, email varchar(80) not null unique);
create table products (id bigserial primary key, title varchar(80) not null, price int not null);
create table orders (
    id bigserial primary key, customer_id bigint not null references customers,
    product_id bigint not null references products, quantity int not null, note varchar(80) not null);
"""
# Every maker writes the same three rows to the same database, and they take turns.
RACE = """
import contextlib, json, os, statistics, time
import factory as boy

def race(db, cases):
    figures = {}
    for case, (rounds, rows, around, makers) in cases.items():
        times = {name: [] for name in makers}
        with around():
            for _ in range(rounds):
                for name, make in makers.items():
                    started = time.perf_counter()
                    made = make()
                    times[name].append((time.perf_counter() - started) * 1000 / (1 if rows > 1 else 20))
                    assert len({order.customer_id for order in made}) == max(rows, 20)
        figures[case] = {name: statistics.median(each) for name, each in times.items()}
    with open("figures", "w") as file:
        json.dump(figures, file)

def twenty(make):
    return lambda: [make() for _ in range(20)]

def boys(base):
    class Customers(base):
        class Meta: model = Customer
        name, email = boy.Sequence("name{}".format), boy.Sequence("boy{}@shop.test".format)
    class Products(base):
        class Meta: model = Product
        title, price = boy.Sequence("title{}".format), 5
    class Orders(base):
        class Meta: model = Order
        customer, product = boy.SubFactory(Customers), boy.SubFactory(Products)
        quantity, note = 1, boy.Sequence("note{}".format)
    return Orders
"""
DJANGO = """
import django
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}})
django.setup()
from django.db import models as m, transaction
from model_bakery import baker

class Customer(m.Model):
    name, email = m.CharField(max_length=80), m.CharField(max_length=80, unique=True)
    class Meta: app_label, db_table = "shop", "customers"
class Product(m.Model):
    title, price = m.CharField(max_length=80), m.IntegerField()
    class Meta: app_label, db_table = "shop", "products"
class Order(m.Model):
    customer, product = m.ForeignKey(Customer, m.CASCADE), m.ForeignKey(Product, m.CASCADE)
    quantity, note = m.IntegerField(), m.CharField(max_length=80)
    class Meta: app_label, db_table = "shop", "orders"

import pytest

def test_it(factory, db):
    orders = boys(boy.django.DjangoModelFactory)
    one = {
        "ours": twenty(lambda: factory.create(Order)),
        "factory_boy": twenty(orders.create),
        "model_bakery": twenty(lambda: baker.make(Order)),
    }
    many = {
        "ours": lambda: factory.create_list(Order, 1000),
        "factory_boy": lambda: orders.create_batch(1000),
        "model_bakery": lambda: baker.make(Order, 1000),
    }
    race(db, {
        "Django, create": (25, 1, contextlib.nullcontext, one),
        "Django, create, in a transaction": (25, 1, transaction.atomic, one),
        "Django, create_list of 1,000": (3, 1000, contextlib.nullcontext, many),
    })
"""
SQLALCHEMY = """
import sqlalchemy as sa
from sqlalchemy import Column as C, orm

class Base(orm.DeclarativeBase): ...
class Customer(Base):
    __tablename__ = "customers"
    id, name, email = C(sa.BigInteger, primary_key=True), C(sa.String(80)), C(sa.String(80))
class Product(Base):
    __tablename__ = "products"
    id, title, price = C(sa.BigInteger, primary_key=True), C(sa.String(80)), C(sa.Integer)
class Order(Base):
    __tablename__ = "orders"
    id, quantity, note = C(sa.BigInteger, primary_key=True), C(sa.Integer), C(sa.String(80))
    customer_id, product_id = C(sa.ForeignKey("customers.id")), C(sa.ForeignKey("products.id"))
    customer, product = orm.relationship(Customer), orm.relationship(Product)

import pytest

def test_it(factory, db):
    engine = sa.create_engine(db.url.replace("://", "+psycopg://"))
    with orm.Session(engine, expire_on_commit=False) as session:
        class Saving(boy.alchemy.SQLAlchemyModelFactory):
            class Meta: abstract, sqlalchemy_session, sqlalchemy_session_persistence = True, session, "commit"
        orders = boys(Saving)
        one = {"ours": twenty(lambda: factory.create(Order)), "factory_boy": twenty(orders.create)}
        many = {"ours": lambda: factory.create_list(Order, 1000), "factory_boy": lambda: orders.create_batch(1000)}
        race(db, {
            "SQLAlchemy, create": (25, 1, contextlib.nullcontext, one),
            "SQLAlchemy, create_list of 1,000": (3, 1000, contextlib.nullcontext, many),
        })
    engine.dispose()
"""
GRAPH = """
import json, time

import pytest

def test_it(factory, db):
    times = []
    for _ in range(4):
        with db.checkpoint():
            started = time.perf_counter()
            graph = factory.graph(tenants=2, tenant_table="t0")
            times.append(time.perf_counter() - started)
            assert all(graph.counts.values())
    with open("figures", "w") as file:
        json.dump(times, file)
"""


def rows():
    for orm in (DJANGO, SQLALCHEMY):
        for case, times in figures(RACE + orm, sql=SCHEMA).items():
            report(case, ours := times.pop("ours"), "ms")
            target = "at least 10" if "list" in case else "at least 2"
            for peer, figure in times.items():
                report(f"  {peer} over ours", figure / ours, "x", target)


def graphs():
    each = []
    for tables in (139, 1400):
        # The head of each chain belongs to the tenant, t0.
        owned = (
            f"alter table t{n} add foreign key (parent_id) references t0;"
            for n in range(10, tables, 10)
        )
        first, *later = figures(GRAPH, sql=schema(tables) + "".join(owned))
        target = "at most 0.5" if tables == 139 else ""
        report(f"a two-tenant graph of {tables:,} tables", median(later), "s", target)
        report("  the first, which reads the catalog", first, "s", target)
        each.append(median(later) / tables)
    report("  a table's cost at 1,400 over that at 139", each[1] / each[0], "x", "about 1")


def main():
    rows()
    graphs()
