"""An org's new notes, pushed as they are written."""

import asyncio
from typing import Annotated, Any

import psycopg
from fastapi import APIRouter, Header, Query, WebSocket, WebSocketException, status
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from notes.database import new_session, url
from notes.events import NOTE_CREATED
from notes.models import Note
from notes.schemas import MAX_ID, NoteOut
from notes.tokens import user_for_token

router = APIRouter()


@router.websocket("/notes/live")
async def follow_notes(
    socket: WebSocket,
    authorization: Annotated[str, Header()] = "",
    after: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None,
) -> None:
    """All notes, and then each new one. With the last `cursor` as `after`, only those missed."""
    org_id = await run_in_threadpool(_org_of, authorization.removeprefix("Bearer "))
    await socket.accept()
    async with asyncio.TaskGroup() as tasks:
        pushing = tasks.create_task(_push(socket, org_id, after))
        async for _ in socket.iter_text():
            pass  # Clients have nothing to say. This ends when they leave.
        pushing.cancel()


async def _push(socket: WebSocket, org_id: int, after: int | None) -> None:
    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    async with await psycopg.AsyncConnection.connect(address, autocommit=True) as listener:
        await listener.execute(f"LISTEN {NOTE_CREATED}")  # First, so that no note falls between.
        if after is None:
            notes = await run_in_threadpool(_notes_after, org_id, 0)
            after = notes[-1]["id"] if notes else 0
            await socket.send_json({"rows": notes, "cursor": after})
        after = await _send_new(socket, org_id, after)
        async for _ in listener.notifies():
            after = await _send_new(socket, org_id, after)


async def _send_new(socket: WebSocket, org_id: int, after: int) -> int:
    for note in await run_in_threadpool(_notes_after, org_id, after):
        after = note["id"]
        await socket.send_json({"op": "insert", "row": note, "cursor": after})
    return after


def _org_of(token: str) -> int:
    with new_session() as session:
        user = user_for_token(session, token)
    if user is None:
        raise WebSocketException(status.WS_1008_POLICY_VIOLATION)
    return user.org_id


def _notes_after(org_id: int, after: int) -> list[dict[str, Any]]:
    """An org's notes commit in the order of their ids, since each is written under its lock."""
    query = select(Note).where(Note.org_id == org_id, Note.id > after).order_by(Note.id)
    with new_session() as session:
        return [NoteOut.model_validate(n).model_dump(mode="json") for n in session.scalars(query)]
