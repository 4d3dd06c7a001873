"""Dramatiq: any broker's messages wait in memory, for the library's own worker code."""

import asyncio
from bisect import insort
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from importlib import import_module
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from hermetic.hooks import around
from hermetic.integrations.queues import private_redis
from hermetic.jobs import time_limits, workers
from hermetic.jobs.adapter import Allowed, Delivery, Job, Loss, QueueAdapter, Result
from hermetic.jobs.queues import Queues
from hermetic.patching import when_imported

_EPOCH = datetime.fromtimestamp(0, UTC)
_SEAMS = attrgetter("WorkerThread.process_message", "ConsumerThread.post_process_message")
_running: ContextVar["_Claimed | None"] = ContextVar("running", default=None)


class _Sent(NamedTuple):
    rank: tuple[int, datetime]
    job: Job
    broker: Any
    data: bytes


class Adapter(QueueAdapter):
    name = "Dramatiq"
    modules = ("dramatiq",)

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        self.library = import_module("dramatiq")
        _SEAMS(self.library.worker)
        self._waiting: list[_Sent] = []
        self._results: dict[str, Any] = {}
        self._brokers: WeakKeyDictionary[Any, None] = WeakKeyDictionary()
        self._hooked: set[type] = set()

        @around(self.library.Broker, "__init__")
        def _(initialize: Any, broker: Any, *args: Any, **keywords: Any) -> None:
            initialize(broker, *args, **keywords)
            self._adopt(broker)

        @around(import_module("dramatiq.asyncio"), "get_event_loop_thread")
        def _(get: Any) -> Any:
            held, wanted = _running.get(), self.library.middleware.AsyncIO
            if held and any(isinstance(each, wanted) for each in held.broker.middleware):
                return SimpleNamespace(run_coroutine=_run_coroutine)
            return get()

        around(self.library.results.ResultBackend, "get_result")(self._get_result)
        when_imported("dramatiq.results.backends.redis", self._hook_results)

    def _adopt(self, broker: Any) -> None:
        """A subclass's own `enqueue` still runs, unless it is a stub's, as in an eager broker."""
        self._brokers[broker] = None
        kinds = [k for k in type(broker).__mro__ if "enqueue" in vars(k)]
        kinds.remove(self.library.Broker)
        for kind in set(kinds if _is_stub(broker) else kinds[-1:]) - self._hooked:
            self._hooked.add(kind)
            around(kind, "enqueue")(self._publish)
            around(kind, "flush")(self._flush)
            around(kind, "join")(self._join)

    def _catches(self, broker: Any) -> bool:
        return self.queues.driven or not (_is_stub(broker) or _has_own_redis(broker))

    def _publish(self, send: Any, broker: Any, message: Any, *, delay: int | None = None) -> Any:
        __tracebackhide__ = True
        if not self._catches(broker):
            return send(broker, message, delay=delay)
        common = self.library.common
        if delay is not None:
            options = {"eta": common.current_millis() + delay}
            message = message.copy(queue_name=common.dq_name(message.queue_name), options=options)
        broker.emit_before("enqueue", message, delay)
        data = message.encode()
        with workers.boundary("enqueue", lambda: self.library.ConnectionClosed("no answer came")):
            self.put(broker, data)
            if (held := _running.get()) and held.job.id == message.message_id:
                held.retried = True
        broker.emit_after("enqueue", message, delay)
        return message

    def put(self, broker: Any, data: bytes) -> None:
        message = self.library.Message.decode(data)
        function = getattr(broker.actors.get(message.actor_name), "fn", None)
        if self.queues.pass_on("dramatiq", getattr(function, "__module__", None), data):
            return
        eta, queue = message.options.get("eta"), self.library.common.q_name(message.queue_name)
        due = None if eta is None else _EPOCH + timedelta(milliseconds=eta)
        job = Job(message.message_id, message.actor_name, message.args, message.kwargs, queue, due)
        priority = getattr(broker.actors.get(job.name), "priority", 0)
        sent = _Sent((priority, due or self.queues.clock.now()), job, broker, data)
        insort(self._waiting, sent, key=attrgetter("rank"))

    def receive(self, *message: Any) -> None:
        module, data = message
        if module not in (None, "__main__"):
            import_module(module)
        actor = self.tasks().get(self.library.Message.decode(data).actor_name)
        self.put(actor.broker if actor else self.library.get_broker(), data)

    def _flush(self, flush: Any, broker: Any, queue_name: str) -> None:
        gone = (broker, queue_name)
        self._waiting = [sent for sent in self._waiting if (sent.broker, sent.job.queue) != gone]
        if _is_stub(broker) or not self._catches(broker):
            flush(broker, queue_name)

    def _join(self, join: Any, broker: Any, *args: Any, **keywords: Any) -> None:
        if self.queues.drain:
            self.queues.drain()
        else:
            join(broker, *args, **keywords)

    def _get_result(
        self, get: Any, backend: Any, message: Any, *, block: bool = False, timeout: Any = None
    ) -> Any:
        __tracebackhide__ = True
        if not (block and self.queues.drain):
            return get(backend, message, block=block, timeout=timeout)
        if not _running.get():
            self.queues.drain()
        try:
            return get(backend, message)
        except self.library.results.ResultMissing:
            raise self.library.results.ResultTimeout(message) from None

    def _hook_results(self, module: Any) -> None:
        def stand_in(backend: Any) -> Any:
            stub = import_module("dramatiq.results.backends.stub").StubBackend()
            vars(stub).update(vars(backend), results=self._results)
            return stub

        @around(module.RedisBackend, "_store")
        def _(store: Any, backend: Any, *args: Any) -> None:
            with workers.aside():
                store(backend, *args) if _has_own_redis(backend) else stand_in(backend)._store(
                    *args
                )

        @around(module.RedisBackend, "get_result")
        def _(get: Any, backend: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if _has_own_redis(backend):
                return self._get_result(get, backend, *args, **keywords)
            return stand_in(backend).get_result(*args, **keywords)

    def owns(self, task: Any) -> bool:
        return isinstance(getattr(task, "__actor__", task), self.library.Actor)

    def tasks(self) -> Mapping[str, Any]:
        return {name: actor for each in self._brokers for name, actor in each.actors.items()}

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        return str(task.send(*args, **kwargs).message_id)

    def queued(self) -> list[Job]:
        return [sent.job for sent in self._waiting]

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        now = self.queues.clock.now()
        for place, (_, job, _, _) in enumerate(self._waiting):
            if (not job.due or job.due <= now) and (not allowed or allowed(job.id)):
                return _Claimed(self, self._waiting.pop(place))
        return None

    def cancel(self, job_id: str) -> None:
        self._waiting = [sent for sent in self._waiting if sent.job.id != job_id]

    def save(self) -> Any:
        return list(self._waiting), dict(self._results)

    def restore(self, saved: Any) -> None:
        waiting, results = saved or ([], {})
        self._waiting, self._results = list(waiting), dict(results)


def _is_stub(broker: Any) -> bool:
    return any(kind.__module__ == "dramatiq.brokers.stub" for kind in type(broker).__mro__)


def _has_own_redis(user: Any) -> bool:
    client = getattr(user, "client", None)
    return private_redis.is_ours(client) or private_redis.is_fake(client)


def _run_coroutine(coroutine: Any) -> Any:
    __tracebackhide__ = True
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(coroutine)


class _Claimed(Delivery):
    """To the library's worker it is the broker and the consumer, and so sees how the job ends."""

    def __init__(self, adapter: Adapter, sent: _Sent) -> None:
        super().__init__(adapter, sent.job)
        self._adapter, self.broker, self._data = adapter, sent.broker, sent.data
        self.retried = self._settled = False
        self._result = Result("failed")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.broker, name)

    def run(self) -> Result:
        library, queue = self._adapter.library, self.job.queue
        message = library.Message.decode(self._data).copy(queue_name=queue)
        message.options.pop("eta", None)
        shared = {"broker": self, "work_queue": self, "worker_timeout": 0}
        consumer = library.worker.ConsumerThread(queue_name=queue, prefetch=1, **shared)
        consumer.consumer = self
        _running.set(self)
        worker = library.worker.WorkerThread(consumers={queue: consumer}, **shared)
        with time_limits.enforced((self._limit(message), library.middleware.TimeLimitExceeded)):
            worker.process_message(library.MessageProxy(message))
        return Result("retried", error=self._result.error) if self.retried else self._result

    def _limit(self, message: Any) -> float | None:
        """In seconds. The middleware's own thread, which would enforce it, is never started."""
        kind = self._adapter.library.middleware.TimeLimit
        timer = next((each for each in self.broker.middleware if isinstance(each, kind)), None)
        if not (timer and (actor := self.broker.actors.get(message.actor_name))):
            return None
        of_actor = actor.options.get("time_limit", timer.time_limit)
        return float(message.options.get("time_limit") or of_actor or 0) / 1000

    def emit_before(self, signal: str, message: Any) -> None:
        if workers.is_dead():
            raise workers.Killed
        self.broker.emit_before(signal, message)

    def emit_after(self, signal: str, message: Any, **ending: Any) -> None:
        error = ending.get("exception")
        if isinstance(error, KeyboardInterrupt):
            raise error
        if workers.is_dead():
            raise workers.Killed
        if signal == "skip_message":
            self._result = Result("expired" if message.failed else "cancelled")
        elif signal == "process_message":
            outcome = "failed" if error or message.failed else "completed"
            self._result = Result(outcome, ending.get("result"), error)
        self.broker.emit_after(signal, message, **ending)

    def ack(self, message: Any) -> None:
        with workers.boundary("acknowledgement"):
            self._settled = True

    nack = ack

    def task_done(self) -> None:
        pass

    def recover(self, death: str) -> Loss | None:
        if not self._settled:
            if silence := getattr(self.broker, "heartbeat_timeout", 0):
                self.adapter.queues.clock.advance(timedelta(milliseconds=silence))
            self.lapse()
        return None

    def lapse(self) -> bool:
        self._adapter.put(self.broker, self._data)
        return True
