"""Events for other processes, over LISTEN/NOTIFY."""

import json

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from notes.models import Note

NOTE_CREATED = "note_created"


def announce_note(session: Session, note: Note) -> None:
    """Postgres delivers the event if and when the transaction commits."""
    payload = json.dumps({"org_id": note.org_id, "note_id": note.id})
    session.execute(select(func.pg_notify(NOTE_CREATED, payload)))
