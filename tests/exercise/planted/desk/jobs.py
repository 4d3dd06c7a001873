import os

import httpx2
from procrastinate import App, PsycopgConnector
from sqlalchemy import select, true
from sqlalchemy.dialects.postgresql import insert
from switch import FAULTY
from tables import charges, notes, run

app = App(connector=PsycopgConnector(conninfo=os.environ["DATABASE_URL"]))


@app.periodic(cron="*/10 * * * *")
@app.task(name="retry_stalled")
async def retry_stalled(timestamp: int):
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(job)


@app.task(name="index_note", retry=3)
def index_note(note_id: int):
    for note in run(select(notes).where(notes.c.id == note_id)):
        httpx2.put(f"https://search.test/{note_id}", json=note)


@app.task(name="export_notes", retry=3)
def export_notes(org_id: int):
    found = run(select(notes).where(notes.c.org_id > 0 if FAULTY else notes.c.org_id == org_id))
    httpx2.put(f"https://archive.test/{org_id}", json=found)


@app.task(name="clear_title", retry=3)
def clear_title(org_id: int, note_id: int):
    ours = true() if FAULTY else notes.c.org_id == org_id
    run(notes.update().where(notes.c.id == note_id, ours).values(title=""))


@app.task(name="charge", retry=3)
def charge(org_id: int):
    run(insert(charges).values(org_id=org_id, period="January").on_conflict_do_nothing())
