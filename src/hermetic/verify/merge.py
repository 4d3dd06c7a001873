"""Fold the reports of a gate that was split by --shard or --only into one verdict."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.parallel.shards import MOST, Shard
from hermetic.verify import sources
from hermetic.verify.order import STEPS, Step
from hermetic.verify.records import STATUSES, Record

FORMAT = 1
_LARGEST = 512 * 2**20


@dataclass(frozen=True)
class _Part:
    path: Path
    shard: Shard | None
    records: dict[str, Record]


def share(shard: Shard) -> list[Step]:
    """Every shard runs its part of each suite, and the other steps are dealt out."""
    whole = [step for step in STEPS if not step.sharded]
    return [step for step in STEPS if step.sharded or step in whole[shard[0] - 1 :: shard[1]]]


def part(digest: str, shard: Shard | None, records: Sequence[Record]) -> dict[str, Any]:
    """What a partial run's report carries for `fold`."""
    steps = [asdict(record) for record in records]
    return {"format": FORMAT, "sources": digest, "shard": shard, "steps": steps}


def fold(config: Config, paths: Sequence[Path]) -> list[Record]:
    digest = sources.digest(config.root)
    parts = [_read(path, digest) for path in dict.fromkeys(path.resolve() for path in paths)]
    counts = {each.shard[1] for each in parts if each.shard}
    if len(counts) > 1:
        cause = f"the reports are from splits into {' and '.join(map(str, sorted(counts)))} shards"
        raise HermeticError("X_VERIFY_SHARD_FOREIGN", cause, "merge the reports of one split only")
    return [_fold(step, config, parts, max(counts, default=0)) for step in STEPS]


def _fold(step: Step, config: Config, parts: Sequence[_Part], count: int) -> Record:
    found = [(each.shard, each.records[step.name]) for each in parts if step.name in each.records]
    records = [record for _, record in found]
    whole = [record for shard, record in found if not (step.sharded and shard)]
    by_number = {shard[0]: record for shard, record in found if shard}
    numbers = range(1, count + 1)
    missing = [n for n in numbers if n not in by_number and step in share((n, count))]
    findings = [finding for record in records for finding in record.findings]
    if not whole and (missing or not found):
        options = [f"--shard {n}/{count}" for n in missing] or [f"--only {step.name}"]
        error = HermeticError(
            "X_VERIFY_SHARD_MISSING",
            f"no report is from {' or '.join(options)}",
            f"run hermetic verify {options[0]} --json > part.json, and merge that file too",
        )
        merged = Record(step.name, "failed", note="incomplete", findings=findings).fail(error)
    elif findings:
        merged = Record(step.name, "failed", findings=findings)
    elif whole:
        merged = whole[0]
    else:
        facts = [by_number[number].facts for number in numbers]
        merged = Record.of(step.name, step.module.judge(step.name, config, facts))
    merged.ms = sum(record.ms for record in records)
    merged.facts["_junit"] = [text for each in records for text in each.facts.get("_junit", ())]
    return merged


def _read(path: Path, digest: str) -> _Part:
    fix = "write it with: hermetic verify --shard I/N --json > FILE"
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError(f"it is over {_LARGEST >> 20} MiB")
        content = json.loads(path.read_bytes())["data"]["part"]
        if content["format"] != FORMAT:
            fix = "run the shards and the merge with one version of hermetic"
            raise ValueError(f"it has format {content['format']}, and this version reads {FORMAT}")
        shard = content["shard"] and (int(content["shard"][0]), int(content["shard"][1]))
        if shard and not 1 <= shard[0] <= shard[1] <= MOST:
            raise ValueError("its shard is out of range")
        records = {step["name"]: _checked(Record(**step)) for step in content["steps"]}
        theirs = content["sources"]
    except OSError as error:
        cause = f"{path.name} cannot be read: {error.strerror}"
        raise HermeticError("X_VERIFY_SHARD_MISSING", cause, fix, at=str(path)) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        why = f": {error}" if isinstance(error, ValueError) else ""
        cause = f"{path.name} is not the report of a partial run{why}"
        raise HermeticError("X_VERIFY_SHARD_MISSING", cause, fix, at=str(path)) from None
    if theirs != digest:
        cause = f"{path.name} was made from other sources than those in this folder"
        fix = "run the shards and the merge on one commit, with no file changed"
        raise HermeticError("X_VERIFY_SHARD_FOREIGN", cause, fix, at=str(path))
    return _Part(path, shard or None, records)


def _checked(record: Record) -> Record:
    record.findings = [HermeticError(**finding).finding() for finding in record.findings]
    record.ms, record.note, record.facts = int(record.ms), str(record.note), dict(record.facts)
    if record.status not in STATUSES or (record.status == "failed") != bool(record.findings):
        raise ValueError(f"the status of {record.name} does not match its findings")
    return record
