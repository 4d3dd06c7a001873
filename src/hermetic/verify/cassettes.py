"""The cassettes that no test of any type used."""

from collections.abc import Sequence
from pathlib import Path

from hermetic.verify import sources
from hermetic.verify.order import STEPS
from hermetic.verify.records import Record


def unused(root: Path, records: Sequence[Record]) -> list[str]:
    """It is known only if every test passed: one that did not may be a cassette's owner."""
    suites = {step.name for step in STEPS if step.sharded}
    used: set[str] = set()
    for record in records:
        if record.name in suites:
            facts = record.facts
            left_out = facts.get("deselected") or facts.get("skipped_files")
            if record.findings or left_out or facts.get("counts", {}).get("skipped"):
                return []
            used.update(facts.get("_cassettes", ()))
    files = sources.files(root)
    inner = sources.inner_projects(files)
    return [
        name
        for name in files
        if "/__cassettes__/" in f"/{name}"
        and name.endswith(".json")
        and name not in used
        and not name.startswith(inner)
    ]
