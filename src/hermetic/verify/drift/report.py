"""What a framework's script found. It knows nothing of marks, so it outlasts a change to them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hermetic.errors import HermeticError

_LISTED = 30


@dataclass
class Trip:
    """One of the project's own migrations, and what went wrong on its way down and up."""

    name: str
    file: str
    fix: str
    fault: str | None = None


@dataclass
class Report:
    findings: list[dict[str, Any]] = field(default_factory=list)
    trips: list[Trip] = field(default_factory=list)
    compared: bool = False
    """Whether there were models to compare."""
    reused: bool = False

    @classmethod
    def of(cls, content: dict[str, Any]) -> "Report":
        report = cls(**content)
        report.trips = [Trip(**trip) for trip in content["trips"]]
        return report

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    def drift(self, differences: list[str], fix: str, at: str) -> None:
        cause = f"the models have changes that no migration makes:{listed(differences)}"
        self.findings.append(HermeticError("X_DB_DRIFT", cause, fix, at=at).finding())

    def heads(self, whose: str, names: list[str], fix: str) -> None:
        cause = f"{whose} has {len(names)} latest migrations, in no order: {', '.join(names)}"
        self.findings.append(HermeticError("X_MIGRATION_HEADS", cause, fix).finding())


def listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
    return "".join(f"\n{' '.join(line.split())[:300]}" for line in lines[:_LISTED] + more)
