"""What Celery keeps in its broker, its result backend and its workers' memory."""

from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hermetic.jobs.adapter import Job

_LEASES = {"sqs": 1800, "amqp": 1800}
_REDIS_LEASE = 3600


@dataclass(frozen=True, eq=False)
class Envelope:
    app: Any
    """The one that sent it."""
    wire: str
    job: Job
    sent: datetime
    redelivered: bool = False


@dataclass
class Store:
    waiting: list[Envelope] = field(default_factory=list)
    results: dict[Any, Any] = field(default_factory=dict)
    other_messages: dict[str, list[Any]] = field(default_factory=dict)
    """Those that the app sent through kombu, and that name no task."""
    revoked: set[str] = field(default_factory=set)
    revoked_stamps: dict[str, list[Any]] = field(default_factory=dict)
    rates: dict[str, Any] = field(default_factory=dict)
    """Limits that a broadcast has set, by task."""
    free_at: dict[str, datetime] = field(default_factory=dict)
    """When each rate-limited task may next start."""

    def copy(self) -> "Store":
        return Store(**{name: copy(content) for name, content in vars(self).items()})


def broker(app: Any) -> str:
    """The kind that the app uses in production."""
    url = str(app.conf.broker_transport or app.conf.broker_read_url or "amqp")
    return next((kind for kind in _LEASES if kind in url.partition("://")[0]), "redis")


def lease(app: Any) -> tuple[float, str]:
    """The seconds for which the broker waits for an acknowledgement, and where that is set."""
    kind = broker(app)
    if kind == "amqp":
        return _LEASES[kind], "RabbitMQ's consumer_timeout"
    options = app.conf.broker_transport_options
    seconds = options.get("visibility_timeout") or _LEASES.get(kind, _REDIS_LEASE)
    return seconds, 'broker_transport_options["visibility_timeout"]'
