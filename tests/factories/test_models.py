"""Factories that are given a Django, SQLAlchemy or SQLModel model."""

import pytest
from projects import in_full

SETTINGS = """
import os, sys
if os.environ["DRIVER"] == "psycopg2":
    sys.modules["psycopg"] = None
SECRET_KEY, INSTALLED_APPS, DEFAULT_AUTO_FIELD = "for tests", ["shop"], "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
"""
DJANGO_MODELS = """
import uuid
from django.contrib.postgres.fields import IntegerRangeField
from django.core import validators as v
from django.db import models as m

class Owner(m.Model):
    id = m.UUIDField(primary_key=True, default=uuid.uuid4)
    email = m.EmailField(unique=True)
    friends = m.ManyToManyField("self")

class Tag(m.Model):
    slug = m.SlugField(unique=True)

class Place(m.Model):
    owner = m.ForeignKey(Owner, m.CASCADE, db_column="keeper")
    size = m.CharField(max_length=2, choices=[("s", "Small"), ("l", "Large")])
    city = m.CharField(max_length=20, default="Oslo")
    stars = m.IntegerField(validators=[v.MinValueValidator(30), v.MaxValueValidator(50)])
    code = m.CharField(max_length=9, validators=[v.RegexValidator(r"^[A-Z]{2}[0-9]{3}$")])
    notes, opened = m.JSONField(default=dict, blank=True), m.DateTimeField(auto_now_add=True)
    hours, ip = IntegerRangeField(), m.GenericIPAddressField()
    tags = m.ManyToManyField(Tag)

class Cafe(Place):
    seats = m.PositiveIntegerField()

class Nearby(Cafe):
    class Meta:
        proxy = True
"""
DJANGO = """
import pytest
from django.test import TestCase
from hermetic import Factory, HermeticError
from shop.models import Cafe, Nearby, Owner, Place, Tag

def fields(instance):
    return {name: to for name, to in vars(instance).items() if name != "_state"}

@pytest.mark.parametrize("model", [Owner, Place, Cafe, Nearby])
def test_instances_are_valid_and_as_stored(factory, db, model):
    for made in (factory.create(model), *factory.create_list(model, 3)):
        made.full_clean()
        assert type(made) is model and fields(made) == fields(model.objects.get(pk=made.pk))

def test_values_reach_bases_and_parents(factory, db):
    cafe = factory.create(Cafe, size="l", seats=4, owner__email="a@shop.test", notes={"a": [1]})
    assert (cafe.city, cafe.size, cafe.owner.email, cafe.notes) == ("Oslo", "l", "a@shop.test", {"a": [1]})
    assert factory.create(Cafe, owner=cafe.owner, pk=77).owner is cafe.owner and Place.objects.get(pk=77)
    assert {"seats", "city"} <= factory.attributes_for(Cafe).keys()

def test_build(factory, db):
    cafe = factory.build(Cafe)
    assert cafe.pk is None and db.changes() == []
    cafe.owner.save(), cafe.save()
    assert Cafe.objects.get().owner == cafe.owner

def test_many_to_many(factory, db):
    tags, friend = factory.create_list(Tag, 2), factory.create(Owner)
    assert [{*cafe.tags.all()} for cafe in factory.create_list(Cafe, 2, tags=tags)] == [{*tags}] * 2
    assert factory.create(Owner, friends=[friend]) == friend.friends.get()

def test_declared(db):
    owners = Factory(Owner, defaults=lambda c: {"email": f"o{c.n}@shop.test"})
    cafes = Factory(Cafe, belongs_to={"owner": owners})
    assert [cafes.create().owner.email, cafes.build().owner.email] == ["o1@shop.test", "o2@shop.test"]
    owner = owners.extend(has_many={"cafes": (cafes, "owner")}).create(cafes=2)
    assert owner.cafes == list(Cafe.objects.filter(owner=owner).order_by("pk")) and Owner.objects.count() == 2

def test_mistakes(factory, db):
    for values, said in [({"sise": 1}, "write 'size'"), ({"tags": 2}, "a list"), ({"owner": Tag()}, "a Tag")]:
        with pytest.raises(HermeticError, match=said):
            factory.create(Cafe, **values)

class InATransaction(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.owner = Owner.objects.create(email="a@shop.test")
        cls.cafe = Factory(Cafe).create(owner=cls.owner, notes={"a": 1})

    def test_rows_are_on_the_apps_connection(self):
        with pytest.raises(HermeticError, match="UNSATISFIED"):
            Factory(Cafe).create(owner__email="a@shop.test")
        assert Cafe.objects.get().notes == self.cafe.notes == {"a": 1}
        assert Factory("shop_place").create(notes=[2]).notes == [2]
"""
ALCHEMY_MODELS = """
import enum, uuid, datetime, sqlalchemy as sa, sqlmodel
from sqlalchemy import Column as C, orm

class Base(orm.DeclarativeBase):
    metadata = sqlmodel.SQLModel.metadata

class Mood(enum.Enum):
    CALM, CROSS = "c", "x"

class Words(sa.TypeDecorator):
    impl, cache_ok = sa.Text, True
    def process_bind_param(self, value, dialect): return ",".join(value)
    def process_result_value(self, value, dialect): return value.split(",")

skilled = sa.Table(
    "skilled", Base.metadata, C("person_id", sa.ForeignKey("people.id")),
    C("skill_id", sa.ForeignKey("skills.id")))

class Team(Base):
    __tablename__ = "teams"
    key = C("id", sa.Uuid, primary_key=True, default=uuid.uuid4)
    people = orm.relationship("Person", back_populates="team")

class Skill(Base):
    __tablename__ = "skills"
    id = C(sa.Integer, primary_key=True)
    slug = C(sa.Text, nullable=False, default=lambda context: str(context.isinsert))

class Person(Base):
    __tablename__ = "people"
    id, kind = C(sa.Integer, primary_key=True), C(sa.Text, nullable=False)
    team_key = C("team_id", sa.ForeignKey("teams.id"), nullable=False)
    mood, words = C(sa.Enum(Mood), nullable=False), C(Words, default=["a", "b"])
    age, joined = C(sa.Integer, nullable=False), C(sa.DateTime(timezone=True), default=sa.func.now())
    team, skills = orm.relationship(Team, back_populates="people"), orm.relationship(Skill, secondary=skilled)
    __mapper_args__ = {"polymorphic_on": kind, "polymorphic_identity": "person"}

    @orm.validates("age")
    def adult(self, name, age):
        assert age >= 18
        return age

class Intern(Person):
    __mapper_args__ = {"polymorphic_identity": "intern"}

class Boss(Person):
    __tablename__ = "bosses"
    id, level = C(sa.ForeignKey("people.id"), primary_key=True), C(sa.Integer, default=3)
    __mapper_args__ = {"polymorphic_identity": "boss"}

class Desk(Base):
    __tablename__ = "desks"
    id, person_id = C(sa.Integer, primary_key=True), C(sa.ForeignKey("people.id"), nullable=False)
    person = orm.relationship(Person)

class Hero(sqlmodel.SQLModel, table=True):
    id: uuid.UUID = sqlmodel.Field(default_factory=uuid.uuid4, primary_key=True)
    name: str
    city: str = "Oslo"
    mood: Mood = Mood.CROSS
"""
ALCHEMY = """
import pytest, sqlalchemy as sa
from hermetic import Factory, HermeticError
from sqlalchemy import orm
from models import Base, Boss, Desk, Hero, Intern, Mood, Person, Skill, Team

@pytest.fixture(scope="module")
def engine(db):
    made = sa.create_engine(db.url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
    Base.metadata.create_all(made)
    return made

@pytest.fixture
def session(engine):
    with orm.Session(engine) as opened:
        yield opened

@pytest.mark.parametrize("model", [Person, Intern, Boss])
def test_instances_are_as_stored(factory, session, model):
    made = factory.create(model, mood=Mood.CROSS)
    assert (made.mood, made.words, made.team.key) == (Mood.CROSS, ["a", "b"], made.team_key)
    assert made.age >= 18 and made.joined
    loaded, names = session.get(Person, made.id), sa.inspect(model).column_attrs.keys()
    assert type(loaded) is model and [getattr(loaded, n) for n in names] == [getattr(made, n) for n in names]

def test_a_session_takes_them(factory, session):
    desk = factory.create(Desk)
    session.add(desk)
    desk.person.age = 44
    session.add(factory.build(Boss))
    session.commit()
    assert session.scalars(sa.select(Desk)).one().person.age == 44
    assert session.scalars(sa.select(Boss)).one().level == 3

def test_relations(factory, session):
    team, skills = factory.create(Team), factory.create_list(Skill, 2)
    boss = factory.create(Boss, team=team, skills=skills)
    assert boss.team is team and boss.skills == skills and len(session.get(Boss, boss.id).skills) == 2
    assert factory.create(Desk, person__age=30).person.age == 30
    for values, said in [({"taem": 1}, "write 'team'"), ({"team": skills[0]}, "not a Skill")]:
        with pytest.raises(HermeticError, match=said):
            factory.create(Boss, **values)

def test_declared(session):
    bosses = Factory(Boss, belongs_to={"team": Factory(Team)})
    assert (boss := bosses.create()).team.key == boss.team_key
    team = Factory(Team, has_many={"people": (bosses, "team")}).create(people=2)
    assert [each.team_key for each in team.people] == [team.key] * 2 and session.query(Team).count() == 2

def test_sqlmodel(factory, session):
    hero = factory.create(Hero)
    assert (hero.city, hero.mood) == ("Oslo", Mood.CROSS)
    assert hero.model_dump() == session.get(Hero, hero.id).model_dump()
"""


@pytest.mark.parametrize("driver", ["psycopg", *in_full("psycopg2")])
def test_django(project, driver):
    project.configure('[tool.hermetic.database]\nmigrate = { django = "settings" }\n')
    project.write("settings.py", SETTINGS)
    project.write("shop/__init__.py", "")
    project.write("shop/models.py", DJANGO_MODELS)
    project.write("test_it.py", DJANGO)
    project.pytest("--tb=short", DRIVER=driver).expect(passed=10)


def test_sqlalchemy_and_sqlmodel(project):
    project.schema("create table unused ()")
    project.write("models.py", ALCHEMY_MODELS)
    project.write("test_it.py", ALCHEMY)
    project.pytest("--tb=short").expect(passed=7)
