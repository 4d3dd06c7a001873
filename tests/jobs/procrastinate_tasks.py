"""An app with planted faults and their repairs, for the suite and for a real worker."""

import os
import smtplib
from contextlib import suppress
from email.message import EmailMessage

import procrastinate
import psycopg
import requests

URL = os.environ["DATABASE_URL"]
CHARGES = "https://pay.test/charges"
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=URL))


def sql(query, *params):
    with psycopg.connect(URL, autocommit=True) as connection:
        cursor = connection.execute(query, params)
        return cursor.fetchone()[0] if cursor.description else None


def note(body):
    sql("insert into notes (body) values (%s)", body)


@app.task(retry=2)
def charge(key=None):
    requests.post(CHARGES, json={"order": 1}, headers={"Idempotency-Key": key})
    sql("update orders set paid = true")


@app.task
async def welcome(message_id=None):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "a@shop.test", "b@shop.test", "Welcome"
    if message_id:
        message["Message-ID"] = message_id
    with smtplib.SMTP("mail.test") as server:
        server.send_message(message)


@app.task
def add(lock=""):
    with psycopg.connect(URL) as connection:
        [total] = connection.execute(f"select total from orders {lock}").fetchone()
        connection.execute("update orders set total = %s", [total + 1])


@app.task
def chain(once):
    with suppress(procrastinate.exceptions.AlreadyEnqueued):
        add.configure(queueing_lock="add" if once else None).defer()


@app.task
def two_writes(once):
    for body in "ab":
        if not (once and sql("select count(*) from notes where body = %s", body)):
            note(body)
            if os.environ.get("DIE_AFTER") == body:
                os.kill(os.getpid(), 9)


@app.task
def five_writes():
    sql("insert into orders values (2, 0, false) on conflict do nothing")
    sql("insert into orders values (3, 0, false) on conflict do nothing")
    sql("insert into orders values (4, 0, false) on conflict do nothing")
    sql("insert into orders values (5, 0, false) on conflict do nothing")


async def retry_stalled_jobs(timestamp):
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(job)
