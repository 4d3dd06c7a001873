"""The org's tags."""

from collections.abc import Sequence

from fastapi import APIRouter
from sqlalchemy import select

from notes.dependencies import Caller, DbSession
from notes.models import Tag
from notes.schemas import TagOut

router = APIRouter(prefix="/tags", tags=["tags"])


@router.get("", response_model=list[TagOut])
def list_tags(session: DbSession, caller: Caller) -> Sequence[Tag]:
    return session.scalars(select(Tag).where(Tag.org_id == caller.org_id).order_by(Tag.name)).all()
