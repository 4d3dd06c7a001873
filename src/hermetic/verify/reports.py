"""The gate's result as text, as JUnit XML and as annotations for GitHub Actions."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from hermetic.errors import HermeticError
from hermetic.verify.records import STATUSES, Record

NOT_A_GATE_RUN = "NOT A GATE RUN"
_SHOWN = 20
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_PLACE = re.compile(r"(.+?)(?::(\d+)(?::\d+)?|::.*)?", re.S)


def text(records: Sequence[Record], partial: str | None) -> Iterator[str]:
    shown: set[str] = set()
    for record in records:
        errors = [str(HermeticError(**finding)) for finding in record.findings]
        if errors := [error for error in errors if error not in shown]:
            shown.update(errors)
            yield f"== {record.name}"
            yield from errors[:_SHOWN]
            if len(errors) > _SHOWN:
                yield f"and {len(errors) - _SHOWN} more, which --json lists"
            yield ""
    widest = max((len(record.name) for record in records), default=0)
    for r in records:
        yield f"{r.name:{widest}}  {r.status:7}  {r.ms / 1000:6.1f} s  {r.note}".rstrip()
    counts = []
    for status in STATUSES:
        if names := [record.name for record in records if record.status == status]:
            named = "" if status == "passed" else f" ({', '.join(names)})"
            counts.append(f"{len(names)} {status}{named}")
    verdict = "not shippable" if shown else "shippable"
    yield ""
    yield f"{f'{NOT_A_GATE_RUN} ({partial})' if partial else verdict}: {', '.join(counts) or 'no step'}"


def junit(records: Sequence[Record]) -> bytes:
    """One case for each step, and then each suite's own."""
    counts = Counter(record.status for record in records)
    root = ElementTree.Element("testsuites", name="hermetic verify")
    totals = {"tests": len(records), "failures": counts["failed"], "skipped": counts["skipped"]}
    suite = ElementTree.SubElement(
        root, "testsuite", {key: str(n) for key, n in totals.items()}, name="verify", errors="0"
    )
    for record in records:
        case = ElementTree.SubElement(
            suite, "testcase", classname="verify", name=record.name, time=f"{record.ms / 1000:.3f}"
        )
        if record.status == "skipped":
            ElementTree.SubElement(case, "skipped", message=record.note)
        elif record.findings:
            failure = ElementTree.SubElement(case, "failure", message=record.findings[0]["code"])
            failure.text = "\n\n".join(str(HermeticError(**each)) for each in record.findings)
        for document in record.facts.get("_junit", ()):
            for tests in ElementTree.fromstring(document).iter("testsuite"):
                tests.set("name", record.name)
                root.append(tests)
    written = ElementTree.tostring(root, encoding="unicode", xml_declaration=False)
    return _NOT_IN_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{written}').encode()


def annotation(finding: dict[str, Any], root: Path) -> str:
    properties = {"title": finding["code"]}
    place = _PLACE.fullmatch(finding["at"] or "")
    if place and os.path.isfile(root / place[1]):  # noqa: PTH113 (a name may be too long for a Path)
        checkout = os.environ.get("GITHUB_WORKSPACE") or root
        properties |= {"file": os.path.relpath(root / place[1], checkout), "line": place[2] or "1"}
    listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
    message = f"{finding['cause']}\nfix: {finding['fix']}"
    return f"::error {listed}::{_escaped(message)}"


def _escaped(content: str, also: str = "") -> str:
    return content.translate({ord(mark): f"%{ord(mark):02X}" for mark in "%\r\n" + also})
