"""Lead each app's connections, results and broadcasts to the store, whatever its settings say."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from celery.app.amqp import AMQP
from celery.app.utils import Settings

from hermetic.hooks import around
from hermetic.patching import when_imported
from hermetic.postgres import environment, guard

if TYPE_CHECKING:
    from hermetic.integrations.queues.celery import Adapter

_ON_THIS_MACHINE = ("memory", "file", "sqlite")


def install(adapter: "Adapter", celery: Any) -> None:
    queues, broker = adapter.queues, adapter.broker

    def is_harmless(url: object) -> bool:
        """It is in this process, in a file, or on a server that hermetic started."""
        scheme, _, address = str(url).partition("://")
        port = os.environ.get(environment.REDIS_PORT)
        databases = guard.addresses().values()
        return (
            any(kind in scheme for kind in _ON_THIS_MACHINE)
            or address.partition("/")[0] in (f"127.0.0.1:{port}", f"localhost:{port}")
            or any(address == each.url.partition("://")[2] for each in databases)
        )

    def is_caught(app: Any, url: object = None) -> bool:
        conf = app.conf
        return queues.driven or not (
            is_harmless(url or conf.broker_write_url) or is_harmless(conf.broker_transport)
        )

    def results_are_caught(app: Any) -> bool:
        url = str(app.backend_cls or app.conf.result_backend or "disabled")
        if url.startswith("disabled"):
            return False
        elsewhere = ("://" in url or url in ("redis", "rpc")) and not is_harmless(url)
        return queues.driven or (elsewhere and is_caught(app))

    _divert(celery, "pool", is_caught, lambda app: broker(app).connections)
    _divert(celery, "backend", results_are_caught, lambda app: broker(app).backend)
    _divert(AMQP, "producer_pool", lambda a: is_caught(a.app), lambda a: broker(a.app).producers)

    @around(celery, "_connection")
    def _(connect: Any, app: Any, url: object, *args: Any, **keywords: Any) -> Any:
        return (
            broker(app).connect() if is_caught(app, url) else connect(app, url, *args, **keywords)
        )

    setting = Settings.__getitem__

    def never_eager(conf: Any, key: str) -> Any:
        return False if key == "task_always_eager" and queues.driven else setting(conf, key)

    Settings.__getitem__ = never_eager

    def take_broadcasts(module: Any) -> None:
        @around(module.Control, "broadcast")
        def _(send: Any, control: Any, command: str, *args: Any, **keywords: Any) -> Any:
            if not is_caught(control.app):
                return send(control, command, *args, **keywords)
            arguments = {**keywords, **((args[0] if args else keywords.get("arguments")) or {})}
            broker(control.app).obey(command, arguments)
            return [] if keywords.get("reply") else None

    when_imported("celery.app.control", take_broadcasts)


def _divert(owner: Any, name: str, when: Callable[[Any], bool], to: Callable[[Any], Any]) -> None:
    """What the property has cached is left alone, for the tests in which it is not diverted."""
    original = getattr(owner, name)
    read = original.fget
    setattr(owner, name, original.getter(lambda self: to(self) if when(self) else read(self)))
