"""How a step ended, in the form that reports and shards share."""

from dataclasses import dataclass, field
from typing import Any

from hermetic.errors import HermeticError
from hermetic.verify.step import Facts, Outcome

STATUSES = ("passed", "failed", "skipped")


@dataclass
class Record:
    name: str
    status: str
    ms: int = 0
    note: str = ""
    findings: list[dict[str, Any]] = field(default_factory=list)
    facts: Facts = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, outcome: Outcome) -> "Record":
        findings = [error.finding() for error in outcome.findings]
        if outcome.skipped is not None and not findings:
            return cls(name, "skipped", note=outcome.skipped, facts=outcome.facts)
        return cls(
            name, "failed" if findings else "passed", 0, outcome.note, findings, outcome.facts
        )

    def fail(self, error: HermeticError) -> "Record":
        self.status = "failed"
        self.findings.append(error.finding())
        return self

    def pinned_by(self, names: tuple[str, ...]) -> "Record":
        if self.status != "skipped" or self.name not in names:
            return self
        return self.fail(
            HermeticError(
                "X_VERIFY_SUITE_VANISHED",
                f"the step {self.name} must keep applying, and found nothing to check: {self.note}",
                f'restore what it checked, or take "{self.name}" out of `steps` under '
                "[tool.hermetic.verify]",
            )
        )
