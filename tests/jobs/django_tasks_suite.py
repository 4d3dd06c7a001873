"""Run by test_django_tasks.py, in a project of its own."""

import asyncio
from datetime import timedelta

import django
import pytest
import requests
from django.contrib.auth.models import Group, User
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

import hermetic
from hermetic.conformance import queues
from hermetic.jobs import recovery

if django.VERSION >= (6,):
    from django.tasks import task
else:
    from django_tasks import task

CHARGES = "https://pay.test/charges"


@pytest.fixture(autouse=True)
def vendor(network, db):
    network.mock(CHARGES, hermetic.Response(201))


def stale():
    return DBTaskResult.objects.running().filter(started_at__lt=timezone.now() - timedelta(hours=2))


@pytest.fixture
def swept():
    hermetic.job_recovery(lambda: stale().update(status="READY"))
    yield
    recovery.declared.clear()


@task
def probe(action, value=None):
    return queues.perform(action, value)


def later(job, seconds, *args):
    return job.using(run_after=timezone.now() + timedelta(seconds=seconds)).enqueue(*args)


def subject(redelivers):
    return queues.Subject(probe, lambda seconds, action: later(probe, seconds, action), redelivers)


TestConformance = queues.suite.against(
    plain=lambda: subject(redelivers=False), swept=lambda swept: subject(redelivers=True)
)


@task
def charge(key=None):
    requests.post(CHARGES, json={"order": 1}, headers={"Idempotency-Key": key}, timeout=1)
    Group.objects.get_or_create(name="paid")


@task
def greet(identified):
    headers = {"Message-ID": "<order-1@shop.test>"} if identified else {}
    EmailMessage("Hello", "", to=["a@b.test"], headers=headers).send()


def test_a_double_charge_and_a_double_mail(jobs, swept):
    twice = jobs.crash_proof(charge)
    assert (twice.verdict, twice.findings[0].meta["how"]) == ("diverged", "repeated")
    assert jobs.crash_proof(charge, "order-1").verdict == "held"
    assert jobs.crash_proof(greet, identified=False).verdict == "diverged"
    assert jobs.crash_proof(greet, identified=True).verdict == "held"


def test_a_job_needs_a_recovery_that_works(jobs, swept):
    recovery.declared.clear()
    proof = jobs.crash_proof(charge, "order-1")
    assert proof.verdict == "stuck"
    assert "job_recovery" in proof.findings[0].fix
    hermetic.job_recovery(lambda: None)
    assert "after 30 days" in jobs.crash_proof(charge, "order-1").findings[0].cause
    hermetic.job_recovery(lambda: stale().update(status="FAILED"))
    assert jobs.crash_proof(charge, "order-1").verdict == "lost"


@task
def add(name, lock):
    with transaction.atomic():
        user = (User.objects.select_for_update() if lock else User.objects).get()
        if Group.objects.get_or_create(name=name)[1]:
            User.objects.update(first_name=user.first_name + name)


def race(jobs, lock, **options):
    def scenario():
        User.objects.create(username="buyer")
        for name in "abc":
            add.enqueue(name, lock)

    return jobs.simulate(scenario, lambda: len(User.objects.get().first_name) == 3, **options)


def test_a_lost_update(jobs, swept):
    stories = set()
    for _ in range(10):
        with pytest.raises(hermetic.HermeticError, match="X_JOB_SIM_INVARIANT") as found:
            race(jobs, lock=False)
        stories.add(found.value.cause)
    assert len(stories) == 1
    faults = {fault.partition(":")[0] for run in race(jobs, lock=True) for fault in run.faults}
    assert faults >= {"kill", "lease_lapse"}


@task
def daily():
    later(daily, 86400)
    return timezone.now().date().isoformat()


def test_a_task_that_enqueues_itself_for_the_next_day(jobs, clock):
    later(daily, 86400)
    clock.advance("3d")
    assert len({execution.result for execution in jobs.drain()}) == len(jobs.trace) == 3


def test_order_priority_and_rollback(jobs):
    with transaction.atomic():
        probe.enqueue("echo", "rolled back")
        transaction.set_rollback(True)
    results = [probe.enqueue("echo", number) for number in range(8)]
    probe.using(priority=5).enqueue("echo", "urgent")
    assert [execution.result for execution in jobs.drain()] == ["urgent", *range(8)]
    results[3].refresh()
    assert results[3].return_value == 3


@task(takes_context=True)
async def count(context):
    await User.objects.aupdate(first_name=F("username"))
    await probe.aenqueue("echo", (1, 2))
    return context.attempt


def test_an_async_task_from_an_async_caller(jobs):
    async def caller():
        return [execution.result for execution in jobs.run(count)]

    assert asyncio.run(caller()) == [1, [1, 2]]


@pytest.fixture(scope="module")
def left_over(django_db_blocker):
    with django_db_blocker.unblock():
        probe.enqueue("echo")


def test_the_queue_starts_empty(left_over, jobs):
    assert jobs.depth() == 0


@pytest.fixture
def immediate(settings):
    package = task.__module__.removesuffix(".base")
    settings.TASKS = {"default": {"BACKEND": f"{package}.backends.immediate.ImmediateBackend"}}


def test_the_immediate_backend_is_kept(immediate):
    assert probe.enqueue("echo", 1).return_value == 1


def test_the_immediate_backend_gives_way_to_the_database(immediate, jobs):
    later(probe, 60, "echo")
    assert DBTaskResult.objects.count() == 1
    assert jobs.tick("1m").outcomes == ["completed"]


@task
def interrupted():
    raise KeyboardInterrupt


def test_an_interrupt_is_not_swallowed(jobs):
    with pytest.raises(KeyboardInterrupt):
        jobs.run(interrupted)
