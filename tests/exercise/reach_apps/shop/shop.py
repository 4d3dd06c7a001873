import os
import urllib.request
from functools import lru_cache
from typing import Annotated, Literal
from uuid import UUID

import psycopg
from celery import Celery
from fastapi import Depends, FastAPI, Header, HTTPException, Request
from psycopg.rows import dict_row
from pydantic import BaseModel, Field, field_validator
from werkzeug.security import check_password_hash

app, queue = FastAPI(), Celery(broker="memory://")
rate_limits = {}
db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, row_factory=dict_row)


def one(sql, *params):
    if (row := db.execute(sql, params).fetchone()) is None:
        raise HTTPException(404)
    return row


def member(*roles):
    def check(authorization: Annotated[str, Header()] = "0"):
        sql = """select * from users join memberships on user_id = id
                 where id = %s and is_active and verified_at is not null"""
        if len(found := db.execute(sql, [int(authorization)]).fetchall()) != 1:
            raise HTTPException(401)
        if roles and found[0]["role"] not in roles and not found[0]["is_superuser"]:
            raise HTTPException(403)
        return found[0]

    return Depends(check)


Anyone, Editor = Annotated[dict, member()], Annotated[dict, member("editor", "owner")]


@app.get("/orgs/{slug}/projects/{id}")
def project(slug: str, id: int, me: Anyone):
    org = one("select id from orgs where slug = %s and id = %s", slug, me["org_id"])
    sql = "select * from projects where (id, org_id, created_by) = (%s, %s, %s) and deleted_by is null"
    found = one(sql, id, org["id"], me["id"])
    return db.execute("select title from tasks where project_id = %s", [found["id"]]).fetchall()


class Task(BaseModel):
    title: str
    project_id: int = Field(alias="projectId")
    label_ids: list[int] = []


@app.post("/tasks")
def add_task(task: Task, me: Editor):
    one("select 1 from projects where id = %s and org_id = %s", task.project_id, me["org_id"])
    made = one("insert into tasks (project_id) values (%s) returning id", task.project_id)
    tidy.delay(str(made["id"]))
    return made


@app.delete("/projects/{project_id}")
def delete_project(project_id: int, me: Editor):
    return one("delete from projects where id = %s returning id", project_id)


@app.put("/tasks/{task_id}/labels/{label_id}")
def label(task_id: UUID, label_id: int, me: Anyone):
    sql = "insert into task_labels values (%s, %s) on conflict do nothing"
    if not db.execute(sql, [task_id, label_id]).rowcount:
        raise HTTPException(409, "It has that label")


@app.get("/join/{ticket}")
def join(ticket: str):
    return one("select id from invites i where i.secret = %s and expires_at > now()", ticket)


@app.get("/labels/{id}/invite")
def misleading(id: int, me: Anyone):
    return one("select id from invites where id = %s and org_id = %s", id, me["org_id"])


@app.get("/plans/{plan_id}")
def plan(plan_id: int):
    return one("select name from plans where id = %s", plan_id)


@app.get("/everyone")
def everyone(me: Annotated[dict, member("nobody")]):
    return []


@app.get("/never")
def never(me: Anyone):
    raise HTTPException(403)


@app.get("/beta")
def beta(me: Anyone, request: Request):
    given = request.headers.get("x-user"), request.cookies.get("theme")
    if not me["beta"] or me["role"] != "owner" or given != (me["email"], "dark"):
        raise HTTPException(403)


class Report(BaseModel):
    kind: str
    code: str
    pages: int

    @field_validator("kind", "code", "pages")
    @classmethod
    def check(cls, given, info):
        rules = {
            "kind": (given in ("pdf", "csv"), "must be one of 'pdf', 'csv'"),
            "code": (len(str(given)) == 3, "must have 3 characters"),
            "pages": (str(given).isdigit() and int(given) > 10, "must be greater than 10"),
        }
        holds, message = rules[info.field_name]
        assert holds, message
        return given


@app.post("/reports")
def report(report: Report):
    return report


@app.get("/search")
def search(needle: str | None = None, other: str | None = None):
    if not needle:
        raise HTTPException(400, "Give a needle")


class Login(BaseModel):
    email: str
    password: str


@app.post("/login")
def login(given: Login):
    found = db.execute("select * from users where email = %s", [given.email]).fetchone()
    if not (found and check_password_hash(found["password_hash"], given.password)):
        raise HTTPException(401)


@app.post("/coupons")
@app.post("/vouchers")
@app.post("/broken")
@app.post("/retired")
def redeem(coupon: str):
    if not coupon.startswith("SAVE-canary"):
        raise HTTPException(400, {"coupon": ["No such coupon"]})


@app.get("/rates/{vendor}")
def mocked(vendor: Literal["mocked"]):
    return urllib.request.urlopen("http://rates.vendor.test/today").status


@app.get("/weather")
def unmocked():
    return urllib.request.urlopen("http://weather.vendor.test/today").status


@lru_cache
def visits(page):
    return []


@app.get("/limited")
@app.get("/limited-too")
def limited():
    visits("home").append(1)
    rate_limits["all"] = rate_limits.get("all", 0) + 1
    return [len(visits("home")), rate_limits["all"]]


@queue.task(name="tidy")
def tidy(task_id: str):
    return one("update tasks set title = 'tidy' where id = %s returning title", task_id)


@queue.task(name="remind", bind=True)
def remind(self, ref: int, label_ids, tone: Literal["kind", "firm"], loud=False):
    for row in db.execute("select id from tasks where project_id = %s", [ref]).fetchall():
        tidy.delay(str(row["id"]))


acting = []


@queue.task(name="whose")
def whose():
    return [acting[0]]


class Unprintable:
    def __repr__(self):
        raise LookupError


@app.get("/protected")
def protected():
    raise ValueError("in use", {Unprintable()})


@queue.task(name="divide")
def divide():
    return 1 / 0


@queue.task(name="decline")
def decline():
    raise HTTPException(409)
