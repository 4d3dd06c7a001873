"""RQ, on this worker's private Redis."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from inspect import isfunction
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.integrations.queues import private_redis
from hermetic.integrations.queues.rq import working
from hermetic.integrations.queues.rq.schedules import Schedules
from hermetic.jobs import workers
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter
from hermetic.jobs.queues import Queues
from hermetic.patching import when_imported


class Adapter(QueueAdapter):
    name = "RQ"
    modules = ("rq",)
    redis_keys = ("rq:*",)
    deaths = ("work horse", "worker")

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        self._rq, self._redis = import_module("rq"), import_module("redis")
        self._worker = working.worker_class(self._rq)
        self._rate_limits = import_module("rq.rate_limit").RateLimitRegistry
        self._known: dict[tuple[Any, str], Any] = {}
        self._tasks: dict[str, Any] = {}
        self._schedules = Schedules(queues)
        self._hook(self._rq.Queue)
        when_imported("rq.decorators", self._hook_decorator)

    def _hook(self, kind: Any) -> None:
        @around(kind, "__init__")
        def _(initialize: Any, queue: Any, *args: Any, **keywords: Any) -> None:
            initialize(queue, *args, **keywords)
            if self._redirect(queue.connection):
                self._known.setdefault(_key(queue), queue)

        @around(self._rq.job.Job, "__init__")
        def _(initialize: Any, job: Any, *args: Any, **keywords: Any) -> None:
            initialize(job, *args, **keywords)
            self._redirect(job.connection)

        @around(kind, "create_job")
        def _(create: Any, queue: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if self._redirect(queue.connection):
                # RQ makes queues of its own too, which may lack the app's serializer.
                self._known[_key(queue)] = queue
                kinds = (type(queue), queue.job_class, queue.serializer)
                self.queues.pass_on("rq", *_key(queue), *map(_path, kinds))
            elif self.queues.driven or not private_redis.is_fake(queue.connection):
                raise _no_redis()
            return create(queue, *args, **keywords)

        def enqueuing(enqueue: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            waits = self.queues.driven and keywords.get("pipeline") is None
            with (
                workers.boundary("enqueue", self._redis.ConnectionError) if waits else nullcontext()
            ):
                return enqueue(*args, **keywords)

        for name in ("enqueue_job", "enqueue_many", "schedule_job"):
            around(kind, name)(enqueuing)
        kind._is_async = property(
            lambda queue: self.queues.driven or vars(queue)["_is_async"],
            lambda queue, wanted: vars(queue).update(_is_async=wanted),
        )

    def _hook_decorator(self, module: Any) -> None:
        @around(module.job, "__call__")
        def _(decorate: Any, options: Any, function: Any) -> Any:
            self._tasks[f"{function.__module__}.{function.__qualname__}"] = function
            return decorate(options, function)

    def _redirect(self, client: Any) -> bool:
        """Point it at the private Redis, if there is one. A suite's fake is left until `jobs`."""
        if private_redis.is_ours(client):
            return True
        url = self.queues.redis
        if not (url and isinstance(client, self._redis.Redis)):
            return False
        if private_redis.is_fake(client) and not self.queues.driven:
            return False
        given = client.connection_pool.connection_kwargs
        kept = {name: given[name] for name in ("db", "decode_responses") if name in given}
        client.connection_pool = self._redis.ConnectionPool.from_url(url, **kept)
        client.auto_close_connection_pool = True
        return True

    def receive(self, *message: Any) -> None:
        """The job is in Redis. Only its queue may be unknown here."""
        db, name, *paths = message
        if (db, name) not in self._known:
            kind, job_class, serializer = map(resolve_name, paths)
            kind(name, self._redis.Redis(db=db), job_class=job_class, serializer=serializer)

    def _any_queue(self) -> Any:
        """With none of the app's yet, the one that `rq worker` listens to."""
        known = sorted(self._known.values(), key=lambda queue: queue.name != "default")
        return known[0] if known else self._rq.Queue(connection=self._redis.Redis())

    def owns(self, task: Any) -> bool:
        """RQ runs any function, but a workflow of DBOS is a function too."""
        return isfunction(task) and not hasattr(task, "dbos_function_name")

    def tasks(self) -> Mapping[str, Any]:
        return self._tasks

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        __tracebackhide__ = True
        if hasattr(task, "delay"):
            return str(task.delay(*args, **kwargs).id)
        job = self._any_queue().enqueue(task, *args, **kwargs)
        self._tasks.setdefault(job.func_name, task)
        return str(job.id)

    def _jobs(self, queue: Any, ids: Sequence[str]) -> list[Job]:
        found = queue.job_class.fetch_many(ids, queue.connection, queue.serializer)
        return [working.described(job) for job in found if job and job.origin == queue.name]

    def _delays(self, queue: Any) -> dict[str, datetime]:
        scored = queue.connection.zrange(queue.scheduled_job_registry.key, 0, -1, withscores=True)
        return {job_id.decode(): datetime.fromtimestamp(at, UTC) for job_id, at in scored}

    def queued(self) -> list[Job]:
        found: list[Job] = []
        for queue in list(self._known.values()):
            delays = self._delays(queue)
            held = queue.deferred_job_registry.get_job_ids(cleanup=False)
            for limit in self._rate_limits.all(queue.connection):
                held += limit.get_rate_limited_job_ids()
            found += self._jobs(queue, queue.get_job_ids())
            found += [replace(job, due=delays[job.id]) for job in self._jobs(queue, list(delays))]
            found += [replace(job, waiting=True) for job in self._jobs(queue, held)]
        return found

    def in_flight(self) -> list[Job]:
        return [
            job
            for queue in list(self._known.values())
            for job in self._jobs(queue, queue.started_job_registry.get_job_ids(cleanup=False))
        ]

    def next_timer(self, after: datetime) -> datetime | None:
        delays = (at for queue in self._known.values() for at in self._delays(queue).values())
        return min((at for at in delays if at > after), default=None)

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        for queue in list(self._known.values()):
            working.enqueue_scheduled(queue)
            while ids := [*filter(allowed, queue.get_job_ids(0, -1 if allowed else 1))]:
                queue.remove(ids[0])
                if job := queue.fetch_job(ids[0]):
                    return working.Claimed(self, self._worker, queue, job)
        return None

    def cancel(self, job_id: str) -> None:
        for queue in list(self._known.values()):
            if job := queue.fetch_job(job_id):
                job.cancel()

    def next_schedule(self, after: datetime) -> datetime | None:
        return self._schedules.next(after)

    def fire_schedules(self, at: datetime) -> None:
        self._schedules.fire(at, lambda: self._any_queue().connection)

    def clear(self) -> None:
        for queue in self._known.values():
            waiting = (queue, queue.scheduled_job_registry, queue.deferred_job_registry)
            queue.connection.delete(*(each.key for each in waiting))


def _key(queue: Any) -> tuple[Any, str]:
    return int(queue.connection.connection_pool.connection_kwargs.get("db", 0)), queue.name


def _path(named: Any) -> str:
    """Of a class or a module. An instance goes by its class."""
    if isinstance(named, ModuleType):
        return named.__name__
    kind = named if isinstance(named, type) else type(named)
    return f"{kind.__module__}:{kind.__qualname__}"


def _no_redis() -> HermeticError:
    cause = "RQ keeps its jobs in Redis, and this one is not hermetic's"
    return HermeticError(
        "X_REDIS_UNAVAILABLE", cause, "add [tool.hermetic.redis] to pyproject.toml"
    )
