"""Each page that a search engine may index has a title and a description that can be used."""

import json
import re
from collections.abc import Iterator

from hermetic.errors import HermeticError
from hermetic.verify import pages
from hermetic.verify.pages import robots
from hermetic.verify.step import Context, Facts, Outcome

_TABLE = "[tool.hermetic.verify.seo]"
_UNFILLED = re.compile(
    r"\{\{|\{%|^lorem ipsum|^\W*(none|null|undefined|todo|tbd|untitled|title|description|)\W*$",
    re.IGNORECASE,
)


def run(context: Context) -> Outcome:
    settings = context.settings.table("seo").only("exempt", "description")
    lengths = settings.table("description").only("shortest", "longest")
    shortest = int(lengths.number("shortest", 1, 10_000) or 1)
    longest = int(lengths.number("longest", shortest, 10_000) or 10**9)
    exempt = settings.reasons("exempt")
    if lack := pages.lack(context.config):
        return Outcome(skipped=lack)
    found = pages.of(context)
    site = found["site"]
    routes = {name: each for name, each in found["routes"].items() if name.startswith("GET ")}
    listed = {f"GET {path}": page for path, page in site.get("pages", {}).items()}
    findings = pages.unknown(settings, "exempt", [*routes, *listed])
    rules = robots.rules(site.get("robots", ""))
    kinds: dict[str, list[str]] = {}
    # A page that the sitemap lists goes by its route's name, where the pass called that very path.
    names = {f"GET {each['anyone']['path']}": n for n, each in routes.items() if "anyone" in each}
    everything = routes | {
        names.get(name, name): routes.get(names.get(name, name), {})
        | {"anyone": page, "listed": True, "is_data": False}
        for name, page in listed.items()
    }
    if "failed" in site:
        everything["GET /sitemap.xml"] = site
    for name, facts in everything.items():
        path = facts.get("anyone", {}).get("path", name.removeprefix("GET "))
        kind = "left out" if pages.is_named(name, exempt) else _kind(facts)
        if kind in ("checked", "not reached") and not robots.allows(rules, path):
            kind = "disallowed"
        kinds.setdefault(kind, []).append(name)
        if kind == "checked":
            findings += _judge(name, facts, shortest, longest)
    has_pages = listed or any(
        each.get("is_page") or each.get("anyone", {}).get("html", {}).get("is_whole")
        for each in routes.values()
    )
    if has_pages:
        findings += [_unreached(name, everything[name]) for name in kinds.get("not reached", ())]
    named = ("not reached", "left out", "disallowed", "noindex", "fragments")
    rest = [part for kind in named for part in pages.some(kinds.get(kind, ()), kind)]
    checked = len(kinds.get("checked", ()))
    start = f"{checked} pages" if checked else "no page can be indexed"
    note = "; ".join([start if has_pages else "the app serves no page", *rest])
    return Outcome(findings, None if checked else note, note, {pages.FACT: found, "pages": kinds})


def _kind(facts: Facts) -> str:
    if facts.get("off") and not facts.get("listed"):
        return "left out"
    if facts.get("is_data"):
        return "data"
    if not (page := facts.get("anyone")):
        return "not reached"
    if html := page.get("html"):
        if html["noindex"]:
            return "noindex"
        return "checked" if html["is_whole"] or facts.get("listed") else "fragments"
    if 200 <= page["status"] < 300:
        return "data"
    if facts.get("listed") or page["status"] >= 500:
        return "not reached"
    if page["denied"] or page["status"] < 400 or page["status"] == 405:
        return "private"
    return "private" if facts["reached"] and not facts["public"] else "not reached"


def _judge(name: str, facts: Facts, shortest: int, longest: int) -> Iterator[HermeticError]:
    html = facts["anyone"]["html"]
    title, description = html["title"], html["description"]
    where = f"in {html['template']}" if html["template"] else "in its <head>"
    otherwise = 'or if it is not to be found, add <meta name="robots" content="noindex">'
    if problem := _lack("title", title):
        fix = f"{where}, write <title>what the page is</title>\n{otherwise}"
        yield HermeticError("X_SEO_TITLE_MISSING", f"{name} {problem}", fix, at=facts.get("at"))
    if not (problem := _lack("description", description)):
        if description.casefold() == (title or "").casefold():
            problem = "has a description that only repeats its title"
        elif not shortest <= len(description) <= longest:
            limit = f"under {shortest}" if len(description) < shortest else f"over {longest}"
            problem = f"has a description of {len(description)} characters, which is {limit}"
    if problem:
        fix = f'{where}, write <meta name="description" content="what it offers">\n{otherwise}'
        yield HermeticError(
            "X_SEO_DESCRIPTION_UNUSABLE", f"{name} {problem}", fix, at=facts.get("at")
        )


def _lack(what: str, words: str | None) -> str | None:
    if not words:
        return f"has no {what}"
    return (
        f"has a {what} that was not filled in: {words[:80]!r}"
        if _UNFILLED.search(words[:500])
        else None
    )


def _unreached(name: str, facts: Facts) -> HermeticError:
    quoted = json.dumps(name, ensure_ascii=False)
    why = facts.get("failed") or f"it answered {facts.get('anyone', {}).get('answered', 'nothing')}"
    look = (
        "mend it, or what lists it"
        if facts.get("listed")
        else f"see why: hermetic exercise {quoted}"
    )
    fix = f'{look}\nor under {_TABLE} write: exempt.{quoted} = "why"'
    cause = f"{name} could not be read without signing in: {why}"
    return HermeticError("X_SEO_PAGE_UNREACHED", cause, fix, at=facts.get("at"))
