"""Measure routes and pages, in a worker of the exercise pass and on its seeded rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from typing import Any
from urllib.parse import urljoin, urlsplit

from hermetic import errors
from hermetic.api import app, wire
from hermetic.api.operations import Answer
from hermetic.exercise.records import A, Reach, Seen, Subject
from hermetic.exercise.refusals import is_denial
from hermetic.exercise.world import World
from hermetic.loops import shapes
from hermetic.rendering import engines
from hermetic.verify.pages import robots
from hermetic.verify.step import Facts

MOST_PAGES, _MOST_REDIRECTS = 1000, 5
_WHOLE = re.compile(rb"<(?:!doctype|html|head|body|title)[\s>]", re.IGNORECASE)
_PLACE = re.compile(r"<loc>\s*+(?:<!\[CDATA\[)?([^<]*?)(?:\]\]>\s*+)?</loc>")
_CHARSET = re.compile(r"charset=\"?([\w-]+)", re.IGNORECASE)


def of_subject(world: World, subject: Subject, reach: Reach) -> Facts:
    """Has `answered`, `at`, `costs` if there are budgets, and for a GET what `anyone` is sent."""
    if not (operation := subject.operation):
        return {}
    if reach.outcome == "off" or not reach.seen:
        return {"off": True} if reach.outcome == "off" else {}
    answer, reached = reach.seen.answer, reach.outcome == "reached"
    costed = bool(world.sandbox.config.top.table("verify").content.get("budgets"))
    is_data = any(operation.responses.values()) and not _is_html(answer)
    is_data = is_data or (reached and answer.status < 300 and not _is_html(answer))
    found: Facts = {"at": operation.handler.at, "reached": reached, "answered": _said(answer)}
    found |= {"is_data": is_data, "public": world.exercise.is_public(subject.name), "costs": []}
    found["is_page"] = reached and _is_html(answer) and bool(_WHOLE.search(answer.body))
    if (
        answer.cut and reached and not _is_html(answer)
    ):  # A second call would wait for the stream again.
        return found | {"costs": [_costs(world, operation.path, reach.seen)]}
    actors: list[int | None] = [A] if costed and reached else []
    actors += [None] if operation.method == "GET" and not is_data else []
    for actor in actors:
        # Called again, since a worker's first call of something may fill a cache.
        with world.trial(subject, reach.recipe), engines.recording() as usage:
            call = world.call(subject, reach.recipe, A)
            seen = world.perform(subject, call, actor, closely=False)
            path = wire.message(operation, call).path
            if actor is None:
                found["anyone"] = _page(path, seen.answer, usage)
            if costed and (actor == A or seen.answer.status == 200):
                found["costs"].append(_costs(world, path, seen))
    return found


def of_app(world: World) -> Facts:
    """Has `robots`, and by their paths the `pages` of the sitemaps and those that cannot be read."""
    served = app.of(world.sandbox)
    with world.sandbox.scope("the sitemap", key="the sitemap"):
        rules = _get(served, "/robots.txt")
        text = _text(rules) if rules.status == 200 else ""
        declared = [_local(url) for url in robots.sitemaps(text)]
        pages = dict(_listed(served, declared))
    if rules.status >= 500:
        pages["/robots.txt"] = {"status": rules.status, "answered": _said(rules)}
    return {"robots": text, "pages": pages}


def _listed(served: app.App, declared: list[str]) -> Iterator[tuple[str, Facts]]:
    waiting = dict.fromkeys(declared or ["/sitemap.xml"], True)
    """Whether each is a sitemap."""
    done: set[str] = set()
    while waiting:
        is_map = waiting.pop(path := next(iter(waiting)))
        if len(done) > MOST_PAGES:
            yield path, {"status": 0, "answered": f"past the first {MOST_PAGES:,} addresses"}
            return
        done.add(path)
        with engines.recording() as usage:
            answer = _get(served, path)
        if not is_map:
            yield path, _page(path, answer, usage)
        elif answer.status == 200 and re.search(rb"<(urlset|sitemapindex)\b", answer.body):
            places = (_local(unescape(url).strip()) for url in _PLACE.findall(_text(answer)))
            is_index = b"<sitemapindex" in answer.body
            waiting |= {place: is_index for place in places if place not in done}
        elif declared or len(done) > 1 or answer.status >= 500:
            yield path, {"status": 0, "answered": f"{_said(answer)}, and no sitemap in XML"}


def _local(url: str) -> str:
    """A sitemap names the live site's host."""
    parts = urlsplit(url)
    return (parts.path or "/") + (parts.query and f"?{parts.query}")


def _get(served: app.App, path: str) -> Answer:
    for _ in range(_MOST_REDIRECTS):
        answer = served.deliver(wire.addressed("GET", path), {})
        if not 300 <= answer.status < 400 or is_denial(answer):
            break
        path = _local(urljoin(path, answer.headers.get("location", "")))
    return answer


def _page(path: str, answer: Answer, usage: engines.Usage) -> Facts:
    found: Facts = {"path": path, "status": answer.status, "answered": _said(answer)}
    found["denied"] = is_denial(answer)
    if answer.status == 200 and _is_html(answer):
        document = _document(answer)
        meta, header = document.meta, answer.headers.get("x-robots-tag", "")
        found["html"] = {
            "title": meta.title,
            "description": meta.description,
            "noindex": robots.forbids_indexing([*meta.robots, *header.split(",")]),
            "is_whole": bool(_WHOLE.search(answer.body)),
            "template": next(iter(usage.behind(document.html).templates), None),
        }
    return found


def _costs(world: World, path: str, seen: Seen) -> Facts:
    answer = seen.answer
    found: Facts = {"response_bytes": len(answer.body), "scripts": {}}
    found["statements"] = sum(bool(shapes.tables(sent.shape)) for sent in seen.statements)
    if _is_html(answer):
        document, served = _document(answer), app.of(world.sandbox)
        from hermetic.rendering import scripts

        def read(url: str) -> bytes | None:
            if (file := engines.static(url, origin)) is not None:
                return file.read_bytes()
            if urlsplit(url).netloc != urlsplit(origin).netloc:
                return None
            script = _get(served, _local(url))
            return script.body if script.status == 200 and not _is_html(script) else None

        origin = f"https://{served.framework.host()}"
        sizes = scripts.sizes(document, origin + path, read)
        found["scripts"] = {url.removeprefix(origin): size for url, size in sizes.items()}
    return found


def _document(answer: Answer) -> Any:
    from hermetic import extras

    extras.require("api", "reading a page", "selectolax")
    from hermetic.rendering.document import Document

    return Document(_text(answer))


def _is_html(answer: Answer) -> bool:
    return "html" in answer.headers.get("content-type", "").partition(";")[0].lower()


def _text(answer: Answer) -> str:
    if charset := _CHARSET.search(answer.headers.get("content-type", "")):
        with suppress(LookupError):
            return answer.body.decode(charset[1], "replace")
    return answer.body.decode(errors="replace")


def _said(answer: Answer) -> str:
    if error := answer.error:
        return answer.masked(f"500 for {type(error).__name__}: {errors.message(error)[:200]}")
    return str(answer.status)
