"""What the parts of the pass hand to one another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hermetic.api.operations import Answer, Call, Operation
from hermetic.effects import Effect
from hermetic.errors import HermeticError
from hermetic.loops.recording import Sent

A, B = 0, 1
"""The two tenants."""


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    """Such as "GET /notes/{note_id}" or "job:send_invoice"."""
    operation: Operation | None = None
    task: Any = None


@dataclass(frozen=True, repr=False)
class Seen:
    """One call of an operation, or one run of a job."""

    call: Call
    answer: Answer
    """Of a job: 200 with its result's repr as the body, or 500 with its error."""
    effects: list[Effect]
    """Of this call alone, with its enqueues and the requests that only read. Not of signing in."""
    statements: list[Sent]
    refusals: list[HermeticError]
    """What the seal and the other guards recorded meanwhile."""


@dataclass(frozen=True, repr=False)
class Reach:
    outcome: str
    """One of "reached", "defect", "unreached", "refused" and "off"."""
    recipe: Any = None
    """How the best attempt was made, in terms that hold for either tenant and in any world."""
    seen: Seen | None = None
    """Tenant A's best attempt."""
    findings: list[HermeticError] = field(default_factory=list)


@dataclass
class Verdict:
    """Of one proof on one subject. A finding's meta["key"] says what it is about in words that stay
    the same from run to run, with no line numbers or ids: findings are grouped and baselined by it."""

    status: str
    findings: list[HermeticError] = field(default_factory=list)
    note: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON, with no value from a row."""
