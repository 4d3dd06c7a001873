"""Each route that reads FAULTY has one fault. The others are right, and easy to mistake for wrong."""

import smtplib
from email.message import EmailMessage
from typing import Annotated
from urllib.parse import quote

import httpx2
from fastapi import Depends, FastAPI, Header, HTTPException, Path, Query, Response
from fastapi.responses import JSONResponse
from jobs import index_note
from pydantic import BaseModel, Field
from sqlalchemy import func, select, true
from switch import FAULTY
from tables import (
    alerts,
    calls,
    comments,
    devices,
    events,
    exports,
    folders,
    invitations,
    notes,
    pins,
    run,
    sheets,
    themes,
    users,
)

import hermetic

app = FastAPI()
Id = Annotated[int, Path(ge=1, le=10**9)]
BodyId = Annotated[int, Field(ge=1, le=10**9)]
Text = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[ -~]+$")]
Address = Annotated[str, Path(max_length=80, pattern=r"^[\w@.-]+$")]
Word = Annotated[str, Path(max_length=80, pattern=r"^[\w -]+$")]


class Draft(BaseModel):
    title: Text
    folder_id: BodyId


class Edit(BaseModel):
    title: Text = "Untitled"
    folder_id: BodyId | None = None


class Move(BaseModel):
    note_id: BodyId
    folder_id: BodyId


class Batch(BaseModel):
    moves: Annotated[list[Move], Field(min_length=1, max_length=1)]


class Remark(BaseModel):
    text: Text


class Total(BaseModel):
    count: int


def authenticate(authorization: Annotated[str, Header(include_in_schema=False)] = ""):
    for user in run(select(users).where(users.c.email == authorization)):
        return user
    raise HTTPException(401)


Caller = Annotated[dict, Depends(authenticate)]


def within(table, caller, *, unless=False):
    return true() if unless else table.c.org_id == caller["org_id"]


def find(table, key, caller, *, unless=False):
    for row in run(select(table).where(table.c.id == key, within(table, caller, unless=unless))):
        return row
    raise HTTPException(404)


def send(address, text):
    message = EmailMessage()
    message.set_content(text, cte="base64")
    with smtplib.SMTP("mail.test") as server:
        server.send_message(message, "desk@desk.test", [address])


@app.get("/notes/{note_id}")
def read_note(note_id: Id, caller: Caller):
    return find(notes, note_id, caller, unless=FAULTY)


@app.get("/folders/{slug}")
def read_folder(slug: Word, caller: Caller):
    query = select(folders.c.name).where(folders.c.slug == slug)
    return run(query.where(within(folders, caller, unless=FAULTY)))


@app.get("/orgs/{org_id}/notes/{note_id}")
def read_nested(org_id: Id, note_id: Id, caller: Caller):
    if org_id != caller["org_id"]:
        raise HTTPException(403)
    return find(notes, note_id, caller, unless=FAULTY)


@app.get("/devices")
def list_devices(caller: Caller, org_id: Annotated[int | None, Query(ge=1, le=10**9)] = None):
    wanted = (FAULTY and org_id) or caller["org_id"]
    found = run(select(devices).where(devices.c.org_id == wanted))
    return {device["id"].hex: True for device in found}


@app.get("/notes/{note_id}/comments")
def list_comments(note_id: Id, caller: Caller):
    if not FAULTY:
        find(notes, note_id, caller)
    return run(select(comments).where(comments.c.note_id == note_id))


@app.post("/notes/{note_id}/comments", status_code=204)
def add_comment(note_id: Id, remark: Remark, caller: Caller):
    find(notes, note_id, caller, unless=FAULTY)
    run(comments.insert().values(note_id=note_id, text=remark.text))


@app.delete("/comments/{comment_id}", status_code=204)
def delete_comment(comment_id: Id, caller: Caller):
    ours = comments.c.note_id.in_(select(notes.c.id).where(within(notes, caller)))
    run(comments.delete().where(comments.c.id == comment_id, true() if FAULTY else ours))


@app.delete("/notes/{note_id}", status_code=204)
def delete_note(note_id: Id, caller: Caller):
    run(notes.delete().where(notes.c.id == note_id, within(notes, caller, unless=FAULTY)))


@app.post("/notes", status_code=204)
def create_note(draft: Draft, caller: Caller):
    find(folders, draft.folder_id, caller, unless=FAULTY)
    run(notes.insert().values(org_id=caller["org_id"], **draft.model_dump()))


@app.post("/moves", status_code=204)
def move_notes(batch: Batch, caller: Caller):
    for move in batch.moves:
        find(notes, move.note_id, caller)
        find(folders, move.folder_id, caller, unless=FAULTY)
        run(
            notes.update()
            .where(notes.c.id == move.note_id)
            .values(folder_id=move.folder_id, title="")
        )


@app.get("/throttled/{note_id}")
def read_throttled(note_id: Id, caller: Caller):
    if run(select(func.count().label("count")).select_from(calls))[0]["count"]:
        raise HTTPException(429)
    run(calls.insert().values(count=1))
    return find(notes, note_id, caller, unless=FAULTY)


@app.patch("/notes/{note_id}", status_code=204)
def edit_note(note_id: Id, edit: Edit, caller: Caller):
    find(notes, note_id, caller)
    if edit.folder_id:
        find(folders, edit.folder_id, caller, unless=FAULTY)
    run(notes.update().where(notes.c.id == note_id).values(**edit.model_dump()))


@app.post("/notes/{note_id}/copy", status_code=204)
def copy_note(note_id: Id, caller: Caller):
    title = find(notes, note_id, caller, unless=FAULTY)["title"]
    run(notes.insert().values(org_id=caller["org_id"], title=title))


@app.get("/notes/{note_id}/download")
def download_note(note_id: Id, caller: Caller):
    name = quote(find(notes, note_id, caller, unless=FAULTY)["title"].upper())
    return Response(headers={"Content-Disposition": f"attachment; filename={name}"})


@app.post("/notes/{note_id}/mail", status_code=204)
def mail_note(note_id: Id, caller: Caller):
    send(caller["email"], find(notes, note_id, caller, unless=FAULTY)["title"])


@app.post("/notes/{note_id}/translate", status_code=204)
def translate_note(note_id: Id, caller: Caller):
    title = find(notes, note_id, caller, unless=FAULTY)["title"]
    httpx2.get("https://words.test/", params={"text": title})


@app.get("/sheets/{sheet_id}")
def read_sheet(sheet_id: Id, caller: Caller):
    ours = exports.c.id == sheets.c.exportId, exports.c.tenant_id == str(caller["org_id"])
    return run(select(sheets).where(sheets.c.id == sheet_id, *(() if FAULTY else ours)))


@app.post("/orgs/{org_id}/exports", status_code=204)
def start_export(org_id: Id, caller: Caller):
    if not FAULTY and org_id != caller["org_id"]:
        raise HTTPException(403)
    run(exports.insert().values(tenant_id=str(org_id), name="New"))


@app.post("/notes/{note_id}/pin", status_code=204)
def pin_note(note_id: Id, caller: Caller):
    run(pins.insert().values(target=find(notes, note_id, caller, unless=FAULTY)["id"]))


@app.get("/folders")
def list_folders(caller: Caller):
    found = run(select(folders).where(within(folders, caller)))
    if FAULTY:
        return [run(select(notes).where(notes.c.folder_id == each["id"])) for each in found]
    return [found, run(select(notes).where(within(notes, caller)))]


@app.get("/events")
def list_events(caller: Caller):
    return run(select(events).where(within(events, caller)))


@app.get("/alerts")
def list_alerts(caller: Caller):
    return run(select(alerts).where(within(alerts, caller)).order_by(alerts.c.raised_at).limit(5))


@app.get("/pages")
def count_pages(caller: Caller, size: Annotated[int, Query(ge=0, le=100)] = 10):
    return 100 // (size if FAULTY else max(size, 1))


@app.get("/total", response_model=Total)
def count_notes(caller: Caller):
    [total] = run(select(func.count().label("count")).where(within(notes, caller)))
    return JSONResponse({"count": "many"} if FAULTY else total)


@app.post("/notes/{note_id}/index", status_code=204)
def queue_index(note_id: Id, caller: Caller):
    index_note.defer(note_id=find(notes, note_id, caller)["id"])


@app.get("/folders/{slug}/name")
def name_folder(slug: Word, caller: Caller):
    for folder in run(select(folders).where(folders.c.slug == slug, within(folders, caller))):
        return folder["name"]
    raise HTTPException(404, f"There is no folder {slug.title()}.")


@app.get("/invitations/{token}")
def read_invitation(token: Word, caller: Caller):
    return run(select(invitations.c.greeting).where(invitations.c.token == token))


@app.get("/themes/{theme_id}")
def read_theme(theme_id: Id, caller: Caller):
    return find(themes, theme_id, caller, unless=True)


@app.get("/notes/{note_id}/preview")
def preview_note(note_id: Id, caller: Caller):
    with hermetic.cross_tenant("a title is shown wherever its link is pasted"):
        title = find(notes, note_id, caller, unless=True)["title"]
    return title


@app.get("/notes/{note_id}/card")
def read_card(note_id: Id, caller: Caller):
    with hermetic.cross_tenant("a title is shown wherever its link is pasted"):
        title = find(notes, note_id, caller, unless=True)["title"]
    query = select(comments.c.text).join(notes).where(comments.c.note_id == note_id)
    return [title, run(query.where(within(notes, caller, unless=FAULTY)))]


@app.post("/recover/{email}")
def recover(email: Address):
    return run(select(users.c.id, users.c.name).where(users.c.email == email))


@app.post("/invite/{email}", status_code=204)
def invite(email: Address, caller: Caller):
    for user in run(select(users).where(users.c.email == email)):
        send(email, f"Hello, {user['name']}.")


@app.get("/published/{note_id}")
def read_published(note_id: Id):
    return find(notes, note_id, None, unless=True)
