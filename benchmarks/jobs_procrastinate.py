"""Procrastinate under `jobs`, against a round trip through its own worker."""

from procrastinate.schema import SchemaManager
from workload import figures, report

SUITE = """
import procrastinate, psycopg, pytest
from procrastinate.testing import InMemoryConnector
from timing import measure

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

def round_trip():
    with app.open():
        nothing.defer()
    app.run_worker(wait=False, listen_notify=False, install_signal_handlers=False)

def test_theirs():
    measure("a job through run_worker(wait=False)", round_trip, 30)
    with app.replace_connector(InMemoryConnector()):
        measure("the same on InMemoryConnector, with no SQL", round_trip, 30)

def test_ours(jobs):
    measure("a job through jobs.run", lambda: jobs.run(nothing).result, 200)

    def three_days():
        jobs.enqueue(workflow, days=3)
        assert len(jobs.tick("3d", schedules=False)) == 4

    measure("a three-day workflow (target 100)", three_days, 10)

    def prove():
        proof = jobs.crash_proof(writes)
        assert (proof.verdict, len(proof.points)) == ("held", 5)

    with psycopg.connect(autocommit=True) as connection:
        app.worker_defaults["additional_context"] = {"connection": connection}
        measure("a five-boundary crash proof (target 500)", prove, 5)
"""


def main():
    sql = SchemaManager.get_schema() + "create table marks (id int primary key);"
    for name, ms in figures(SUITE, sql=sql).items():
        report(f"Procrastinate: {name}", ms, "ms")
