"""Each route keeps to the bytes and statements that the project allows it."""

import json
from collections.abc import Iterator

from hermetic.errors import HermeticError
from hermetic.tables import Table
from hermetic.verify import pages
from hermetic.verify.step import Context, Facts, Outcome

_TABLE = "[tool.hermetic.verify.budgets]"
_KINDS = {
    "script_bytes": ("loads {:,} bytes of script", "load less, or later with import()"),
    "response_bytes": ("answers with {:,} bytes", "send less, as by paging"),
    "statements": ("sends {:,} statements", "load related rows together"),
}


def run(context: Context) -> Outcome:
    settings = context.settings.table("budgets").only(*_KINDS, "routes", "exempt", "external")
    routes, exempt = settings.table("routes"), settings.reasons("exempt")
    own = {name: _numbers(routes.table(name).only(*_KINDS), *_KINDS) for name in routes.content}
    defaults = _numbers(settings, *_KINDS)
    external = _numbers(settings.table("external"), *settings.table("external").content)
    if not (defaults or any(own.values())):
        return Outcome(skipped=f"{_TABLE} states no limit")
    if lack := pages.lack(context.config):
        raise settings.invalid("*", f"are limits, but {lack}", "add it, or remove them")
    found = pages.of(context)
    findings = [
        e for key in ("routes", "exempt") for e in pages.unknown(settings, key, found["routes"])
    ]
    measured: dict[str, dict[str, int]] = {}
    left_out = []
    for name, facts in found["routes"].items():
        limits = dict(defaults)
        for pattern in sorted(own, key=lambda each: each == name):  # Its own name counts last.
            limits |= own[pattern] if pages.is_named(name, [pattern]) else {}
        if pages.is_named(name, exempt) or (facts.get("off") and name not in own):
            left_out.append(name)
        elif limits and facts.get("costs"):
            measured[name] = {}
            findings += _judge(name, facts, limits, external, measured[name])
        elif limits.keys() - {"script_bytes"} or (limits and name.startswith("GET ")):
            findings.append(_unmeasured(name, facts))
    note = "; ".join([f"{len(measured)} routes", *pages.some(left_out, "left out")])
    skipped = None if measured else f"no limit applies to a route: {note}"
    return Outcome(findings, skipped, note, {pages.FACT: found, "measured": measured})


def _numbers(table: Table, *keys: str) -> dict[str, int]:
    return {k: int(n) for k in keys if (n := table.number(k, 0, 10**12)) is not None}


def _judge(
    name: str, facts: Facts, limits: dict[str, int], external: dict[str, int], used: dict[str, int]
) -> Iterator[HermeticError]:
    """Fills in `used` with the larger of what the actor and anyone are sent."""
    each_caller = [
        {url: external.get(url) if size is None else size for url, size in cost["scripts"].items()}
        for cost in facts["costs"]
    ]
    known = [{url: size for url, size in each.items() if size} for each in each_caller]
    scripts = max(known, key=lambda each: sum(each.values()))
    used["script_bytes"] = sum(scripts.values())
    for kind in ("response_bytes", "statements"):
        used[kind] = max(cost[kind] for cost in facts["costs"])
    if "script_bytes" in limits:
        unread = {url: None for each in each_caller for url, size in each.items() if size is None}
        yield from (_unread(name, url, facts["at"]) for url in unread)
    for kind, limit in limits.items():
        if used[kind] > limit:
            does, advice = _KINDS[kind]
            cause = f"{name} {does.format(used[kind])}, and its limit is {limit:,}"
            if kind == "script_bytes":
                largest = sorted(scripts, key=scripts.__getitem__, reverse=True)[:5]
                cause += "".join(f"\n{scripts[url]:>9,}  {url[:200]}" for url in largest)
            fix = f"{advice}; or under {_TABLE} write: routes.{_quoted(name)}.{kind} = {used[kind]}"
            yield HermeticError("X_BUDGET_EXCEEDED", cause, fix, at=facts["at"])


def _unread(name: str, url: str, at: str | None) -> HermeticError:
    cause = f"{name} loads the script {url[:200]}, which the app does not serve"
    fix = (
        f"build it, or correct its address; or if it is served elsewhere, under {_TABLE} state its "
        f"bytes: external.{_quoted(url)} = 50000"
    )
    return HermeticError("X_BUDGET_UNMEASURED", cause, fix, at=at)


def _unmeasured(name: str, facts: Facts) -> HermeticError:
    why = "it is off in exercise.py" if facts.get("off") else facts.get("failed")
    cause = (
        f"{name} could not be measured: {why or 'it answered ' + facts.get('answered', 'nothing')}"
    )
    fix = (
        f"see why: hermetic exercise {_quoted(name)}\n"
        f'or under {_TABLE} write: exempt.{_quoted(name)} = "why"'
    )
    return HermeticError("X_BUDGET_UNMEASURED", cause, fix, at=facts.get("at"))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
