"""A queue of our own and its adapter, to test the core apart from any library."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from hermetic.jobs import workers
from hermetic.jobs.adapter import Delivery, Job, Loss, QueueAdapter, Result

TASKS = {}
WAITING = []


class Task:
    def __init__(self, body, retries, redelivered, every):
        self.body, self.name = body, body.__name__
        self.retries, self.redelivered, self.every = retries, redelivered, every

    def send(self, *args, delay=None):
        due = delay and datetime.now(UTC) + timedelta(seconds=delay)
        job = Job(str(uuid4()), self.name, json.loads(json.dumps(args)), due=due)
        with workers.boundary("enqueue", ConnectionError):
            WAITING.append((job, 0))
        return job.id


def task(retries=0, redelivered=True, every=None):
    return lambda body: TASKS.setdefault(body.__name__, Task(body, retries, redelivered, every))


class Claim(Delivery):
    def __init__(self, adapter, job, attempt):
        super().__init__(adapter, job)
        self.attempt, self.task, self.settled = attempt, TASKS[job.name], False

    def run(self):
        try:
            result = Result("completed", self.task.body(*self.job.args))
        except Exception as error:
            result = Result(
                "retried" if self.attempt < self.task.retries else "failed", error=error
            )
        with workers.boundary("acknowledgement"):
            self.settled = True
            if result.outcome == "retried":
                due = datetime.now(UTC) + timedelta(minutes=2**self.attempt)
                WAITING.append((replace(self.job, due=due), self.attempt + 1))
        return result

    def recover(self, death):
        if self.settled:
            return None
        if not self.task.redelivered:
            return Loss("lost", "it was taken off the queue before it ran", "set redelivered=True")
        self.adapter.queues.clock.advance("1h")
        self.duplicate()
        return None

    def duplicate(self):
        WAITING.append((self.job, self.attempt))
        return True


class Adapter(QueueAdapter):
    name = "the little queue"

    def owns(self, task):
        return isinstance(task, Task)

    def tasks(self):
        return TASKS

    def enqueue(self, task, args, kwargs):
        return task.send(*args, **kwargs)

    def queued(self):
        return [job for job, _ in WAITING]

    def claim(self, allowed):
        for entry in WAITING:
            job = entry[0]
            if (not job.due or job.due <= datetime.now(UTC)) and (not allowed or allowed(job.id)):
                WAITING.remove(entry)
                return Claim(self, *entry)
        return None

    def cancel(self, job_id):
        WAITING[:] = [entry for entry in WAITING if entry[0].id != job_id]

    def next_schedule(self, after):
        began, periods = self.queues.began, [t.every for t in TASKS.values() if t.every]
        return min((began + ((after - began) // each + 1) * each for each in periods), default=None)

    def fire_schedules(self, at):
        for each in TASKS.values():
            if each.every and not (at - self.queues.began) % each.every:
                each.send()

    def save(self):
        return list(WAITING)

    def restore(self, saved):
        WAITING[:] = saved or []
