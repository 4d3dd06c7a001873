"""One message through Celery's own request and tracer, and what becomes of it if that is killed."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from billiard.einfo import ExceptionInfo
from celery import states
from celery._state import _get_active_apps, _set_task_join_will_block, _tls, task_join_will_block
from celery.app.trace import _install_stack_protection, build_tracer
from celery.exceptions import (
    NotRegistered,
    Reject,
    SoftTimeLimitExceeded,
    TimeLimitExceeded,
    WorkerLostError,
)
from celery.utils.time import rate
from celery.worker import state
from celery.worker.request import Request
from celery.worker.strategy import proto1_to_proto2
from kombu.exceptions import ContentDisallowed
from kombu.serialization import prepare_accept_content
from kombu.utils.imports import symbol_by_name

from hermetic.integrations.queues.celery.store import Envelope, broker, lease
from hermetic.jobs import time_limits, workers
from hermetic.jobs.adapter import Delivery, Loss, Result

if TYPE_CHECKING:
    from hermetic.integrations.queues.celery import Adapter

# A seam that has moved fails this import, and not a job halfway through.
attrgetter("revoked", "on_accepted", "on_success", "on_failure", "request_dict")(Request)
attrgetter("on_timeout", "time_limits")(Request)
attrgetter("revoked", "revoked_stamps", "successful_requests", "task_ready")(state)

_FIX = (
    "set acks_late=True, reject_on_worker_lost=True on the task (or task_acks_late and "
    "task_reject_on_worker_lost on the app), and make it safe to repeat"
)
_running: list["Claim"] = []


class _Terminated(BaseException):
    """Unwinds a task at its hard time limit."""


def active_apps() -> list[Any]:
    return list(_get_active_apps())


def started(app: Any) -> Any:
    if not app.loader.worker_initialized:
        with workers.aside():
            app.loader.init_worker()
    if not app.finalized:
        app.finalize(auto=True)
    return app


class Claim(Delivery):
    adapter: "Adapter"

    def __init__(self, adapter: "Adapter", envelope: Envelope) -> None:
        super().__init__(adapter, envelope.job)
        started(envelope.app)
        self._envelope, self._task = envelope, adapter.task_for(envelope)
        self._app = started(self._task.app) if self._task else envelope.app
        self._request: Any = None
        self._acknowledged = self._ended = self._requeued = False
        if self._task and self.job.id not in adapter.store.revoked:
            self._spend_a_token()

    def _spend_a_token(self) -> None:
        """A worker's bucket holds one token, so starts are evenly spaced."""
        store, name = self.adapter.store, self.job.name
        per_second = rate(store.rates.get(name, self._task.rate_limit))
        if per_second and not self._app.conf.worker_disable_rate_limits:
            pause = timedelta(seconds=1 / per_second)
            store.free_at[name] = self.adapter.queues.clock.now() + pause

    def run(self) -> Result:
        __tracebackhide__ = True
        if not self._task:
            error = NotRegistered(self.job.name)
            self._app.backend.mark_as_failure(self.job.id, error)
            return Result("failed", error=error)
        with self._as_a_worker():
            try:
                self._request = request = self._receive()
            except ContentDisallowed as error:
                return Result("failed", error=error)
            with self._remembering_revocations():
                if request.revoked():
                    return Result("expired" if request.maybe_expire() else "cancelled")
            try:
                request.on_accepted(os.getpid(), time.monotonic())
                return self._trace(request)
            finally:
                state.task_ready(request)
                state.successful_requests.discard(request.id)

    def _receive(self) -> Any:
        message = self._envelope.app.hermetic_broker.open(self._envelope.wire)
        message.accept = prepare_accept_content(self._app.conf.accept_content)
        message.delivery_info["redelivered"] = self._envelope.redelivered
        body, headers, utc = message.payload, message.headers, self._app.uses_utc_timezone()
        if "task" not in headers:
            body, headers, _, utc = proto1_to_proto2(message, body)
        return symbol_by_name(self._task.Request)(
            message,
            on_ack=lambda *_: self._settle(requeue=False),
            on_reject=lambda _, __, requeue: self._settle(requeue=requeue),
            app=self._app,
            task=self._task,
            body=body,
            headers=headers,
            decoded=True,
            utc=utc,
        )

    def _settle(self, *, requeue: bool) -> None:
        __tracebackhide__ = True
        with workers.boundary("acknowledgement"):
            self._acknowledged = True
            if requeue:
                self._redeliver()

    def _trace(self, request: Any) -> Result:
        """What a pool's child does, but for keeping the value, of which it sends back a repr."""
        __tracebackhide__ = True
        args, kwargs, canvas = request.body
        context = {**request.request_dict, "is_eager": False, **(canvas or {})}
        trace = build_tracer(self._task.name, self._task, app=self._app)
        hard, soft = request.time_limits
        hard, soft = hard or self._task.time_limit, soft or self._task.soft_time_limit
        try:
            with time_limits.enforced((soft, SoftTimeLimitExceeded), (hard, _Terminated)):
                value, problem, seconds, shown = trace(request.id, args, kwargs, context)
        except _Terminated:
            request.on_timeout(False, hard)
            outcome = "retried" if self._is_queued() else "failed"
            return Result(outcome, error=TimeLimitExceeded(hard))
        except (Reject, SystemExit) as error:
            request.on_failure(ExceptionInfo())
            return Result("retried" if self._is_queued() else "failed", error=error)
        self._ended = not workers.is_dead()
        request.on_success((True, value, seconds) if problem else (False, shown, seconds))
        if not problem or problem.state == states.IGNORED:
            return Result("completed", None if problem else value)
        if problem.state == states.RETRY:
            return Result("retried", error=problem.retval.exc or problem.retval)
        return Result("retried" if self._requeued else "failed", error=problem.retval)

    @contextmanager
    def _as_a_worker(self) -> Iterator[None]:
        __tracebackhide__ = True
        _install_stack_protection()
        current, refused = _tls.current_app, task_join_will_block()
        _tls.current_app = self._app
        _set_task_join_will_block(True)
        _running.append(self)
        try:
            self._close_django_connections()
            yield
        finally:
            _running.remove(self)
            _set_task_join_will_block(refused and bool(_running))
            _tls.current_app = current
            self._close_django_connections()

    def _close_django_connections(self) -> None:
        """As Celery's fixup does around each task, unless that would end the test's transaction."""
        for fixup in filter(None, self._app._fixups):
            if (db := sys.modules.get("django.db")) and hasattr(fixup, "worker_fixup"):
                opened = db.connections.all(initialized_only=True)
                if not any(connection.in_atomic_block for connection in opened):
                    with workers.aside():
                        fixup.worker_fixup.close_database()

    @contextmanager
    def _remembering_revocations(self) -> Iterator[None]:
        """Celery reads them from globals, which must not outlast a checkpoint."""
        store = self.adapter.store
        state.revoked_stamps.update(store.revoked_stamps)
        if self.job.id in store.revoked:
            state.revoked.add(self.job.id)
        try:
            yield
        finally:
            state.revoked.discard(self.job.id)
            state.revoked_stamps.clear()

    def _is_queued(self) -> bool:
        return any(envelope.job.id == self.job.id for envelope in self.adapter.store.waiting)

    def _redeliver(self) -> None:
        self._requeued = True
        self.adapter.store.waiting.append(replace(self._envelope, redelivered=True))

    def _wait_out_the_lease(self) -> None:
        self.adapter.queues.clock.advance(timedelta(seconds=lease(self._app)[0]))

    def recover(self, death: str) -> Loss | None:
        if self._acknowledged and self._ended:
            return None
        request, machine = self._request, death == "machine"
        if not self._acknowledged and (machine or not self._task.acks_late):
            if machine and broker(self._app) != "amqp":  # RabbitMQ sees the connection close.
                self._wait_out_the_lease()
            self._redeliver()
        elif not machine:
            request.acknowledged = self._acknowledged
            try:
                raise WorkerLostError("Worker exited prematurely: signal 9 (SIGKILL).")
            except WorkerLostError:
                with self._as_a_worker():
                    request.on_failure(ExceptionInfo())
        if self._ended or self._is_queued():
            return None
        if self._task.acks_late:
            return Loss("lost", "Celery marked it as failed and acknowledged it", _FIX)
        return Loss("lost", "Celery had acknowledged it before it ran, so it never ran again", _FIX)

    def lapse(self) -> bool:
        if self._acknowledged:
            return False
        self._wait_out_the_lease()
        self._redeliver()
        return True

    def duplicate(self) -> bool:
        """A broker gives out again whatever was unacknowledged when a connection dropped, and
        Redis and SQS whatever a worker has held for a countdown longer than the lease."""
        held = (self.job.due or self._envelope.sent) - self._envelope.sent
        outlasted = broker(self._app) != "amqp" and held.total_seconds() > lease(self._app)[0]
        if again := outlasted or not self._acknowledged:
            self._redeliver()
        return again
