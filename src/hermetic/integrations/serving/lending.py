"""What the test's process passes on to the server: Django's settings, and Channels' messages."""

import pickle
import sys
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from hermetic.hooks import around
from hermetic.patching import when_imported

_in_a_group = ContextVar("in_a_group", default=False)


def lend_to(served: Any) -> None:
    """Takes the module hermetic.browser.served."""

    def tell(*order: object) -> None:
        for server in list(served.running.values()):
            server.ask(*order)

    def share_settings(*_: object, **__: object) -> None:
        if "django.conf" in sys.modules:
            tell("settings", _overrides())

    def follow(signals: Any) -> None:
        signals.setting_changed.connect(share_settings, weak=False)

    served.on_start.append(share_settings)
    when_imported("django.core.signals", follow)
    when_imported("channels.layers", lambda layers: _forward(layers, tell))


def _overrides() -> dict[str, bytes]:
    """Those of override_settings and pytest-django's `settings`, if they can be pickled."""
    found: dict[str, bytes] = {}
    holder = sys.modules["django.conf"].settings._wrapped
    while "default_settings" in getattr(holder, "__dict__", ()):
        for name, content in vars(holder).items():
            if name.isupper() and name not in found:
                with suppress(Exception):
                    found[name] = pickle.dumps(content)
        holder = holder.default_settings
    return found


def _forward(layers: Any, tell: Any) -> None:
    def forward(layer: Any, method: str, to: str, message: Any) -> None:
        for alias, each in list(layers.channel_layers.backends.items()):
            if each is layer and not _in_a_group.get():
                tell("channel", alias, method, to, pickle.dumps(message))

    @around(layers.InMemoryChannelLayer, "send")
    async def _(send: Any, layer: Any, channel: str, message: Any) -> None:
        await send(layer, channel, message)
        forward(layer, "send", channel, message)

    @around(layers.InMemoryChannelLayer, "group_send")
    async def _(send: Any, layer: Any, group: str, message: Any) -> None:
        token = _in_a_group.set(True)
        try:
            await send(layer, group, message)
        finally:
            _in_a_group.reset(token)
        forward(layer, "group_send", group, message)
