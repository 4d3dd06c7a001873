"""Put the mail of Django's backends that open no connection into the outbox too."""

from collections.abc import Callable, Sequence
from typing import Any

from hermetic import crossings
from hermetic.hooks import around
from hermetic.patching import when_imported


def install(accept: Callable[[bytes, str, Sequence[str]], bool]) -> None:
    def hook(module: Any) -> None:
        @around(module.EmailBackend, "send_messages")
        def _(send: Any, backend: Any, messages: Any) -> Any:
            __tracebackhide__ = True
            import smtplib

            sent, watcher = 0, crossings.current.get()
            for message in messages:
                watcher.step()
                recipients = [str(address) for address in message.recipients()]
                if not recipients or accept(
                    message.message().as_bytes(), message.from_email, recipients
                ):
                    sent += send(backend, [message]) or 0
                    watcher.crossed("mail", smtplib.SMTPServerDisconnected)
                elif not getattr(backend, "fail_silently", False):
                    raise smtplib.SMTPDataError(451, b"4.3.0 mail.fail_once(): try again later")
            return sent

    for name in ("locmem", "console", "dummy"):  # The file backend is a console backend.
        when_imported(f"django.core.mail.backends.{name}", hook)
