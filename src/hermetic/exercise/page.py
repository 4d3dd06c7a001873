"""A pass as one HTML page that asks for nothing else."""

from html import escape
from importlib import resources

from hermetic.exercise.report import Group, Report, grouped, seconds, some
from hermetic.exercise.results import PROOFS, Finding, Record

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
_GOOD = ("reached", "held", "proven", "flat", "indexed")
_ASIDE = ("off", "public")
_COLUMNS = {
    "reach": "The handler ran, on seeded rows",
    "contract": "No legal input crashes it or breaks its schema",
    "tenant": "No other tenant's rows are read or written",
    "crash": "A killed job repeats nothing",
    "scale": "No more statements with more rows",
    "plans": "An index serves each statement",
}
_OPEN, _GIST = 4, 200


class _Html(str):
    """Already escaped. Any other text is escaped on its way into a tag."""


def _tag(name: str, /, *content: object, **attributes: str | bool | None) -> _Html:
    written = "".join(
        f" {key}" if given is True else f' {key.strip("_").replace("_", "-")}="{escape(given)}"'
        for key, given in attributes.items()
        if given
    )
    if name in ("meta", "link", "input"):
        return _Html(f"<{name}{written}>")
    parts = (c if isinstance(c, _Html) else escape(str(c)) for c in content if c not in (None, ""))
    return _Html(f"<{name}{written}>{''.join(parts)}</{name}>")


def render(report: Report, project: str) -> str:
    def asset(name: str) -> _Html:
        return _Html(resources.files(__package__).joinpath(name).read_text(encoding="utf-8"))

    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        _tag("link", rel="icon", href="data:,"),
        _tag("title", f"{project}: hermetic exercise"),
        _tag("style", asset("page.css")),
    )
    body = _tag(
        "body", _tag("main", *_Page(report).sections(project)), _tag("script", asset("page.js"))
    )
    return f"<!doctype html>\n{_tag('html', head, body, lang='en')}\n"


class _Page:
    def __init__(self, report: Report) -> None:
        self._report, self._result = report, report.result
        self._known = grouped(report.judged.known)
        self._anchors = {
            finding: f"finding-{number}"
            for number, group in enumerate([*report.groups, *self._known], 1)
            for finding in group
        }

    def sections(self, project: str) -> list[_Html]:
        report, result = self._report, self._result
        verdict = some(len(report.groups), "finding") if report.groups else "No findings"
        badge = _tag("span", verdict, class_="chip bad" if report.groups else "chip good")
        ran = f"{seconds(result.ms)} on {some(result.workers, 'worker')}, seed {result.seed}"
        part = "" if result.whole else " Chosen by name."
        header = _tag(
            "header",
            _tag("p", "hermetic exercise", class_="dim"),
            _tag("h1", project, badge),
            _tag("p", f"{report.summary()}. {ran}.{part}", class_="dim"),
        )
        sections = [header, _tag("div", *map(self._tile, _COLUMNS), class_="tiles")]
        for title, groups in (("Findings", report.groups), ("Known in the baseline", self._known)):
            if groups:
                is_open = groups is report.groups and len(groups) <= _OPEN
                cards = (self._card(group, is_open) for group in groups)
                sections.append(
                    _tag("section", _tag("h2", title), _tag("div", *cards, class_="cards"))
                )
        return [*sections, self._matrix(), self._times()]

    def _tone(self, record: Record, proof: str) -> str:
        word = _word(record, proof)
        if found := _findings(record, proof):
            return "known" if all(each in self._report.judged.known for each in found) else "bad"
        return "good" if word in _GOOD else "aside" if not word or word in _ASIDE else "open"

    def _tile(self, proof: str) -> _Html:
        tones: dict[tuple[str, str], int] = {}
        for record in self._result.records:
            if word := _word(record, proof):
                kind = self._tone(record, proof), word
                tones[kind] = tones.get(kind, 0) + 1
        order = ("good", "bad", "known", "open", "aside")
        counted = sorted(tones.items(), key=lambda item: order.index(item[0][0]))
        bar = (_tag("i", class_=tone, style=f"flex:{n}") for (tone, _), n in counted)
        words = [_tag("li", _tag("b", n), f" {word}", class_=tone) for (tone, word), n in counted]
        return _tag(
            "div",
            _tag("h3", proof),
            _tag("p", _COLUMNS[proof], class_="dim"),
            _tag("div", *bar, class_="bar"),
            _tag("ul", *words or [_tag("li", "nothing to check", class_="aside")]),
        )

    def _card(self, group: Group, is_open: bool) -> _Html:
        first, *others = group
        known = self._report.judged.known
        gist = first.cause.removeprefix(first.subject.removeprefix("job:")).lstrip(": ")
        summary = _tag(
            "summary",
            _tag("code", first.code, class_="known" if first in known else "bad"),
            _tag("b", first.subject, f" and {len(others)} more" * bool(others)),
            _tag("span", gist[:_GIST], class_="dim"),
        )
        more = [_tag("details", _tag("summary", f.subject), self._facts(f)) for f in others]
        also = _tag("div", _tag("p", "Also on", class_="dim"), *more, class_="also") if more else ""
        return _tag(
            "details", summary, self._facts(first), also, id=self._anchors[first], open=is_open
        )

    def _facts(self, finding: Finding) -> _Html:
        return _list(
            cause=finding.cause,
            at=finding.at,
            fix=finding.fix,
            reason=self._report.judged.known.get(finding),
            replay=self._command(finding.subject),
        )

    def _command(self, subject: str) -> _Html:
        command = _tag("code", self._result.replay(subject))
        return _tag("span", command, _tag("button", "copy", type="button", class_="copy"))

    def _matrix(self) -> _Html:
        choices = {"": "All", "bad": "Findings", "open": "Unproven", "known": "Known"}
        radios = (
            _tag(
                "label",
                _tag("input", type="radio", name="tone", value=tone, checked=not tone),
                word,
            )
            for tone, word in choices.items()
        )
        search = _tag(
            "input", type="search", placeholder="Filter by name", aria_label="Filter by name"
        )
        heads = (_tag("th", name, title=about) for name, about in _COLUMNS.items())
        numbers = (_tag("th", name, class_="number") for name in ("SQL", "time"))
        table = _tag(
            "table",
            _tag("thead", _tag("tr", _tag("th", "operation or job"), *heads, *numbers)),
            _tag("tbody", *map(self._row, self._result.records)),
        )
        tools = _tag("form", search, *radios, _tag("output", class_="dim"))
        return _tag("section", _tag("h2", "Proofs"), tools, _tag("div", table, class_="matrix"))

    def _row(self, record: Record) -> _Html:
        tones = {proof: self._tone(record, proof) for proof in _COLUMNS}
        method, space, path = record.name.partition(" ")
        name = [_tag("span", method, class_="method"), f" {path}"] if space else [record.name]
        effects = ", ".join(
            f"{n} \N{MULTIPLICATION SIGN} {what}" for what, n in record.effects.items()
        )
        anonymous = {True: "answered", False: "refused", None: None}[record.anonymous]
        about = _list(
            status=record.status,
            effects=effects,
            anonymous=anonymous,
            **record.notes,
            replay=self._command(record.name),
        )
        return _tag(
            "tr",
            _tag("th", _tag("details", _tag("summary", *name), about), scope="row"),
            *(self._cell(record, proof, tone) for proof, tone in tones.items()),
            _tag("td", record.statements, class_="number"),
            _tag("td", seconds(record.ms), class_="number"),
            data_name=record.name.lower(),
            data_tones=" ".join(sorted(set(tones.values()))),
        )

    def _cell(self, record: Record, proof: str, tone: str) -> _Html:
        word, style = _word(record, proof), f"chip {tone}"
        if found := _findings(record, proof):
            worst = min(found, key=self._report.judged.known.__contains__)
            link = f"#{self._anchors[worst]}"
            return _tag("td", _tag("a", word, href=link, class_=style, title=worst.code))
        shown = word or "\N{EN DASH}"
        return _tag("td", _tag("span", shown, class_=style, title=record.notes.get(proof)))

    def _times(self) -> _Html:
        def chart(title: str, spent: dict[str, int]) -> _Html:
            most = max([1, *spent.values()])
            rows = (
                _tag(
                    "li",
                    _tag("span", name, title=name),
                    _tag("span", _tag("i", style=f"width:{ms * 100 // most}%")),
                    _tag("span", seconds(ms), class_="number"),
                )
                for name, ms in spent.items()
            )
            return _tag("div", _tag("h2", title), _tag("ul", *rows))

        slowest = {record.name: record.ms for record in self._report.slowest}
        by_phase = chart("Time by phase, over all workers", self._report.phases)
        return _tag("section", by_phase, chart("Slowest", slowest), class_="times")


def _word(record: Record, proof: str) -> str:
    """A finding that is no proof's verdict, such as a hang, still shows in its cell."""
    word = record.outcome if proof == "reach" else record.verdicts.get(proof, "")
    return "failed" if word in ("", *_GOOD) and _findings(record, proof) else word


def _findings(record: Record, proof: str) -> list[Finding]:
    """A crash on the way to the handler also breaks the contract."""
    return [
        each
        for each in record.findings
        if proof == (each.proof if each.proof in PROOFS else "reach")
        or (proof, each.code) == ("contract", "X_CONTRACT_DEFECT")
    ]


def _list(**facts: object) -> _Html:
    pairs = ((_tag("dt", name), _tag("dd", fact)) for name, fact in facts.items() if fact)
    return _tag("dl", *(part for pair in pairs for part in pair))
