"""A run's pictures as a Markdown index, and as one HTML page that asks for nothing else."""

import re
from base64 import b64encode
from collections.abc import Iterator
from itertools import groupby
from urllib.parse import quote

from hermetic.components.pictures import Picture
from hermetic.components.watch import asset
from hermetic.errors import HermeticError
from hermetic.exercise.markup import Html, document, tag
from hermetic.exercise.report import some

BLIND_SPOTS = (
    "Only declared states are shown, and nothing is clicked, hovered over or typed.",
    "No picture is compared with an earlier one, so green does not say that it looks right.",
    "A stub says what the server is thought to answer, and is not checked against it.",
    "Animations are shown at their end, and timers stop once the page is at rest.",
    "It is one browser, with this machine's fonts.",
)


def counts(pictures: list[Picture]) -> str:
    taken, failed = sum(bool(p.png) for p in pictures), sum(bool(p.findings) for p in pictures)
    states = {(p.name, p.state.slug) for p in pictures if p.state}
    subjects = {
        "component": len({name for name, _ in states}),
        "state": len(states),
        "route": len({p.name for p in pictures if not p.state}),
    }
    said = ", ".join(some(count, noun) for noun, count in subjects.items() if count)
    return f"{taken} of {some(len(pictures), 'picture')} taken, {failed} failed: {said}"


def _grouped(pictures: list[Picture]) -> Iterator[tuple[str, list[list[Picture]]]]:
    for name, own in groupby(pictures, lambda p: p.name):
        yield name, [list(themes) for _, themes in groupby(own, lambda p: p.command)]


def _faults(themes: list[Picture]) -> list[str]:
    return list(dict.fromkeys(str(error) for picture in themes for error in picture.findings))


def _notes(themes: list[Picture]) -> list[str]:
    return list(dict.fromkeys(note for picture in themes for note in picture.notes))


def _setting(picture: Picture) -> str:
    instant = picture.state and picture.state.instant
    when = f", {instant:%Y-%m-%d %H:%M}Z" if instant else ""
    return "{} \N{MULTIPLICATION SIGN} {}".format(*picture.viewport) + f", {picture.zone}{when}"


def index(pictures: list[Picture], others: list[HermeticError]) -> str:
    parts = ["# Pictures", f"{counts(pictures)}.", *(_block(str(error)) for error in others)]
    for name, states in _grouped(pictures):
        parts.append(f"## {_text(name)}")
        for themes in states:
            first, faults = themes[0], _faults(themes)
            parts.append(f"### {_text(first.title)}: {'failed' if faults else 'ok'}")
            parts += [_text(first.state.note if first.state else ""), _text(_setting(first))]
            cells = (f"![{p.theme}]({quote(p.path)})" if p.png else "missing" for p in themes)
            verdicts = (f"{p.theme}: {'failed' if p.findings else 'ok'}" for p in themes)
            rows = (verdicts, ["---"] * len(themes), cells)
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
            parts += map(_block, faults)
            parts += ["\n".join(f"- {_text(n)}" for n in _notes(themes)), _block(first.command)]
    parts += ["## What this cannot see", "\n".join(f"- {spot}" for spot in BLIND_SPOTS)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _text(given: str) -> str:
    special = r"[\\`*_\[\]<>&|#~!$]|^[-+=]|(?<=\d)[.)](?= )"
    return re.sub(special, r"\\\g<0>", " ".join(given.split()))


def _block(given: str) -> str:
    return "\n".join(["```text", *(re.sub("`{3,}", "``", s) for s in given.splitlines()), "```"])


def page(pictures: list[Picture], others: list[HermeticError], project: str) -> str:
    failed = sum(bool(picture.findings) for picture in pictures)
    verdict = f"{failed} failed" if failed else "Failed" if others else "No findings"
    groups = list(enumerate(_grouped(pictures)))
    links = (
        tag("a", name, href=f"#c{n}", class_="chip bad" if any(map(_faults, states)) else "chip")
        for n, (name, states) in groups
    )
    main = tag(
        "main",
        tag("h1", project, _chip(verdict, bad=bool(failed or others))),
        tag("p", counts(pictures), class_="dim"),
        tag("nav", *links),
        (failed and tag("label", tag("input", type="checkbox", id="failed"), "Only failed")) or "",
        *(tag("pre", error, class_="bad") for error in others),
        *(
            tag("section", tag("h2", name, id=f"c{n}"), tag("div", *map(_card, states)))
            for n, (name, states) in groups
        ),
        tag("h2", "What this cannot see"),
        tag("ul", *(tag("li", spot) for spot in BLIND_SPOTS), class_="dim"),
    )
    return document(f"{project}: hermetic shot", main, asset("gallery.js"), asset("gallery.css"))


def _chip(text: str, *, bad: bool) -> Html:
    return tag("span", text, class_="chip bad" if bad else "chip good")


def _card(themes: list[Picture]) -> Html:
    first, faults = themes[0], _faults(themes)
    return tag(
        "article",
        tag(
            "header",
            tag("h3", first.title),
            _chip("failed" if faults else "ok", bad=bool(faults)),
            tag("span", _setting(first), class_="number"),
        ),
        tag("p", first.state.note) if first.state and first.state.note else None,
        tag("div", *map(_figure, themes), class_="themes"),
        *(tag("pre", fault, class_="bad") for fault in faults),
        *(tag("pre", note, class_="open") for note in _notes(themes)),
        tag("code", first.command, class_="dim"),
        class_=" ".join(["failed"] * bool(faults) + ["wide"] * (first.size[0] > 640)),
    )


def _figure(picture: Picture) -> Html:
    shown = tag("p", "No picture", class_="dim")
    if picture.png:
        source = f"data:image/png;base64,{b64encode(picture.png).decode()}"
        alt = f"{picture.name}: {picture.title}, {picture.theme}"
        image = tag("img", src=source, alt=alt)
        shown = tag("button", image, title="Show at full size", aria_expanded="false")
    return tag("figure", tag("figcaption", picture.theme), shown, class_=picture.theme)
