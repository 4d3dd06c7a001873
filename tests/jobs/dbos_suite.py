import asyncio
import threading
from contextlib import suppress
from datetime import timedelta

import dbos_shop as shop
import pytest
from dbos import DBOS, SetEnqueueOptions, SetWorkflowTimeout, error

import hermetic
from hermetic.conformance.queues import Subject, keyed, suite
from hermetic.integrations.queues.dbos import Adapter, seams


@pytest.fixture(autouse=True)
def vendor(network):
    assert not [thread for thread in threading.enumerate() if thread.name == "workflow"]
    assert not DBOS.list_workflows()
    assert not DBOS(config={})._active_workflows_set.activeList()
    shop.seen.clear()
    network.mock("POST https://pay.test/*", hermetic.Response(201))


def test_steps_and_transactions(jobs, db):
    trace = jobs.run(shop.charge, key="k")
    assert trace.result == "charged"
    trace.assert_steps("pay", "note")
    assert db.value("select body from notes") == "paid"


def test_a_durable_sleep(jobs, clock):
    end = clock.now() + timedelta(days=3)
    assert jobs.run("trial").outcomes == ["suspended"]
    assert [(job.due, job.waiting) for job in jobs.queued()] == [(end, False)]
    assert len(jobs.in_flight()) == 1
    assert jobs.tick(timedelta(days=3, seconds=-1)).outcomes == []
    assert jobs.tick("1h").result == end
    assert [step.executions for step in jobs.trace.steps.values()] == [1, 1]


def test_a_checkpoint_takes_a_workflow_back(jobs, db):
    jobs.run(shop.trial)
    for _ in range(2):
        with db.checkpoint():
            jobs.tick("3d").assert_steps("bill")
    assert jobs.depth() == 1


def test_backoff(jobs, clock):
    began = clock.now()
    jobs.run(shop.retrying)
    jobs.tick("1h")
    assert [(at - began).seconds for at in shop.seen] == [0, 60, 180]
    assert jobs.trace.steps["flaky"].executions == 3


def test_messages_and_events(jobs):
    asked, ignored = (jobs.run(shop.approval).job.id for _ in range(2))
    assert [job.waiting for job in jobs.queued()] == [True, True]
    assert DBOS.get_event(asked, "state") == "asked"
    assert DBOS.get_event(asked, "other", 5) is None
    DBOS.send(asked, "yes", "answer")
    assert [job.id for job in jobs.due()] == [asked]
    assert jobs.drain().result == "yes"
    trace = jobs.tick("1d")
    assert (trace.last.job.id, trace.result) == (ignored, None)


def test_the_test_itself_waits(jobs, clock):
    began = clock.now()
    assert shop.parent() == 7
    assert clock.now() - began == timedelta(seconds=60)
    assert asyncio.run(shop.nap(1)) == 1
    slow, quick = (DBOS.start_workflow(shop.echo, 0, pause) for pause in (9, 3))
    assert DBOS.wait_first([slow, quick]) is quick
    with pytest.raises(hermetic.HermeticError, match="X_JOB_INCOMPLETE"):
        DBOS.enqueue_workflow("unregistered", shop.echo, 1).get_result()


def test_async_workflows_from_a_running_loop(jobs):
    async def main():
        handle = await DBOS.start_workflow_async(shop.charge_async)
        jobs.tick("2h")
        await DBOS.send_async(handle.workflow_id, "thanks")
        return jobs.drain().result

    assert asyncio.run(main()) == ([1, 2], "thanks")
    assert jobs.run(shop.nap, 1).outcomes == ["suspended"]


@pytest.mark.parametrize("queue", ["single", "local"])
def test_concurrency_in_order(jobs, clock, queue):
    began = clock.now()
    for n in range(5):
        DBOS.enqueue_workflow(queue, shop.echo, n, pause=60)
    assert [(j.args, j.kwargs) for j in jobs.queued()] == [((n,), {"pause": 60}) for n in range(5)]
    done = [(e.result, (e.at - began).seconds) for e in jobs.tick("1h") if e.outcome == "completed"]
    assert done == [(n, 60 * n + 60) for n in range(5)]


def test_a_rate_limit(jobs, clock):
    began = clock.now()
    for n in range(5):
        DBOS.enqueue_workflow("slow", shop.echo, n)
    assert jobs.depth("slow") == 5
    assert [(e.at - began).seconds for e in jobs.tick("1h")] == [0, 0, 60, 60, 120]


def test_dedupe_and_delay(jobs, clock):
    with SetEnqueueOptions(deduplication_id="one", delay_seconds=3600):
        DBOS.enqueue_workflow("single", shop.echo, 1)
        with pytest.raises(error.DBOSQueueDeduplicatedError):
            DBOS.enqueue_workflow("single", shop.echo, 2)
    assert [job.due for job in jobs.queued()] == [clock.now() + timedelta(hours=1)]
    assert jobs.tick("3599s").outcomes == []
    assert jobs.tick("1s").result == 1


def test_a_daily_schedule(jobs, clock):
    DBOS.create_schedule(schedule_name="daily", workflow_fn=shop.daily, schedule="0 3 * * *")
    clock.advance("3d")
    assert len({execution.result for execution in jobs.drain()}) == len(jobs.trace) == 3


def test_cancelling_resuming_and_timing_out(jobs):
    jobs.cancel(jobs.enqueue(shop.echo, 1))
    assert jobs.drain().outcomes == []
    for workflow, args in ((shop.trial, ()), (shop.nap, (1,))):
        jobs.cancel(jobs.run(workflow, *args).job)
        assert jobs.drain().outcomes == ["cancelled"]
    with SetWorkflowTimeout(60):
        DBOS.start_workflow(shop.trial)
    assert jobs.tick("1m").outcomes == ["suspended", "expired"]
    assert "bill" not in jobs.trace.steps
    jobs.cancel(job := jobs.run(shop.trial).job)
    DBOS.resume_workflow(job.id)
    jobs.tick("3d").assert_steps("bill")


@pytest.mark.parametrize(
    ("workflow", "args", "verdict", "words"),
    [
        ("charge", [], "diverged", "pay.test"),
        ("charge", ["k"], "held", ""),
        ("charge_at_once", [], "diverged", "pay.test"),
        ("charge_async", ["k"], "held", ""),
        ("welcome", [], "diverged", "Message-ID"),
        ("welcome", ["Message-ID: <1@shop.test>\r\n"], "held", ""),
        ("fragile", [], "lost", "max_recovery_attempts=1"),
        ("sturdy", [], "held", ""),
        ("parent", [], "held", ""),
    ],
)
def test_proofs(jobs, workflow, args, verdict, words):
    proof = jobs.crash_proof(workflow, *args)
    assert proof.verdict == verdict, proof.findings
    assert words in str(proof.findings[:1] and proof.findings[0])
    assert {"step write", "acknowledgement"} <= {point.kind for point in proof.points}


def test_messages_are_effects(jobs):
    asked = jobs.enqueue(shop.approval).id
    [finding] = jobs.crash_proof(shop.approver, asked, True).findings
    assert finding.meta["effect"] == "insert dbos.notifications"
    assert not jobs.crash_proof(shop.approver, asked, False).findings


def test_each_seam_is_looked_for_before_any_is_patched(jobs, monkeypatch):
    for seam in seams.SEAMS:
        with monkeypatch.context() as moved:
            moved.delattr(f"dbos.{seam}")
            with pytest.raises(AttributeError, match=seam.rpartition(".")[2]):
                Adapter(jobs._queues)


@pytest.mark.parametrize(
    ("flaw", "words"), [(None, ""), ("order", "reverse"), ("outside", "vouchers")]
)
def test_compensations(jobs, flaw, words):
    terms = jobs.using(failing="ship", undone_by={"reserve": "release", "bill": "refund"})
    proof = terms.crash_proof(shop.saga, flaw)
    assert proof.verdict == ("diverged" if flaw else "held"), proof.findings
    assert words in str(proof.findings[:1] and proof.findings[0])


def test_a_lost_update(jobs, db):
    def race(lock, seeds):
        return jobs.simulate(
            lambda: [jobs.enqueue(shop.count, lock) for _ in range(2)],
            lambda: db.value("select total from orders") == 12,
            seeds=seeds,
        )

    stories = set()
    for _ in range(10):
        with pytest.raises(hermetic.HermeticError, match="X_JOB_SIM_INVARIANT") as caught:
            race("", 20)
        stories.add(str(caught.value.meta))
    assert len(stories) == 1
    assert any(run.faults for run in race("for update", 8))


def test_a_workflow_is_recovered_while_it_runs(jobs, db, network):
    def race(workflow, invariant, seeds):
        faults = ["lease_lapse"]
        return jobs.simulate(lambda: jobs.enqueue(workflow), invariant, faults=faults, seeds=seeds)

    def paid_once():
        count = len(charges)
        charges.clear()
        return count == 1

    charges = []
    network.mock("https://pay.test/charges", lambda _: charges.append(1) or hermetic.Response(201))
    with hermetic.assert_error(code="X_JOB_SIM_INVARIANT", cause="delivered again while it runs"):
        race(shop.charge, paid_once, 20)
    runs = race(shop.charge, lambda: db.value("select count(*) from notes") == 1, 8)
    assert any("cancelled" in run.trace.outcomes for run in runs)
    assert all(run.trace.outcomes.count("completed") == 1 for run in runs)
    assert not any(run.faults for run in race(shop.fragile, lambda: not jobs.in_flight(), 4))


@pytest.mark.parametrize("turn", range(2))
def test_without_jobs_its_own_workers_run(turn):
    assert (
        DBOS.enqueue_workflow("quick", shop.echo, turn, 0.01).get_result(polling_interval_sec=0.01)
        == turn
    )
    handle = DBOS.start_workflow(shop.approval)
    DBOS.send(handle.workflow_id, "yes", "answer")
    assert handle.get_result() == "yes"
    assert asyncio.run(shop.nap(1e-6)) == 1e-6
    DBOS.start_workflow(shop.echo, 1, 3600)
    DBOS.start_workflow(shop.approval)
    DBOS.enqueue_workflow("quick", shop.nap, 1)


def delay(seconds, action):
    with SetEnqueueOptions(delay_seconds=seconds):
        DBOS.enqueue_workflow("quick", shop.subject, action)


def once(key, value):
    with SetEnqueueOptions(deduplication_id=key), suppress(error.DBOSQueueDeduplicatedError):
        DBOS.enqueue_workflow("quick", shop.subject, "echo", value)


TestKeys = keyed.against(dbos=lambda: once)
TestConformance = suite.against(dbos=lambda: Subject(shop.subject, delay))
