"""Procrastinate under `jobs`, against a round trip through its own worker."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from procrastinate.schema import SchemaManager

from hermetic.children import Outside

SETTINGS = '[tool.hermetic.database]\nmigrate = { sql = "schema.sql" }\n'
SUITE = """
import statistics, time
import procrastinate, psycopg, pytest
from procrastinate.testing import InMemoryConnector

app = procrastinate.App(connector=procrastinate.PsycopgConnector())

@app.task
def nothing(): pass

@app.task
def workflow(days):
    if days:
        workflow.configure(schedule_in={"days": 1}).defer(days=days - 1)

@app.task(pass_context=True)
def writes(context):
    run = context.additional_context["connection"].execute
    run("insert into marks values (1) on conflict do nothing")
    run("insert into marks values (2) on conflict do nothing")
    run("insert into marks values (3) on conflict do nothing")
    run("insert into marks values (4) on conflict do nothing")

@app.periodic(cron="*/10 * * * *")
@app.task
async def recover(timestamp):
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(job)

def show(label, call, times):
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        taken.append(time.perf_counter() - start)
    print(f"\\n= {label}: {statistics.median(taken) * 1000:.2f} ms")

def round_trip():
    with app.open():
        nothing.defer()
    app.run_worker(wait=False, listen_notify=False, install_signal_handlers=False)

def test_theirs():
    show("a job through run_worker(wait=False)", round_trip, 30)
    with app.replace_connector(InMemoryConnector()):
        show("the same on InMemoryConnector, with no SQL", round_trip, 30)

def test_ours(jobs):
    show("a job through jobs.run", lambda: jobs.run(nothing).result, 200)

    def three_days():
        jobs.enqueue(workflow, days=3)
        assert len(jobs.tick("3d", schedules=False)) == 4

    show("a three-day workflow (target 100)", three_days, 10)

    def prove():
        proof = jobs.crash_proof(writes)
        assert (proof.verdict, len(proof.points)) == ("held", 5)

    with psycopg.connect(autocommit=True) as connection:
        app.worker_defaults["additional_context"] = {"connection": connection}
        show("a five-boundary crash proof (target 500)", prove, 5)
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text(SETTINGS)
        marks = "create table marks (id int primary key);"
        (root / "schema.sql").write_text(SchemaManager.get_schema() + marks)
        (root / "test_it.py").write_text(SUITE)
        command = [sys.executable, "-m", "pytest", "-qs"]
        done = subprocess.run(
            command, cwd=root, env=Outside(os.environ), capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
    print(*(line[2:] for line in done.stdout.splitlines() if line.startswith("= ")), sep="\n")


if __name__ == "__main__":
    main()
