"""hermetic verify [--only STEP,...] [--shard I/N], and hermetic verify merge FILE..."""

import argparse
import os
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermetic.cli.result import Result, project
from hermetic.config import Config
from hermetic.errors import HermeticError, nearest

if TYPE_CHECKING:
    from hermetic.verify.records import Record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("merge", nargs="*", metavar="merge FILE", help="fold partial runs' reports")
    parser.add_argument("--only", metavar="STEP,...", help="run these steps: not a gate run")
    parser.add_argument("--shard", metavar="I/N", help="run one part, for `verify merge`")
    parser.add_argument("--junit", metavar="PATH", help="by default .hermetic/junit.xml")


def run(options: argparse.Namespace) -> Result:
    from hermetic import outputs, redact
    from hermetic.verify import cassettes, reports

    for secret in redact.in_environment().values():  # CI keeps these reports, and shows them.
        redact.remember(secret)
    config = project()
    records, data = _merge(config, options) if options.merge else _gate(config, options)
    if not config.sandbox:
        data["sandbox"] = False
    data["steps"] = [
        {key: content for key, content in record.facts.items() if not key.startswith("_")}
        | {"name": record.name, "status": record.status, "ms": record.ms, "note": record.note}
        for record in records
    ]
    findings = list({str(each): each for record in records for each in record.findings}.values())
    chosen = Path(options.junit) if options.junit else None
    outputs.write(config.root, "junit.xml", reports.junit(records), to=chosen)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for finding in findings:
            print(reports.annotation(finding, config.root), file=sys.stderr)
    lines = list(reports.text(records, data.get("partial")))
    if data["gate"] and (unused := cassettes.unused(config.root, records)):
        data["unused_cassettes"] = unused
        lines[-1:-1] = ["cassettes that no test used:", *(f"  {name}" for name in unused), ""]
    if data.get("pace", 1) > 1:
        lines.insert(-1, f"default deadlines were stretched {data['pace']}x for this machine")
    return Result(findings, data, lines, already_shown=True)


def _merge(config: Config, options: argparse.Namespace) -> "tuple[list[Record], dict[str, Any]]":
    from hermetic.verify import merge, order, settings

    word, *paths = options.merge
    if word != "merge":
        fix = f"hermetic verify --only {nearest(word, order.NAMES)}"
        raise HermeticError("X_USAGE", f"hermetic verify does not take {word!r}", fix)
    if not paths or options.only is not None or options.shard is not None:
        cause = "a merge takes the reports' files, and neither --only nor --shard"
        raise HermeticError("X_USAGE", cause, "hermetic verify merge part-1.json part-2.json")
    pinned = settings.read(config).pinned
    records = merge.fold(config, [Path(path) for path in paths])
    return [record.pinned_by(pinned) for record in records], {"gate": True}


def _gate(config: Config, options: argparse.Namespace) -> "tuple[list[Record], dict[str, Any]]":
    from hermetic.parallel import machine, pace, shards
    from hermetic.verify import merge, order, progress, reports, settings, sources
    from hermetic.verify.gate import Gate

    shard = None if options.shard is None else shards.parse(options.shard)
    steps = merge.share(shard) if shard else list(order.STEPS)
    if options.only is not None:
        names = _step_names(options.only, order.NAMES)
        steps = [step for step in steps if step.name in names]
    partial = " ".join(
        f"--{name} {given}" for name in ("only", "shard") if (given := getattr(options, name))
    )
    data: dict[str, Any] = {"gate": not partial, "pace": pace.factor()}
    digest = sources.digest(config.root) if partial and options.json else None
    gate = Gate(config, settings.read(config), machine.budget(), data["pace"], shard)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kind = progress.LiveTable if sys.stderr.isatty() else progress.Progress
    with closing(kind([step.name for step in steps])) as shown:
        records = gate.run(steps, shown)
    if partial:
        data |= {"label": reports.NOT_A_GATE_RUN, "partial": partial}
    if digest:
        data["part"] = merge.part(digest, shard, records)
    return records, data


def _step_names(given: str, known: tuple[str, ...]) -> list[str]:
    names = [name.strip() for name in given.split(",")]
    for name in names:
        if name not in known:
            cause = f'"{name}" is not a step: {", ".join(known)}'
            raise HermeticError("X_USAGE", cause, f"hermetic verify --only {nearest(name, known)}")
    return names
