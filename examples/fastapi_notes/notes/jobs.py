"""Background jobs. Any of them may run twice, so each is safe to repeat."""

import os
from typing import Any

import httpx2
from procrastinate import App, PsycopgConnector, RetryStrategy
from procrastinate.tasks import Task
from sqlalchemy import delete, func
from sqlalchemy.orm import Session

from notes.database import new_session
from notes.models import ApiToken, Share
from notes.tokens import LIFETIME

COURIER_URL = os.environ.get("COURIER_URL", "https://courier.example/deliveries")

app = App(connector=PsycopgConnector(conninfo=os.environ["DATABASE_URL"]))


def defer_in(session: Session, task: Task, **arguments: Any) -> None:
    """Queue a job if and when the session commits."""
    task.configure(connection=session.connection().connection.driver_connection).defer(**arguments)


@app.task(retry=RetryStrategy(max_attempts=5, exponential_wait=5))
def deliver_share(share_id: int) -> None:
    with new_session.begin() as session:
        share = session.get(Share, share_id, with_for_update=True)
        if share is None or share.delivered_at:
            return
        httpx2.post(
            COURIER_URL,
            json={"to": share.recipient, "title": share.note.title, "body": share.note.body},
            # The worker may die after the courier has it and before the commit.
            headers={"Idempotency-Key": f"share-{share.id}"},
        ).raise_for_status()
        share.delivered_at = func.now()


@app.periodic(cron="0 3 * * *")
@app.task
def purge_expired_tokens(timestamp: int) -> None:
    with new_session.begin() as session:
        session.execute(delete(ApiToken).where(ApiToken.created_at <= func.now() - LIFETIME))


@app.periodic(cron="*/10 * * * *")
@app.task
async def retry_stalled_jobs(timestamp: int) -> None:
    """Without this, a job whose worker died would count as running for ever."""
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(job)
