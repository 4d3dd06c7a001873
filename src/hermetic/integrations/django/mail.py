"""Put the mail of Django's backends that open no connection into the outbox too."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from hermetic import children, crossings
from hermetic.hooks import around
from hermetic.patching import when_imported


def to_the_parent(content: bytes, sender: str, recipients: Sequence[str]) -> bool:
    """In a child process: by way of the mail server that the test's process runs, if it does."""
    import smtplib

    from hermetic.network.policy import LOOPBACK, Policy

    (policy := Policy(os.environ.get(children.SANDBOX, ""))).reload()
    if policy.mail:
        with smtplib.SMTP(LOOPBACK, policy.mail[0], "localhost") as server:
            try:
                server.sendmail(
                    sender, recipients, re.sub(rb"\r?\n", b"\r\n", content), ["SMTPUTF8"]
                )
            except smtplib.SMTPDataError:
                return False
    return True


def install(accept: Callable[[bytes, str, Sequence[str]], bool]) -> None:
    owner = os.getpid()

    def hook(module: Any) -> None:
        @around(module.EmailBackend, "send_messages")
        def _(send: Any, backend: Any, messages: Any) -> Any:
            __tracebackhide__ = True
            import smtplib

            sent, watcher = 0, crossings.current.get()
            take = accept if os.getpid() == owner else to_the_parent  # A fork's outbox is a copy.
            for message in messages:
                watcher.step()
                recipients = [str(address) for address in message.recipients()]
                if not recipients or take(
                    message.message().as_bytes(), message.from_email, recipients
                ):
                    sent += send(backend, [message]) or 0
                    watcher.crossed("mail", smtplib.SMTPServerDisconnected)
                elif not getattr(backend, "fail_silently", False):
                    raise smtplib.SMTPDataError(451, b"4.3.0 mail.fail_once(): try again later")
            return sent

    for name in ("locmem", "console", "dummy"):  # The file backend is a console backend.
        when_imported(f"django.core.mail.backends.{name}", hook)
