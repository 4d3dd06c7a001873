"""An app as DBOS's users write one, launched at import."""

import asyncio
import os
from datetime import UTC, datetime

import requests
from dbos import DBOS, SQLAlchemyDatasource
from sqlalchemy import text

from hermetic.conformance.queues import perform

DBOS(config={"name": "shop", "system_database_url": os.environ.get("DBOS_SYSTEM_DATABASE_URL")})
source = SQLAlchemyDatasource.create(os.environ["DATABASE_URL"])
DAY = 86_400
seen = []


def call(path, key=None):
    requests.post(f"https://pay.test/{path}", json=1, headers={"Idempotency-Key": key})


def keyed(name):
    return DBOS.step(name=name)(lambda: call(name, f"{name}-{DBOS.workflow_id}"))


reserve, bill, ship, release, refund = map(keyed, ("reserve", "bill", "ship", "release", "refund"))


@DBOS.step()
def pay(key):
    call("charges", key)


@source.transaction
def note(body):
    source.sql_session().execute(text("insert into notes (body) values (:b)"), {"b": body})


@DBOS.workflow()
def charge(key=None):
    pay(key)
    note("paid")
    return "charged"


@DBOS.workflow(max_recovery_attempts=0)
def fragile():
    bill()


@DBOS.workflow(max_recovery_attempts=1)
def sturdy():
    bill()


@DBOS.step()
def post(identity):
    import smtplib

    with smtplib.SMTP("mail.test") as server:
        server.sendmail("a@shop.test", "b@shop.test", f"{identity}Subject: hi\r\n\r\nhi")


@DBOS.workflow()
def welcome(identity=""):
    post(identity)


@DBOS.workflow()
def trial():
    reserve()
    DBOS.sleep(3 * DAY)
    bill()
    return datetime.now(UTC)


@DBOS.step(retries_allowed=True, interval_seconds=60, max_attempts=3)
def flaky():
    seen.append(datetime.now(UTC))
    if len(seen) < 3:
        raise OSError("not yet")


@DBOS.workflow()
def retrying():
    flaky()


@DBOS.workflow()
def approval():
    DBOS.set_event("state", "asked")
    return DBOS.recv("answer", timeout_seconds=DAY)


@DBOS.workflow()
def echo(value, pause=0):
    DBOS.sleep(pause)
    return value


@DBOS.workflow()
def parent():
    handle = DBOS.enqueue_workflow("single", sturdy)
    charge("k")
    handle.get_result()
    return DBOS.start_workflow(echo, 7, 60).get_result()


@DBOS.step(retries_allowed=True, interval_seconds=60)
async def pay_async(key):
    await asyncio.sleep(0.001)
    call("charges", key)


@DBOS.workflow()
async def nap(hours):
    await DBOS.sleep_async(hours * 3600)
    return hours


@DBOS.workflow()
async def charge_async(key=None):
    child = await DBOS.start_workflow_async(nap, 2)
    naps = await asyncio.gather(nap(1), child.get_result())
    await pay_async(key)
    return naps, await DBOS.recv_async(timeout_seconds=60)


@DBOS.workflow()
async def charge_at_once():
    await pay_async(None)


@DBOS.workflow()
def saga(flaw=None):
    undo = []
    try:
        reserve()
        undo.append(release)
        bill()
        undo.append(refund)
        ship()
    except Exception:
        for step in undo if flaw == "order" else reversed(undo):
            step()
        if flaw == "outside":
            call("vouchers")
        raise


@source.transaction(isolation_level="READ COMMITTED")
def add(lock):
    session = source.sql_session()
    total = session.execute(text(f"select total from orders {lock}")).scalar()
    session.execute(text("update orders set total = :t"), {"t": total + 1})


@DBOS.workflow()
def count(lock):
    add(lock)


@DBOS.step()
def nudge(workflow):
    DBOS.send(workflow, "yes", "answer")


@DBOS.workflow()
def approver(workflow, within_a_step):
    DBOS.set_event("state", "approving")
    nudge(workflow) if within_a_step else DBOS.send(workflow, "yes", "answer")


@DBOS.workflow()
def daily(at, context):
    return at.day


@DBOS.workflow()
def subject(action, value=None):
    return perform(action, value)


DBOS.launch()
DBOS.register_queue("single", global_concurrency=1)
DBOS.register_queue("local", worker_concurrency=1)
DBOS.register_queue("slow", limiter={"limit": 2, "period": 60})
DBOS.register_queue("quick", polling_interval_sec=0.01)
