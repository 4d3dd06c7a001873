"""Request and response bodies."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MAX_ID = 2**53 - 1  # the largest integer that every JSON reader keeps exact
NO_NUL = r"^[^\x00]*$"  # Postgres text cannot hold NUL

Title = Annotated[str, Field(min_length=1, max_length=200, pattern=NO_NUL)]
Body = Annotated[str, Field(max_length=100_000, pattern=NO_NUL)]
TagName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,39}$")]
TagNames = Annotated[list[TagName], Field(max_length=20)]


class NoteCreate(BaseModel):
    title: Title
    body: Body = ""
    tags: TagNames = []


class NoteUpdate(BaseModel):
    """A field that is absent or null stays as it is."""

    title: Title | None = None
    body: Body | None = None
    tags: TagNames | None = None


class ShareCreate(BaseModel):
    recipient: Annotated[str, Field(max_length=254, pattern=r"^[!-?A-~]+@[!-?A-~]+$")]


class FromRow(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class TagOut(FromRow):
    id: int
    name: str


class NoteOut(FromRow):
    id: int
    author_id: int | None
    title: str
    body: str
    tags: list[TagOut]
    created_at: datetime
    updated_at: datetime


class RevisionOut(FromRow):
    number: int
    title: str
    body: str
    created_at: datetime


class ShareOut(FromRow):
    id: int
    recipient: str


class OrgOut(BaseModel):
    id: int
    name: str
    plan: str
    note_limit: int | None
    note_count: int
