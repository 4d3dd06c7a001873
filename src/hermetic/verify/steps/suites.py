"""The six test steps. Each is green only if every test that it collected ran to its end."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from hermetic import redact
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.evals import modes
from hermetic.parallel import launch, width
from hermetic.parallel.shards import Shard
from hermetic.verify import prompts
from hermetic.verify.coverage import floor, maps, settings
from hermetic.verify.step import Context, Facts, Outcome

_NO_TESTS = 5
# Any other option may leave tests out, and some, such as --ignore, do so without a trace.
_HARMLESS = re.compile(
    r"(?<!\S)(?:-[vqxsl]+"
    r"|(?:-[pWrn]|--(?:color|tb|durations(?:-min)?|maxfail|junit-?xml|basetemp|capture|dist"
    r"|numprocesses|cov-[a-z-]+|log-[a-z-]+))(?:=|\s*)[^\s-]\S*"
    r"|--(?:verbose|quiet|exitfirst|showlocals|no-header|disable-warnings|strict[a-z-]*"
    r"|no-cov|cov-branch|cov(?:=\S+)?))(?!\S)"
)


def wants(name: str, config: Config, shard: Shard | None) -> int:
    return width.choose(config, name, [], shard).count


def run(context: Context) -> Outcome:
    if others := _HARMLESS.sub("", os.environ.get("PYTEST_ADDOPTS", "")).strip():
        cause = f"PYTEST_ADDOPTS holds options that may leave tests out: {others}"
        fix = "unset PYTEST_ADDOPTS, or commit those options to pytest's addopts"
        raise HermeticError("X_VERIFY_SUITE_INCOMPLETE", cause, fix)
    if context.name == "unit":
        return _measured(context)
    if context.name == "eval":
        modes.read()  # In the gate, it refuses every mode.
    types = context.earlier.get("unit", {}).get("types")
    if types is not None and not types.get(context.name):
        return Outcome(skipped=f"no {context.name} tests", facts={"total": 0, "selected": 0})
    return _pytest(context, [], {})


def judge(name: str, config: Config, facts: Sequence[Facts]) -> Outcome:
    counts = sum((Counter(each.get("counts", {})) for each in facts), Counter[str]())
    total, selected = facts[0]["total"], sum(each["selected"] for each in facts)
    deselected = sum(each.get("deselected", 0) for each in facts)
    kept: Facts = {key: facts[0][key] for key in ("types", "skipped_files") if key in facts[0]}
    kept |= {"total": total, "counts": dict(counts), "deselected": deselected}
    for key in ("_junit", "_cassettes"):
        kept[key] = [text for each in facts for text in each.get(key, ())]
    outcome = _summary(name, kept)
    if len({each["total"] and (each["total"], each["collected"]) for each in facts}) > 1:
        totals = ", ".join(str(each["total"]) for each in facts)
        outcome.findings.append(_uneven(f"collected different {name} tests ({totals})"))
    elif selected + deselected != total:
        outcome.findings.append(_uneven(f"ran {selected} of {total - deselected} {name} tests"))
    elif name == "eval":
        outcome.findings += prompts.uncovered(config, kept["_junit"])
    elif name == "unit":
        stated = settings.read(config)
        if outcome.skipped is None:
            covered = floor.judge(stated, [each["_coverage"] for each in facts])
            excluded = facts[0]["excluded_lines"]
            note = f"{outcome.note}, {covered.note}" + f", excluded lines {excluded}" * bool(
                excluded
            )
            kept |= covered.facts | {"excluded_lines": excluded}
            return Outcome(covered.findings, note=note, facts=kept)
        if stated.floors:
            outcome.findings.append(floor.unmeasured(outcome.skipped))
    return outcome


def _measured(context: Context) -> Outcome:
    root = context.config.root
    names = settings.read(context.config).measured(context.files)
    with maps.shared(root, names) as marks, ThreadPoolExecutor(1) as pool:
        suite = pool.submit(_pytest, context, ["--hermetic-measured"], marks.variables(os.environ))
        # coverage.py is loaded, and reads the source, while the tests run.
        from hermetic.verify.coverage import outlines

        try:
            found = outlines.read(root, names)
        except HermeticError as error:
            suite.result().findings.append(error)
            return suite.result()
        outcome = suite.result()
        outcome.facts["_coverage"] = {n: found[n].measure(m) for n, m in marks.read().items()}
    outcome.facts["excluded_lines"] = sum(len(each.excluded) for each in found.values())
    return outcome


def _pytest(context: Context, options: list[str], variables: dict[str, str]) -> Outcome:
    name, config = context.name, context.config
    report, junit = context.folder / "report.json", context.folder / "junit.xml"
    (played := context.folder / "played.json").write_text("[]")
    command = [sys.executable, "-m", "pytest", "-p", "hermetic.verify.suite_plugin", *options]
    command += [f"--hermetic-report={report}", f"--junitxml={junit}", "--color=no"]
    command += [f"--hermetic-played={played}"]
    command += launch.arguments(config, name, context.workers, context.shard)
    variables = launch.variables(config) | variables | {"HERMETIC_DOING": str(context.doing)}
    done = context.run(command, **variables)

    def incomplete(how: str) -> HermeticError:
        cause = f"pytest {how}\n{tail(done.stdout, 12)}\n{tail(done.stderr, 12)}".strip()
        fix = f"mend what stopped it, which this shows in full: hermetic test {name}"
        return HermeticError("X_VERIFY_SUITE_INCOMPLETE", cause, fix)

    ended = (
        f"was killed by signal {-done.status}" if done.status < 0 else f"exited with {done.status}"
    )
    try:
        said = json.loads(report.read_bytes())
    except (OSError, ValueError):
        return Outcome([incomplete(f"{ended} and left no report")])
    keys = ("counts", "collected", "total", "selected", "finished", "deselected")
    facts = {key: said[key] for key in keys if key in said}
    facts["_cassettes"] = [
        os.path.relpath(os.path.realpath(path)) for path in json.loads(played.read_bytes())
    ]
    findings = [HermeticError(**finding) for finding in said["findings"]]
    counts, selected = Counter(said.get("counts", {})), said.get("selected")
    finished = min(said.get("finished", 0), counts["passed"] + counts["skipped"])
    if not findings:
        if done.status not in (0, _NO_TESTS) or selected is None or not said["collected"]:
            findings.append(incomplete(f"{ended} before its work was done"))
        elif finished != selected:
            findings.append(incomplete(f"finished {finished} of {selected} tests"))
    # Later steps trust this, so it must come from a collection that was whole.
    if not findings or (said.get("finished") and not counts["errors"]):
        facts["types"] = said["types"]
    try:
        cases = ElementTree.parse(junit).getroot()
        for part in cases.iter():
            part.text = part.text and redact.known(part.text)
            part.attrib = {key: redact.known(said) for key, said in part.attrib.items()}
        facts["_junit"] = [ElementTree.tostring(cases, "unicode")]
        facts["skipped_files"] = len(cases.findall(".//skipped[@message='collection skipped']"))
    except (OSError, ElementTree.ParseError):
        findings = findings or [incomplete("left no JUnit report")]
    outcome = _summary(name, facts)
    outcome.findings = findings
    return outcome


def _summary(name: str, facts: Facts) -> Outcome:
    counts = Counter[str](facts.get("counts", {}))
    tests = counts["passed"] + counts["failed"] + counts["skipped"]
    counts["deselected"] = facts.get("deselected", 0)
    more = "".join(
        f", {counts[word]} {word}"
        for word in ("failed", "errors", "skipped", "deselected")
        if counts[word]
    )
    if files := facts.get("skipped_files"):
        more += f", {files} file{'s' * (files != 1)} skipped"
    skipped = None if counts["passed"] else f"no {name} tests{' ran' * bool(more)}{more}"
    return Outcome([], skipped, f"{tests} test{'s' * (tests != 1)}{more}", facts)


def _uneven(what: str) -> HermeticError:
    fix = "run every shard with the same packages and variables, and give tests ids that never vary"
    return HermeticError("X_VERIFY_SUITE_INCOMPLETE", f"the shards {what}", fix)
