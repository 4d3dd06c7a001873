import pytest

SCHEMA = """
    create table roles (id serial primary key, name text unique);
    insert into roles (name) values ('owner'), ('editor'), ('viewer');
    create table users (id serial primary key, name text, role_id integer references roles);
    create table notes (id serial primary key, user_id integer references users, body text);
"""


@pytest.fixture
def notes(project):
    """Three small tables, one of them seeded."""
    project.notes_schema = SCHEMA
    project.schema(SCHEMA)
    return project


@pytest.fixture
def each_major(notes, major):
    notes.schema(SCHEMA, postgres=major)
    return notes
