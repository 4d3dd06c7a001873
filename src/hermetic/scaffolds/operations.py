"""The tests of an operation: its answer, its refusals, another tenant's denial and its cost."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from uuid import UUID

from hermetic.api import app
from hermetic.api.operations import Call
from hermetic.errors import HermeticError
from hermetic.exercise import defects, recipes, refusals, scale
from hermetic.exercise.records import Subject
from hermetic.scaffolds import calls, crowds, drafts, expecting, rows, scenes, source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.expecting import Expecting
from hermetic.scaffolds.scenes import Scene, Take
from hermetic.scaffolds.source import Code

_DENIALS, _MOST_SHOWN = (401, 403, 404), 3


def scaffold(bench: Bench, name: str) -> list[Draft]:
    served = app.of(bench.sandbox)
    found = [one] if (one := served.find(name)) else []
    if not found:
        known = {operation.name: operation for operation in served.operations}
        found = [known[each] for each in drafts.choose("operation", name, known)]
    subjects = [Subject(operation.name, operation) for operation in found]
    return scenes.each(bench, subjects, lambda *given: Writer(*given).write())


def _has_pytest_django() -> bool:
    return "django" in sys.modules and bool(find_spec("pytest_django"))


class Writer:
    def __init__(self, bench: Bench, scene: Scene, draft: Draft) -> None:
        assert scene.subject.operation
        self.bench, self.scene, self.draft = bench, scene, draft
        self.operation = scene.subject.operation
        self._parameters = "".join(f", {name}" for name in sorted(scene.bound))
        request = calls.request("client", self.operation, scene.call)
        self._sender = f"def send(client{self._parameters}):\n    return {request}"
        scene.helpers += [*self._signing(), self._sender]
        self.actor = scene.actor
        self._settle()
        self.anonymous = scene.play(bench, self.send("api"))
        self.first, self.second = scene.twice(bench, self.send("client"), self._client())
        assert self.anonymous
        # An open door that nobody has declared may be a fault, and no test is to depend on it.
        is_public = scene.tenancy.status == "public" or bench.exercise.is_public(draft.name)
        answers = (take.seen.answer for take in (self.anonymous, self.first))
        is_open = (
            len({(each.status, each.headers.get("location", "")[:1]) for each in answers}) == 1
        )
        is_open &= refusals.got_through(self.operation, self.anonymous.seen)
        if self.operation.method == "GET":
            is_open &= self.anonymous.gist() == self.first.gist()
        if is_public and is_open and self.actor:
            self.actor = ""
            self._settle()
            self.first, self.second = scene.twice(bench, self.send("api"))
        self.status = self.first.seen.answer.status

    def _signing(self) -> Iterator[str]:
        """An override's headers and cookies may be secrets, so they are not copied."""
        override, lines = self.scene.override, []
        for part in ("headers", "cookies"):
            if given := getattr(override, part):
                found = source.call("exercise.override", self.operation.name)
                lines.append(
                    f"    client.{part}.update({found}.{part}{'(actor)' * callable(given)})"
                )
        if lines:
            head = ["def signed_in(api, actor):", "    client = api.as_(actor)"]
            yield "\n".join([*head, *lines, "    return client"])

    def client(self, actor: str) -> str:
        if self.scene.override.headers or self.scene.override.cookies:
            return f"signed_in(api, {actor or None})"
        return f"api.as_({actor})" if actor else "api"

    def _client(self) -> list[str]:
        return [f"client = {self.client(self.actor)}"]

    def send(self, client: str) -> str:
        return f"send({client}{self._parameters})"

    def _settle(self) -> None:
        def play(specs: list[rows.Spec]) -> Take | None:
            return self.scene.play(self.bench, self.send("client"), self._client(), specs)

        self.scene.settle(self.bench, play, {self.actor})

    def write(self) -> None:
        module = self.module = self.scene.module(self.bench, [self.actor], self.first)
        if "files" in calls.options(self.operation, self.scene.call) and _has_pytest_django():
            module.fixture("media", ["settings.MEDIA_ROOT = tmp_path"], autouse=True)
        self.answer()
        self._anonymous()
        self._bad_input()
        self._stranger()
        self._flat()
        self.draft.text, self.draft.tests = str(module), module.tests

    def answer(self) -> None:
        first, second = self.first, self.second
        known = Expecting(first.rows, second.rows)
        lines = [f"response = {self.send(self.client(self.actor))}", ""]
        lines.append(f"assert response.status_code == {self.status}")
        if "location" in first.seen.answer.headers:
            places = (take.seen.answer.headers.get("location", "") for take in (first, second))
            lines += known.address('response.headers["location"]', *places)
        bodies = "response.json()", first.json, second.json
        is_ours = self.scene.tenancy.status == "proven"
        loosely = not is_ours and drafts.may_add_rows(self.bench.sandbox.config)
        if whole := known.among(*bodies) * loosely or known.equal(*bodies):
            lines += whole
        else:
            lines += [f"assert {mark} in response.text" for mark in self.marks()[:_MOST_SHOWN]]
        self.module.test("it_answers", lines + expecting.effects(self.bench, first, second))

    def marks(self) -> list[Code]:
        """For each row that the answer shows, a text that no other row would have."""
        shown = set(self.second.shown())
        own = {
            name: source.column(name, column)
            for name, column in reversed(self.first.shown())
            if (name, column) in shown
            and self.first.rows[name][column] != self.second.rows[name][column]
            and source.column(name, column) not in source.literal(recipes.parts(self.scene.call))
        }
        return list(own.values())

    def _crashed(self, take: Take) -> bool:
        """It is reported, and its test asks for the refusal that there should have been."""
        if take.seen.answer.status < 500:
            return False
        self.draft.findings += filter(None, [defects.defect(self.scene.subject, take.seen)])
        return True

    def _refused(self, take: Take, sent: str) -> list[str]:
        """Nothing where the call got through."""
        answer = take.seen.answer
        if self._crashed(take):
            return [f"assert 400 <= {sent}.status_code < 500"]
        if refusals.got_through(self.operation, take.seen) or answer.status == self.status < 300:
            return []
        if answer.status in _DENIALS and not take.seen.effects:
            first = f"response = hermetic.assert_denied(lambda: {sent})"
        else:
            first = f"response = {sent}"
        lines = [first, "", f"assert response.status_code == {answer.status}"]
        if refusals.is_denial(answer) and (to := answer.headers.get("location", "").split("?")[0]):
            lines.append(f'assert response.headers["location"].startswith({source.text(to)})')
        return lines

    def _anonymous(self) -> None:
        assert self.anonymous
        if lines := self._refused(self.anonymous, self.send("api")):
            self.module.test("it_refuses_a_caller_who_has_not_signed_in", lines)
        elif self.scene.actor and not self.bench.exercise.is_public(self.operation.name):
            self.draft.notes.append("no test of signing in: it answers anyone. Is that meant?")

    def _variations(self) -> Iterator[tuple[str, Call]]:
        call = self.scene.call
        for name, content in reversed([*call.path.items()]):
            if isinstance(content, Code):
                real = eval(content, self.first.names)
                missing = {int: 987654, UUID: "00000000-0000-4000-8000-000000000000"}
                path = {**call.path, name: missing.get(type(real), "no-such-one")}
                yield f"an_unknown_{source.slug(name)}", replace(call, path=path)
        for part in ("body", "query"):
            fields = getattr(call, part)
            for name in fields if isinstance(fields, dict) else ():
                rest = {other: to for other, to in fields.items() if other != name}
                yield f"input_without_{source.slug(name)}", replace(call, **{part: rest})

    def _bad_input(self) -> None:
        """One unknown id, and one missing field."""
        done = set()
        for name, call in self._variations():
            if (kind := name.partition("_")[0]) not in done:
                sent = calls.request("client", self.operation, call)
                take = self.scene.play(self.bench, sent, self._client())
                assert take
                client = "client" if self.client(self.actor) != "api" else "api"
                if lines := self._refused(take, calls.request(client, self.operation, call)):
                    self.module.test(
                        f"it_refuses_{name}", self._client() * (client != "api") + lines
                    )
                    done.add(kind)

    def _stranger(self) -> None:
        scene, verdict = self.scene, self.scene.tenancy
        is_idle = verdict.status == "unproven" and "sign_in" in verdict.note
        if not (self.actor and scene.tenant) or verdict.status == "public" or is_idle:
            self.draft.notes.append(
                f"no test of another tenant: {verdict.note or 'it has no caller'}"
            )
            return
        before = [*crowds.stranger(scene), f"client = {self.client('stranger')}"]
        take = scene.play(self.bench, sent := self.send("client"), before)
        marks, crossed = self.marks(), verdict.status == "crossed"
        if take and (lines := self._refused(take, sent)):
            self.module.test("another_tenant_is_denied", before + lines)
        elif take and marks and not (crossed and scene.bound):
            lines = [f"response = {sent}", "", f"assert response.status_code == {self.status}"]
            lines += [f"assert {mark} not in response.text" for mark in marks[:_MOST_SHOWN]]
            self.module.test("another_tenant_sees_none_of_it", before + lines)
        elif take and crossed and scene.bound:
            lines = [f"hermetic.assert_denied(lambda: {sent})"]
            self.module.test("another_tenant_is_denied", before + lines)
        else:
            self.draft.notes.append("no test of another tenant: it names and shows no tenant's row")

    def _flat(self) -> None:
        def play(lines: list[str]) -> Take | None:
            return self.scene.play(self.bench, self.send("client"), [*self._client(), *lines])

        few = play([])
        assert few
        if few.seen.answer.cut or not (growth := crowds.growth(self.scene, few, play)):
            self.draft.notes.append("no test of its statements: it reads no table that could grow")
            return
        many = play(growth)
        assert many
        found = scale.judge(
            self.scene.subject, *(scale.counts(t.seen) for t in (few, many))
        ).findings
        for each in found:
            cause = f"{crowds.MORE_ROWS} more rows had {self.draft.name} repeat this:\n"
            cause += each.cause.partition("\n")[2]
            self.draft.findings.append(HermeticError(each.code, cause, each.fix, at=each.at))
        more = 0 if found else len(many.seen.statements) - len(few.seen.statements)
        if more >= scale.LEAST_GROWTH:
            self.draft.notes.append("no test of its statements: it has a loop that is meant")
            return
        client = "api" if self.client(self.actor) == "api" else "client"
        if client == "api" and few.seen.answer.cookies:
            client = "api.as_(None)"  # Or the second call would have the first one's session.
        body = [
            "before = statements.count()",
            f"assert {self.send(client)}.status_code == {self.status}",
            "return statements.count() - before",
        ]
        if few.seen.effects:
            body = ["with db.checkpoint():", *(f"    {line}" for line in body)]
        lines = [*self._client(), ""] * (client == "client")
        lines += ["def count():", *(f"    {line}" for line in body), "", "few = count()", *growth]
        lines.append(f"assert count() <= few{' + 1' * (more > 0)}")
        self.module.test("more_rows_take_no_more_statements", lines)
