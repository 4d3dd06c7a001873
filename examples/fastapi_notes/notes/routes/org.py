"""The caller's org and how much of its plan it has used."""

from fastapi import APIRouter

from notes.dependencies import Caller, DbSession
from notes.quota import count_notes
from notes.schemas import OrgOut

router = APIRouter(prefix="/org", tags=["org"])


@router.get("")
def read_org(session: DbSession, caller: Caller) -> OrgOut:
    org = caller.org
    return OrgOut(
        id=org.id,
        name=org.name,
        plan=org.plan_code,
        note_limit=org.plan.note_limit,
        note_count=count_notes(session, org.id),
    )
