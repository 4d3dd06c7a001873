"""The number of notes that a plan allows."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from notes.models import Note, Org


class NoteLimitError(Exception):
    """The org has as many notes as its plan allows."""


def count_notes(session: Session, org_id: int) -> int:
    return session.execute(select(func.count()).where(Note.org_id == org_id)).scalar_one()


def reserve_note(session: Session, org_id: int) -> None:
    """Check that one more note fits, and keep its place until the transaction ends."""
    # FOR NO KEY UPDATE queues the org's other reservations but not its foreign key checks.
    org = session.get_one(Org, org_id, with_for_update={"key_share": True})
    limit = org.plan.note_limit
    if limit is not None and count_notes(session, org_id) >= limit:
        raise NoteLimitError(f"The {org.plan.name} plan's note limit is {limit}.")
