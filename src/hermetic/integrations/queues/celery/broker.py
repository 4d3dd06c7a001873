"""A kombu transport whose messages go to the store, as they would go over the wire."""

from functools import cached_property
from queue import Empty
from typing import TYPE_CHECKING, Any

from celery import states
from celery.utils.time import maybe_iso8601, maybe_make_aware
from kombu import Connection, pools
from kombu.exceptions import OperationalError
from kombu.transport import virtual
from kombu.utils import json
from kombu.utils.functional import maybe_list

from hermetic.integrations.queues.celery.store import Envelope
from hermetic.jobs import workers
from hermetic.jobs.adapter import Job

if TYPE_CHECKING:
    from hermetic.integrations.queues.celery import Adapter

_CONNECTIONS = 128
"""More than a simulation has workers, each of which may pause with one in hand."""


class Broker:
    """One app's way to the store."""

    def __init__(self, adapter: "Adapter", app: Any) -> None:
        self.adapter, self.app = adapter, app
        self.bindings = virtual.BrokerState()
        self.connections = self.connect().Pool(_CONNECTIONS)
        self.producers = pools.ProducerPool(self.connections, limit=_CONNECTIONS)
        self.channel = self.connect().default_channel
        for queue in app.amqp.queues.values():  # In production the workers have declared them.
            queue(self.channel).declare()

    def connect(self) -> Any:
        return Connection(transport=_Transport, transport_options={"broker": self})

    @cached_property
    def backend(self) -> Any:
        from hermetic.integrations.queues.celery.results import Backend

        return Backend(self.adapter, self.app)

    def open(self, wire: str) -> Any:
        return virtual.Message(json.loads(wire), self.channel)

    def put(self, queue: str, raw: dict[str, Any]) -> None:
        __tracebackhide__ = True
        message = self.open(wire := json.dumps(raw))
        message.accept = {message.content_type}
        store, body, headers = self.adapter.store, message.payload, message.headers
        if "task" in headers:
            args, kwargs, _ = body
        elif isinstance(body, dict) and {"task", "id", "args", "kwargs"} <= body.keys():
            args, kwargs, headers = body["args"], body["kwargs"], body  # Protocol 1.
        else:
            store.other_messages[queue] = [*store.other_messages.get(queue, ()), raw]
            return
        if self.adapter.pass_on(self.app, headers["task"], "put", queue, json.loads(wire)):
            return
        due = (eta := headers.get("eta")) and maybe_make_aware(
            maybe_iso8601(eta), self.app.timezone
        )
        job = Job(headers["id"], headers["task"], args, kwargs, queue, due)
        with workers.boundary("enqueue", lambda: OperationalError("the broker did not answer")):
            store.waiting.append(Envelope(self.app, wire, job, self.adapter.queues.clock.now()))

    def keep(self, key: bytes, value: Any) -> None:
        """A result that a child process has stored, such as a chord's size."""
        self.adapter.store.results[key] = value

    def obey(self, command: str, arguments: dict[str, Any]) -> None:
        """Do what each worker would on this broadcast."""
        __tracebackhide__ = True
        store = self.adapter.store
        if workers.is_dead():
            raise workers.Killed
        if self.adapter.pass_on(self.app, None, "obey", command, arguments):
            return
        if command == "revoke":
            store.revoked.update(ids := maybe_list(arguments["task_id"]))
            backend = self.app.backend
            for each in ids if backend is self.backend else ():
                if backend.get_state(each) in states.UNREADY_STATES - {states.STARTED}:
                    backend.mark_as_revoked(each, "revoked")
        elif command == "revoke_by_stamped_headers":
            for header, stamps in arguments["headers"].items():
                earlier = store.revoked_stamps.get(header, ())
                store.revoked_stamps[header] = [*earlier, *maybe_list(stamps)]
        elif command == "rate_limit":
            store.rates[arguments["task_name"]] = arguments["rate_limit"]
            store.free_at.pop(arguments["task_name"], None)


class _Channel(virtual.Channel):  # type: ignore[misc]
    supports_fanout = True
    do_restore = False

    @property
    def _broker(self) -> Broker:
        found: Broker = self.connection.client.transport_options["broker"]
        return found

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        __tracebackhide__ = True
        self._broker.put(queue, message)

    def _put_fanout(self, exchange: str, message: dict[str, Any], *_: Any, **__: Any) -> None:
        for queue in self._lookup(exchange, ""):
            self._put(queue, message)

    def _queue_bind(self, *_: Any) -> None:
        """The bindings are in the transport's state."""

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        others = self._broker.adapter.store.other_messages
        if not others.get(queue):
            raise Empty
        first, *others[queue] = others[queue]
        return first

    def _size(self, queue: str) -> int:
        store = self._broker.adapter.store
        tasks = sum(envelope.job.queue == queue for envelope in store.waiting)
        return tasks + len(store.other_messages.get(queue, ()))

    def _purge(self, queue: str) -> int:
        store, size = self._broker.adapter.store, self._size(queue)
        store.waiting[:] = [envelope for envelope in store.waiting if envelope.job.queue != queue]
        store.other_messages.pop(queue, None)
        return size


class _Transport(virtual.Transport):  # type: ignore[misc]
    Channel = _Channel
    driver_type = driver_name = "memory"

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self.state = client.transport_options["broker"].bindings
