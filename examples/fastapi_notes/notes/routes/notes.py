"""Notes and their history."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, status
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from notes.dependencies import Caller, DbSession
from notes.events import announce_note
from notes.jobs import defer_in, deliver_share
from notes.models import Note, NoteRevision, Share, Tag, User
from notes.quota import NoteLimitError, reserve_note
from notes.schemas import (
    MAX_ID,
    NoteCreate,
    NoteOut,
    NoteUpdate,
    RevisionOut,
    ShareCreate,
    ShareOut,
    TagName,
)
from notes.tagging import ensure_tags

router = APIRouter(prefix="/notes", tags=["notes"])

NoteId = Annotated[int, Path(ge=1, le=MAX_ID)]


@router.post("", response_model=NoteOut, status_code=status.HTTP_201_CREATED)
def create_note(draft: NoteCreate, session: DbSession, caller: Caller) -> Note:
    try:
        reserve_note(session, caller.org_id)
    except NoteLimitError as error:
        raise HTTPException(status.HTTP_402_PAYMENT_REQUIRED, str(error)) from error
    note = Note(
        org_id=caller.org_id,
        author_id=caller.id,
        title=draft.title,
        body=draft.body,
        tags=ensure_tags(session, caller.org_id, draft.tags),
    )
    session.add(note)
    session.flush()
    announce_note(session, note)
    session.commit()
    return note


@router.get("", response_model=list[NoteOut])
def list_notes(
    session: DbSession,
    caller: Caller,
    tag: TagName | None = None,
    before: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
) -> Sequence[Note]:
    """Newest first. For the next page, pass the last note's id as `before`."""
    query = select(Note).where(Note.org_id == caller.org_id)
    if tag is not None:
        query = query.join(Note.tags).where(Tag.org_id == caller.org_id, Tag.name == tag)
    if before is not None:
        query = query.where(Note.id < before)
    return session.scalars(query.order_by(Note.id.desc()).limit(limit)).all()


@router.get("/{note_id}", response_model=NoteOut)
def read_note(note_id: NoteId, session: DbSession, caller: Caller) -> Note:
    return _find(session, caller, note_id)


@router.patch("/{note_id}", response_model=NoteOut)
def update_note(note_id: NoteId, edit: NoteUpdate, session: DbSession, caller: Caller) -> Note:
    note = _find(session, caller, note_id, lock=True)
    if edit.tags is not None:
        note.tags = ensure_tags(session, caller.org_id, edit.tags)
    if edit.title is not None:
        note.title = edit.title
    if edit.body is not None:
        note.body = edit.body
    note.updated_at = func.now()
    session.commit()
    return note


@router.delete("/{note_id}", status_code=status.HTTP_204_NO_CONTENT)
def delete_note(note_id: NoteId, session: DbSession, caller: Caller) -> None:
    session.delete(_find(session, caller, note_id, lock=True))
    session.commit()


@router.get("/{note_id}/revisions", response_model=list[RevisionOut])
def list_revisions(note_id: NoteId, session: DbSession, caller: Caller) -> Sequence[NoteRevision]:
    note = _find(session, caller, note_id)
    query = select(NoteRevision).where(NoteRevision.note_id == note.id)
    return session.scalars(query.order_by(NoteRevision.number)).all()


@router.post("/{note_id}/shares", response_model=ShareOut, status_code=status.HTTP_202_ACCEPTED)
def share_note(note_id: NoteId, draft: ShareCreate, session: DbSession, caller: Caller) -> Share:
    share = Share(note=_find(session, caller, note_id, lock=True), recipient=draft.recipient)
    session.add(share)
    session.flush()
    defer_in(session, deliver_share, share_id=share.id)
    session.commit()
    return share


def _find(session: Session, caller: User, note_id: int, *, lock: bool = False) -> Note:
    """Another org's note is as absent as one that never existed."""
    query = select(Note).where(Note.id == note_id, Note.org_id == caller.org_id)
    note = session.scalar(query.with_for_update() if lock else query)
    if note is None:
        raise HTTPException(status.HTTP_404_NOT_FOUND, "No such note.")
    return note
