"""A small app with two tenants, some planted faults and odd names, to write scaffolds for."""

import os
from pathlib import Path

import httpx2
import psycopg
from celery import Celery
from flask import Flask, abort, redirect, render_template, request
from psycopg.rows import dict_row
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

app = Flask(__name__)
queue = Celery(broker="redis://broker.internal")
ODD = 'it\'s "odd" %s {x}\\'
SYSTEM = Path("prompts/triage.md").read_text()


class Base(DeclarativeBase):
    pass


class Org(Base):
    __tablename__ = "orgs"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]

    def __str__(self):
        return f"the org {self.name}"


def sql(query, *params):
    with psycopg.connect(autocommit=True, row_factory=dict_row) as connection:
        cursor = connection.execute(query, params)
        return cursor.fetchall() if cursor.description else None


def org():
    found = sql("select * from members where user_id = %s", request.headers.get("x-user", "0"))
    if not found:
        abort(401)
    if request.method == "DELETE" and found[0]["role"] != "admin":
        abort(403)
    return found[0]["org_id"]


def own(note_id):
    mine = org()
    if os.environ.get("DESK_BROKEN"):
        return (sql("select id, body as title from notes where id = %s", note_id) or abort(400))[0]
    query = "select id, title from notes where id = %s and org_id = %s"
    return (sql(query, note_id, mine) or abort(404))[0]


@app.get("/notes/<int:note_id>")
def read(note_id):
    return {**own(note_id), ODD: ODD, "token": os.urandom(4).hex()}


@app.delete("/notes/<int:note_id>")
def delete(note_id):
    sql("delete from notes where id = %s", own(note_id)["id"])
    return "", 204


@app.post("/notes")
def create():
    query = "insert into notes (org_id, title, body) values (%s, %s, 'none') returning id"
    mine, title = org(), request.form["title"]
    [note] = sql(query, mine, title)
    send.delay(note["id"])
    return redirect(f"/pages/{mine}/{note['id']}")


@app.get("/pages/<int:note_id>")
def page(note_id):
    return render_template("page.html", note=own(note_id))


@app.get("/faults/leak/<int:note_id>")
def leak(note_id):
    org()
    return (sql("select title from notes where id = %s", note_id) or abort(404))[0]


@app.get("/faults/loop")
def loop():
    found = sql("select id from notes where org_id = %s", org())
    return [sql("select title from notes where id = %s", each["id"])[0] for each in found]


@app.get("/faults/crash")
def crash():
    return {"share": org() // 0}


@app.get("/faults/open")
def anyone():
    return {"user": int(request.headers.get("x-user"))}


@app.get("/orgs")
def orgs():
    return {"orgs": sql("select name from orgs")}


@app.get("/rates")
def rates():
    return {"status": httpx2.get("http://rates.test/today").status_code}


@app.get("/vouchers")
def voucher():
    return "ok" if request.args["voucher"] == "only ours" else abort(400)


@app.get("/signed")
def signed():
    return "ok" if request.headers.get("x-signature") == "signed" else abort(403)


@queue.task(name="send", acks_late=True, reject_on_worker_lost=True, autoretry_for=[Exception])
def send(note_id: int):
    httpx2.put(f"http://courier.test/notes/{note_id}").raise_for_status()
    sql("update notes set sent = now() where id = %s", note_id)
    return note_id


@queue.task(name="count", acks_late=True, reject_on_worker_lost=True)
def count(note_id: int):
    sql("update notes set reads = reads + 1 where id = %s", note_id)


def size(text):
    return len(SYSTEM) + len(text)


def triage(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    body = {"model": "small", "messages": messages}
    answer = httpx2.post("https://api.openai.com/v1/chat/completions", json=body)
    return answer.json()["choices"][0]["message"]["content"]
