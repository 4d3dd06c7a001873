"""Run an existing suite, and find the narrowest settings under which its tests pass."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from hermetic.config import merged
from hermetic.network import places
from hermetic.network.policy import is_loopback

Settings = dict[str, Any]
Failures = dict[str, list[dict[str, Any]]]
"""For each test that failed, the `meta` of its errors."""
Run = Callable[[Settings, Collection[str]], Failures]
"""Runs these files, or with none the whole suite, with these settings added."""

_MOST_ROUNDS = 6
_WHOLE_FILE_FROM = 4
_WORK = {
    "refuse": "mock these attempts, or catch the mail with the `mail` fixture",
    "allow": "start the server from the tests, or mock it",
    "tolerate_leaks": "undo these changes, as with monkeypatch",
    "keep_rollback": "they pass only inside a transaction that never commits, which may hide a bug",
    "real_clock": "they compare the clock with real time, or depend on today's date",
    "keep_rows": "they lean on the rows of earlier tests in their file",
    "role": "they need a superuser, to whom row security does not apply",
    "reset": "they lean on the rows of tests in other files",
}


@dataclass
class Outcome:
    settings: Settings = field(default_factory=dict)
    work: list[dict[str, Any]] = field(default_factory=list)
    failing: Failures = field(default_factory=dict)

    def adopt(self, added: Settings, tests: Collection[str]) -> None:
        self.settings = merged(self.settings, added)
        [(key, content)] = added.get("database", added).items()
        self.work.append(
            {"setting": key, "value": content, "todo": _WORK[key], "tests": sorted(tests)}
        )


def search(run: Run, *, database: bool, django: bool) -> Outcome:
    outcome = Outcome(failing=run({}, ()))
    _tolerate_what_errors_name(run, outcome)
    confirmed = len(outcome.work)
    # A test that fails only in the whole suite would seem to be cured by any control.
    suspects = outcome.failing and run(outcome.settings, _files(outcome.failing))
    for control in _controls(outcome, database=database, django=django):
        if not suspects:
            break
        if not (added := control(suspects)):
            continue
        still = run(merged(outcome.settings, added), _files(suspects))
        if cured := suspects.keys() - still.keys():
            outcome.adopt(control(cured), cured)
            suspects = {test: errors for test, errors in suspects.items() if test in still}
    if len(outcome.work) > confirmed:
        outcome.failing = run(outcome.settings, ())
    if outcome.failing and database:
        never = {"database": {"reset": "never"}}
        if (still := run(merged(outcome.settings, never), ())).keys() < outcome.failing.keys():
            outcome.adopt(never, outcome.failing.keys() - still.keys())
            outcome.failing = still
    return _without_the_useless(outcome)


def deadline(slowest: float) -> int:
    """A configured deadline is not paced, so it leaves room for a machine five times as slow."""
    return min(86_400, max(10, math.ceil(5 * slowest)))


def _tolerate_what_errors_name(run: Run, outcome: Outcome) -> None:
    """In rounds, since an attempt at import hides the tests behind it."""
    for _ in range(_MOST_ROUNDS):
        named: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for test, errors in outcome.failing.items():
            for meta in errors:
                for key, name in [("tolerate_leaks", n) for n in meta.get("names", ())] + [
                    ("refuse", meta.get("place"))
                ]:
                    if name and name not in outcome.settings.get(key, ()):
                        named[key, name].add(test)
        if not named:
            return
        for (key, name), tests in sorted(named.items()):
            outcome.adopt({key: [name]}, tests)
        outcome.failing = run(outcome.settings, ())


def _controls(
    outcome: Outcome, *, database: bool, django: bool
) -> Iterator[Callable[[Collection[str]], Settings]]:
    """Each gives the setting that frees these tests from one control."""

    def local_servers(tests: Collection[str]) -> Settings:
        refused = [
            w["value"][0]
            for w in outcome.work
            if w["setting"] == "refuse" and {*w["tests"]} & {*tests}
        ]
        local = [place for place in refused if is_loopback(places.parse(place)[0])]
        return {"allow": local} if local else {}

    yield local_servers
    if django:
        yield lambda tests: {"keep_rollback": _narrowest(tests)}
    yield lambda tests: {"real_clock": _narrowest(tests)}
    if database:
        yield lambda tests: {"keep_rows": _files(tests)}
        yield lambda tests: {"database": {"role": "superuser"}}


def _without_the_useless(outcome: Outcome) -> Outcome:
    """A refusal that cured no test, or that an `allow` has replaced, would only hide its error."""
    allowed, result = outcome.settings.get("allow", ()), Outcome(failing=outcome.failing)
    for work in outcome.work:
        key, content = work["setting"], work["value"]
        tests = set(work["tests"]) - outcome.failing.keys()
        if tests and not (key == "refuse" and content[0] in allowed):
            result.adopt(
                {"database": {key: content}} if key in ("role", "reset") else {key: content}, tests
            )
    return result


def _files(tests: Collection[str]) -> list[str]:
    return sorted({test.partition("::")[0] for test in tests})


def _narrowest(tests: Collection[str]) -> list[str]:
    """Each function by name, or its file where that has several."""
    by_file = defaultdict(set)
    for test in tests:
        by_file[test.partition("::")[0]].add(test.partition("[")[0])
    named = (names if len(names) < _WHOLE_FILE_FROM else {file} for file, names in by_file.items())
    return sorted(name for names in named for name in names)
