"""What the pass found, as plain values that cross processes and go into reports."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermetic import redact
from hermetic.errors import HermeticError

PROOFS = ("contract", "tenant", "crash", "scale", "plans")
WHOLE_APP = "app"
"""Stands for a subject's name in a finding that is about none."""


@dataclass(frozen=True)
class Finding:
    subject: str
    proof: str
    code: str
    key: str
    """What it is about, in words that stay the same from run to run."""
    cause: str
    fix: str
    at: str | None = None

    @classmethod
    def of(cls, subject: str, proof: str, error: HermeticError, root: Path) -> "Finding":
        def plain(text: str) -> str:
            printable = text.encode(errors="backslashreplace").decode()
            return _CONTROL.sub(lambda c: ascii(c[0])[1:-1], printable.replace(f"{root}/", ""))

        key = error.meta.get("key") or re.sub(r"\d+", "N", error.cause.partition("\n")[0])
        about = " ".join(plain(redact.text(str(key))).split())
        at = error.at and plain(error.at)
        return cls(subject, proof, error.code, about, plain(error.cause), plain(error.fix), at)

    @property
    def entry(self) -> str:
        """Its name in the baseline."""
        return f"{self.code} {self.key}".strip()


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class Record:
    name: str
    outcome: str = "unreached"
    status: int | None = None
    verdicts: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    statements: int = 0
    effects: dict[str, int] = field(default_factory=dict)
    anonymous: bool | None = None
    """Whether it answered a caller who had not signed in."""
    findings: list[Finding] = field(default_factory=list)
    phases: dict[str, float] = field(default_factory=dict)
    """Seconds."""
    complete: bool = True
    """False if a proof was cut short, so that what it did not find says nothing."""
    sweep: bytes | None = None
    """What the scale sweep needs, which only a worker can read."""
    proves: bool = True
    """False if the subject is only to be reached."""
    surveyor: str | None = None
    """A module whose `of_subject(world, subject, reach)` or `of_app(world)` gives `facts`."""
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def ms(self) -> int:
        return round(sum(self.phases.values()) * 1000)

    def add(self, finding: Finding) -> None:
        if all(known.entry != finding.entry for known in self.findings):
            self.findings.append(finding)


@dataclass
class Pass:
    seed: int
    options: list[str]
    """What a replay must repeat."""
    whole: bool
    names: list[str] = field(default_factory=list)
    """In a whole pass, of every operation and job."""
    records: list[Record] = field(default_factory=list)
    app: Record = field(default_factory=lambda: Record(WHOLE_APP))
    """Findings about the schema or the app's import, and the time that belongs to no subject."""
    workers: int = 1
    ms: int = 0

    @property
    def findings(self) -> list[Finding]:
        return [each for record in (self.app, *self.records) for each in record.findings]

    def replay(self, subject: str) -> str:
        chosen = [] if subject == WHOLE_APP else [subject]
        return shlex.join(["hermetic", "exercise", *chosen, *self.options])
