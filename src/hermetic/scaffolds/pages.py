"""The tests of a page: an operation's, with its heading, its metadata and a visit."""

from importlib.util import find_spec
from shlex import quote

from hermetic.api import app
from hermetic.errors import HermeticError
from hermetic.exercise.records import Subject
from hermetic.rendering.document import Document
from hermetic.scaffolds import calls, drafts, operations, scenes, source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.expecting import ANY, Expecting

_METADATA = ("title", "description", "lang", "robots")
_MOST_SHOWN = 3


def scaffold(bench: Bench, name: str) -> list[Draft]:
    known = {each.path: each for each in app.of(bench.sandbox).operations if each.method == "GET"}
    paths = drafts.choose("page", name.removeprefix("GET "), known)
    subjects = [Subject(known[path].name, known[path]) for path in paths]

    def write(bench: Bench, scene: scenes.Scene, draft: Draft) -> None:
        writer = _Writer(bench, scene, draft)
        kind = writer.first.seen.answer.headers.get("content-type", "nothing").partition(";")[0]
        if "html" in kind and writer.status == 200:
            writer.write()
        elif "*" in name:
            draft.notes.append("it is no page")
        else:
            cause = f"{draft.name} answers {writer.status} with {kind}, and not with a page"
            fix = f"hermetic scaffold operation {quote(draft.name)}"
            raise HermeticError("X_SCAFFOLD_UNKNOWN", cause, fix)

    found = scenes.each(bench, subjects, write)
    for draft, path in zip(found, paths, strict=True):
        draft.stem = f"page_{source.slug(path) or 'home'}"
    return found


class _Writer(operations.Writer):
    def answer(self) -> None:
        known = Expecting(self.first.rows, self.second.rows)
        pages = Document(self.first.text), Document(self.second.text)
        address = calls.url(self.operation, self.scene.call)
        given = calls.options(self.operation, self.scene.call)
        if self.client(self.actor).startswith("signed_in") or "cookies" in given:
            self.draft.notes.append(
                "no test of its heading or of a visit: it needs an override's headers"
            )
            return super().answer()
        opener = f"render.as_({self.actor})" if self.actor else "render"
        opening = [f"shown = {source.call(opener, address, **given)}", ""]
        headings = [page.all("h1")[0].text if page.count("h1") else None for page in pages]
        heading = known.of("", headings[0], headings[1]) if headings[0] else ANY
        first = 'shown.one("h1")' if pages[0].count("h1") == 1 else 'shown.all("h1")[0]'
        lines = [f"assert {first}.text == {source.literal(heading)}"] * (heading is not ANY)
        texts = [
            m for m in self.marks() if m != heading and eval(m, self.first.names) in pages[0].text
        ]
        lines += [f"assert {mark} in shown.text" for mark in texts[:_MOST_SHOWN]]
        if heading is ANY:
            self.draft.notes.append("no test of its heading: it has no <h1> that stays the same")
        self.module.test("it_shows_its_content", opening + (lines or ["assert shown.text"]))
        lines = []
        for name in _METADATA:
            one, other = (getattr(page.meta, name) for page in pages)
            lines += known.equal(f"shown.meta.{name}", one, other) if one else []
        if lines:
            self.module.test("it_has_its_metadata", opening + lines)
        else:
            self.draft.notes.append("no test of its metadata: it has none")
        if not find_spec("playwright") or given:
            self.draft.notes.append("no visit: that needs the browser extra, and a plain address")
            return None
        lines = [f"sign_in({self.actor})"] * bool(self.actor)
        lines += [f"response = page.goto({address})", "", "assert response.status == 200"]
        if heading is not ANY:
            located = 'page.get_by_role("heading", level=1).first'
            lines.append(f"expect({located}).to_have_text({source.literal(heading)})")
        return self.module.test("a_browser_opens_it", lines)
