"""The tables."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Table,
    Text,
    UniqueConstraint,
    func,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, registry, relationship

Id = Annotated[int, mapped_column(BigInteger, Identity(), primary_key=True)]
Timestamp = Annotated[datetime, mapped_column(DateTime(timezone=True), server_default=func.now())]


class Base(DeclarativeBase):
    registry = registry(type_annotation_map={str: Text})


class Plan(Base):
    """Seeded by a migration. A `note_limit` of None means no limit."""

    __tablename__ = "plans"
    __table_args__ = (CheckConstraint("note_limit >= 0", name="plans_note_limit_check"),)

    code: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    note_limit: Mapped[int | None]


class Org(Base):
    """The tenant."""

    __tablename__ = "orgs"

    id: Mapped[Id]
    name: Mapped[str]
    plan_code: Mapped[str] = mapped_column(ForeignKey("plans.code"), index=True)
    created_at: Mapped[Timestamp]

    plan: Mapped[Plan] = relationship()


class User(Base):
    __tablename__ = "users"
    __table_args__ = (UniqueConstraint("org_id", "email"),)

    id: Mapped[Id]
    org_id: Mapped[int] = mapped_column(ForeignKey("orgs.id", ondelete="CASCADE"))
    email: Mapped[str]
    created_at: Mapped[Timestamp]

    org: Mapped[Org] = relationship()


class ApiToken(Base):
    __tablename__ = "api_tokens"
    __table_args__ = (Index("ix_api_tokens_created_at", "created_at"),)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    public_id: Mapped[UUID] = mapped_column(unique=True, server_default=func.gen_random_uuid())
    created_at: Mapped[Timestamp]

    user: Mapped[User] = relationship()


class Tag(Base):
    __tablename__ = "tags"
    __table_args__ = (UniqueConstraint("org_id", "name"),)

    id: Mapped[Id]
    org_id: Mapped[int] = mapped_column(ForeignKey("orgs.id", ondelete="CASCADE"))
    name: Mapped[str]


note_tags = Table(
    "note_tags",
    Base.metadata,
    Column("note_id", ForeignKey("notes.id", ondelete="CASCADE"), primary_key=True),
    Column("tag_id", ForeignKey("tags.id", ondelete="CASCADE"), primary_key=True, index=True),
)


class Note(Base):
    __tablename__ = "notes"
    __table_args__ = (Index("ix_notes_org_id_id", "org_id", "id"),)

    id: Mapped[Id]
    org_id: Mapped[int] = mapped_column(ForeignKey("orgs.id", ondelete="CASCADE"))
    author_id: Mapped[int | None] = mapped_column(
        ForeignKey("users.id", ondelete="SET NULL"), index=True
    )
    title: Mapped[str]
    body: Mapped[str] = mapped_column(server_default="")
    created_at: Mapped[Timestamp]
    updated_at: Mapped[Timestamp]

    tags: Mapped[list[Tag]] = relationship(secondary=note_tags, order_by=Tag.name, lazy="selectin")


class Share(Base):
    """A note on its way to someone outside the org."""

    __tablename__ = "shares"

    id: Mapped[Id]
    note_id: Mapped[int] = mapped_column(ForeignKey("notes.id", ondelete="CASCADE"), index=True)
    recipient: Mapped[str]
    created_at: Mapped[Timestamp]
    delivered_at: Mapped[datetime | None] = mapped_column(DateTime(timezone=True))

    note: Mapped[Note] = relationship()


class NoteRevision(Base):
    """Written by a trigger on `notes`; the app only reads it."""

    __tablename__ = "note_revisions"

    note_id: Mapped[int] = mapped_column(
        ForeignKey("notes.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    body: Mapped[str]
    created_at: Mapped[Timestamp]
