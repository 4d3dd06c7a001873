"""A pass as one HTML page that asks for nothing else."""

from hermetic.exercise.markup import Html, asset, document, tag
from hermetic.exercise.report import Group, Report, grouped, seconds, some
from hermetic.exercise.results import PROOFS, Finding, Record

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


def render(report: Report, project: str) -> str:
    main = tag("main", *_Page(report).sections(project))
    return document(f"{project}: hermetic exercise", main, asset("page.js"))


class _Page:
    def __init__(self, report: Report) -> None:
        self._report, self._result = report, report.result
        self._known = grouped(report.judged.known)
        self._anchors = {
            finding: f"finding-{number}"
            for number, group in enumerate([*report.groups, *self._known], 1)
            for finding in group
        }

    def sections(self, project: str) -> list[Html]:
        report, result = self._report, self._result
        verdict = some(len(report.groups), "finding") if report.groups else "No findings"
        badge = tag("span", verdict, class_="chip bad" if report.groups else "chip good")
        ran = f"{seconds(result.ms)} on {some(result.workers, 'worker')}, seed {result.seed}"
        part = "" if result.whole else " Chosen by name."
        header = tag(
            "header",
            tag("p", "hermetic exercise", class_="dim"),
            tag("h1", project, badge),
            tag("p", f"{report.summary()}. {ran}.{part}", class_="dim"),
        )
        sections = [header, tag("div", *map(self._tile, _COLUMNS), class_="tiles")]
        for title, groups in (("Findings", report.groups), ("Known in the baseline", self._known)):
            if groups:
                is_open = groups is report.groups and len(groups) <= _OPEN
                cards = (self._card(group, is_open) for group in groups)
                sections.append(
                    tag("section", tag("h2", title), tag("div", *cards, class_="cards"))
                )
        return [*sections, self._matrix(), self._times()]

    def _tone(self, record: Record, proof: str) -> str:
        word = _word(record, proof)
        if found := _findings(record, proof):
            return "known" if all(each in self._report.judged.known for each in found) else "bad"
        return "good" if word in _GOOD else "aside" if not word or word in _ASIDE else "open"

    def _tile(self, proof: str) -> Html:
        tones: dict[tuple[str, str], int] = {}
        for record in self._result.records:
            if word := _word(record, proof):
                kind = self._tone(record, proof), word
                tones[kind] = tones.get(kind, 0) + 1
        order = ("good", "bad", "known", "open", "aside")
        counted = sorted(tones.items(), key=lambda item: order.index(item[0][0]))
        bar = (tag("i", class_=tone, style=f"flex:{n}") for (tone, _), n in counted)
        words = [tag("li", tag("b", n), f" {word}", class_=tone) for (tone, word), n in counted]
        return tag(
            "div",
            tag("h3", proof),
            tag("p", _COLUMNS[proof], class_="dim"),
            tag("div", *bar, class_="bar"),
            tag("ul", *words or [tag("li", "nothing to check", class_="aside")]),
        )

    def _card(self, group: Group, is_open: bool) -> Html:
        first, *others = group
        known = self._report.judged.known
        gist = first.cause.removeprefix(first.subject.removeprefix("job:")).lstrip(": ")
        summary = tag(
            "summary",
            tag("code", first.code, class_="known" if first in known else "bad"),
            tag("b", first.subject, f" and {len(others)} more" * bool(others)),
            tag("span", gist[:_GIST], class_="dim"),
        )
        more = [tag("details", tag("summary", f.subject), self._facts(f)) for f in others]
        also = tag("div", tag("p", "Also on", class_="dim"), *more, class_="also") if more else ""
        return tag(
            "details", summary, self._facts(first), also, id=self._anchors[first], open=is_open
        )

    def _facts(self, finding: Finding) -> Html:
        return _list(
            cause=finding.cause,
            at=finding.at,
            fix=finding.fix,
            reason=self._report.judged.known.get(finding),
            replay=self._command(finding.subject),
        )

    def _command(self, subject: str) -> Html:
        command = tag("code", self._result.replay(subject))
        return tag("span", command, tag("button", "copy", type="button", class_="copy"))

    def _matrix(self) -> Html:
        choices = {"": "All", "bad": "Findings", "open": "Unproven", "known": "Known"}
        radios = (
            tag(
                "label",
                tag("input", type="radio", name="tone", value=tone, checked=not tone),
                word,
            )
            for tone, word in choices.items()
        )
        search = tag(
            "input", type="search", placeholder="Filter by name", aria_label="Filter by name"
        )
        heads = (tag("th", name, title=about) for name, about in _COLUMNS.items())
        numbers = (tag("th", name, class_="number") for name in ("SQL", "time"))
        table = tag(
            "table",
            tag("thead", tag("tr", tag("th", "operation or job"), *heads, *numbers)),
            tag("tbody", *map(self._row, self._result.records)),
        )
        tools = tag("form", search, *radios, tag("output", class_="dim"))
        return tag("section", tag("h2", "Proofs"), tools, tag("div", table, class_="matrix"))

    def _row(self, record: Record) -> Html:
        tones = {proof: self._tone(record, proof) for proof in _COLUMNS}
        method, space, path = record.name.partition(" ")
        name = [tag("span", method, class_="method"), f" {path}"] if space else [record.name]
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
        return tag(
            "tr",
            tag("th", tag("details", tag("summary", *name), about), scope="row"),
            *(self._cell(record, proof, tone) for proof, tone in tones.items()),
            tag("td", record.statements, class_="number"),
            tag("td", seconds(record.ms), class_="number"),
            data_name=record.name.lower(),
            data_tones=" ".join(sorted(set(tones.values()))),
        )

    def _cell(self, record: Record, proof: str, tone: str) -> Html:
        word, style = _word(record, proof), f"chip {tone}"
        if found := _findings(record, proof):
            worst = min(found, key=self._report.judged.known.__contains__)
            link = f"#{self._anchors[worst]}"
            return tag("td", tag("a", word, href=link, class_=style, title=worst.code))
        shown = word or "\N{EN DASH}"
        return tag("td", tag("span", shown, class_=style, title=record.notes.get(proof)))

    def _times(self) -> Html:
        def chart(title: str, spent: dict[str, int]) -> Html:
            most = max([1, *spent.values()])
            rows = (
                tag(
                    "li",
                    tag("span", name, title=name),
                    tag("span", tag("i", style=f"width:{ms * 100 // most}%")),
                    tag("span", seconds(ms), class_="number"),
                )
                for name, ms in spent.items()
            )
            return tag("div", tag("h2", title), tag("ul", *rows))

        slowest = {record.name: record.ms for record in self._report.slowest}
        by_phase = chart("Time by phase, over all workers", self._report.phases)
        return tag("section", by_phase, chart("Slowest", slowest), class_="times")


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


def _list(**facts: object) -> Html:
    pairs = ((tag("dt", name), tag("dd", fact)) for name, fact in facts.items() if fact)
    return tag("dl", *(part for pair in pairs for part in pair))
