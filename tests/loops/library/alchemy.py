"""An app on SQLAlchemy."""

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncAttrs


class Base(AsyncAttrs, orm.DeclarativeBase): ...


class Author(Base):
    __tablename__ = "authors"
    id = sa.Column(sa.Integer, primary_key=True)
    books = orm.relationship("Book", foreign_keys="Book.author_id", viewonly=True)


class Book(Base):
    __tablename__ = "books"
    id = sa.Column(sa.Integer, primary_key=True)
    author_id = sa.Column(sa.ForeignKey("authors.id"))
    editor_id = sa.Column(sa.ForeignKey("authors.id"))
    author = orm.relationship(Author, foreign_keys=author_id)
    editor = orm.relationship(Author, foreign_keys=editor_id)


def query(kind, repaired):
    model, relation = (Author, Author.books) if kind == "prefetch" else (Book, Book.author)
    return sa.select(model).options(*[orm.selectinload(relation)] * repaired)


def with_books(author):
    return query("prefetch", True).where(Author.id == author.id)


def raw(*books):
    return sa.text(f"select * from authors where id in ({', '.join(str(b.id) for b in books)})")


def loop(session, kind, repaired):
    rows = session.scalars(query(kind, repaired)).all()
    if kind == "raw" and repaired:
        return session.execute(raw(*rows)).all()
    for row in rows:
        if kind == "lazy":
            assert row.author  # sync lazy
        elif kind == "key":
            session.get(Author, row.author_id)  # sync key
        elif kind == "raw":
            session.execute(raw(row))  # sync raw
        elif not repaired:
            session.scalars(with_books(row)).all()  # sync prefetch
    return rows


async def loop_async(session, kind, repaired):
    rows = (await session.scalars(query(kind, repaired))).all()
    if kind == "raw" and repaired:
        return (await session.execute(raw(*rows))).all()
    for row in rows:
        if kind == "lazy":
            await row.awaitable_attrs.author  # async lazy
        elif kind == "key":
            await session.get(Author, row.author_id)  # async key
        elif kind == "raw":
            await session.execute(raw(row))  # async raw
        elif not repaired:
            await session.scalars(with_books(row))  # async prefetch
    return rows
