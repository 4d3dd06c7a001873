"""Turns tag names into an org's tags."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from notes.models import Tag


def ensure_tags(session: Session, org_id: int, names: Collection[str]) -> list[Tag]:
    """Return the named tags, creating those that the org lacks."""
    if not names:
        return []
    # Sorted, so that two requests adding the same tags cannot deadlock.
    rows = [{"org_id": org_id, "name": name} for name in sorted(set(names))]
    session.execute(insert(Tag).values(rows).on_conflict_do_nothing())
    query = select(Tag).where(Tag.org_id == org_id, Tag.name.in_(names)).order_by(Tag.name)
    return list(session.scalars(query))
