"""One outbox for all the mail that a test sends, by whichever client."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import getaddresses
from functools import cache, cached_property

from hermetic.errors import HermeticError
from hermetic.network.gate import Gate


@dataclass(frozen=True)
class Attachment:
    filename: str | None
    content_type: str
    content: bytes = field(repr=False)


class Message:
    """A mail as it was sent. Addresses are bare, without their names."""

    def __init__(self, content: bytes, sender: str, recipients: Sequence[str]) -> None:
        import email.policy

        self.message: EmailMessage = email.message_from_bytes(content, policy=email.policy.default)
        self.recipients = [address for _, address in getaddresses(recipients)]
        """Everyone that it went to."""
        self.sender = next(iter(self._addresses("from")), sender)
        self.to, self.cc = self._addresses("to"), self._addresses("cc")
        shown = {address.lower() for address in self.to + self.cc}
        self.bcc = [address for address in self.recipients if address.lower() not in shown]
        self.subject = str(self.message.get("subject", ""))

    def __repr__(self) -> str:
        return f"<Message to {', '.join(self.recipients)}: {self.subject!r}>"

    def _addresses(self, header: str) -> list[str]:
        found = getaddresses([str(line) for line in self.message.get_all(header, [])])
        return [address for _, address in found if address]

    @cached_property
    def text(self) -> str | None:
        return self._body("plain")

    @cached_property
    def html(self) -> str | None:
        return self._body("html")

    def _body(self, kind: str) -> str | None:
        part = self.message.get_body((kind,))
        if part is None:
            return None
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        return content.decode(part.get_content_charset("utf-8"), "replace").replace("\r\n", "\n")

    @cached_property
    def attachments(self) -> list[Attachment]:
        """Inline images among them."""
        bodies = [self.message.get_body((kind,)) for kind in ("plain", "html")]
        found, waiting = [], [self.message]
        while waiting:
            part = waiting.pop(0)
            if part.get_content_maintype() == "multipart":
                waiting[:0] = part.iter_parts()  # type: ignore[assignment]
            elif not any(part is body for body in bodies):
                content = part.get_payload(decode=True) or b"".join(map(bytes, part.iter_parts()))
                assert isinstance(content, bytes)
                found.append(Attachment(part.get_filename(), part.get_content_type(), content))
        return found


@dataclass
class _Held:
    sent: list[Message] = field(default_factory=list)
    failures: int = 0


class Mail:
    """The `mail` fixture's object."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    @property
    def outbox(self) -> list[Message]:
        """What this test has sent, oldest first."""
        return [message for held in self._visible() for message in held.sent]

    def last_to(self, address: str) -> Message:
        """The newest mail that went there, also as a copy."""
        __tracebackhide__ = True
        for message in reversed(self.outbox):
            if address.lower() in map(str.lower, message.recipients):
                return message
        others = ", ".join(
            sorted({to for message in self.outbox for to in message.recipients})[:20]
        )
        cause = f"no mail went to {address}; " + (
            f"some went to {others}" if others else "none was sent"
        )
        raise HermeticError("X_TEST_MAIL_MISSING", cause, "look at mail.outbox")

    def fail_once(self) -> None:
        """Turn the next mail down with SMTP's "451, try again later"."""
        self._here.failures += 1

    @property
    def _here(self) -> _Held:
        held: _Held = self._gate.here.doubles.setdefault(self, _Held())
        return held

    def _visible(self) -> list[_Held]:
        return [held.doubles[self] for held in self._gate.visible() if self in held.doubles]

    def _accept(self, content: bytes, sender: str, recipients: Sequence[str]) -> bool:
        for held in self._visible():
            if held.failures:
                held.failures -= 1
                return False
        self._here.sent.append(Message(content, sender, recipients))
        return True

    def _catch(self, wanted: bool) -> None:
        """Whether SMTP leads to the outbox. For a test that does not ask, it is sealed as the rest."""
        policy = self._gate.policy
        if wanted != bool(policy.mail):
            with self._gate.lock:
                policy.mail = self._ports if wanted else None
                policy.publish()

    @cached_property
    def _ports(self) -> tuple[int, int]:
        from hermetic.doubles import smtp

        return smtp.serve(self._accept, self._gate.authority.context)


@cache
def of(gate: Gate) -> Mail:
    """The one that this gate's SMTP leads to."""
    return Mail(gate)


def sent_here(gate: Gate) -> list[Message]:
    """By the current scope itself, and not by those around it."""
    held = (each for each in gate.here.doubles.values() if isinstance(each, _Held))
    return [message for each in held for message in each.sent]
