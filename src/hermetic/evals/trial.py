"""Run one case and score it, standing between the app and its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hermetic import callsite, redact
from hermetic.doubles.llm import requests, wire
from hermetic.doubles.llm.endpoint import Endpoint, place_of
from hermetic.doubles.llm.turns import Turn, Usage
from hermetic.errors import HermeticError, blaming, message
from hermetic.evals import answers, tools
from hermetic.evals.declaration import Case, Eval
from hermetic.evals.runs import EvalRun, invalid, settled
from hermetic.evals.tape import Tape
from hermetic.network import places
from hermetic.network.gate import Gate
from hermetic.network.messages import Request, Response


class Unrecorded(Exception):
    """The case sent a request that its cassette has no answer to."""


@dataclass(frozen=True)
class Result:
    score: float
    run: EvalRun
    failure: str | None


class Trial:
    """It is made and played within a scope of the case's own."""

    def __init__(self, gate: Gate, declared: Eval, case: Case, tape: Tape, *, live: bool) -> None:
        self._declared, self._case, self._tape, self._live = declared, case, tape, live
        self._doubles = {**declared.doubles, **case.doubles}
        self._run = EvalRun(case.input, case.expected)
        self._scoring = False
        self._failure: str | None = None
        """Why the run scores 0."""
        self._error: Exception | None = None
        """Why there is no score at all."""
        self._endpoint = Endpoint(gate, self._respond, whole_hosts=True)
        self._endpoint.add(*declared.hosts)
        gate.here.mocks.append(self._endpoint)
        if live:
            gate.here.allowed += declared.places
            gate.here.recording = True
        gate.update()

    def play(self, fixtures: Mapping[str, Any]) -> Result:
        __tracebackhide__ = True
        try:
            with tools.doubled(self._declared.tools, self._doubles, self._undoubled):
                self._run.output = settled(self._declared.run(self._case.input, **fixtures))
        except HermeticError as error:
            self._error = self._error or error
        except Exception as error:
            line = callsite.raising_line(error)
            raised = f"{type(error).__name__}: {redact.text(message(error))[:200]}"
            self._failure = self._failure or raised + (f" ({line})" if line else "")
        self._raise_what_was_swallowed()
        self._scoring = True
        try:
            score = 0.0 if self._failure else self._score()
        finally:
            self._raise_what_was_swallowed()
        return Result(score, self._run, self._failure)

    def _raise_what_was_swallowed(self) -> None:
        __tracebackhide__ = True
        for trouble in self._tape.troubles.values():
            fix = "check the key and the provider, and record again: it goes on where it stopped"
            cause = f"{trouble}\nNo committed file was changed."
            raise HermeticError("X_CASSETTE_RECORD_REFUSED", cause, fix) from None
        if self._error:
            raise self._error from None

    def _score(self) -> float:
        __tracebackhide__ = True
        scores, of = [], f"a scorer of the case {self._case.name!r}"
        for scorer in (*self._declared.scorers, *self._case.scorers):
            with blaming("X_EVAL_INVALID", f"{of} raised", "have it return 0 for such an output"):
                score = settled(scorer(self._run))
            if not (isinstance(score, int | float) and 0 <= score <= 1):
                fix = "return a bool or a number from 0 to 1; write scorers.exact(), with brackets"
                raise invalid(f"{of} returned {score!r:.80}", fix)
            scores.append(score)
        return round(sum(scores) / len(scores), 4)

    def _undoubled(self, tool: str) -> Exception:
        self._error = self._error or tools.undoubled(tool, self._case.name)
        return self._error

    def _respond(self, request: Request) -> Response:
        api, body = requests.recognise(request) or (None, {})
        response = None
        try:
            if not (self._error or self._failure):
                response = self._answer(request, api, body)
        except requests.MALFORMED as error:
            self._failure = f"a request or an answer is malformed: {error!r}"
        if response and not (self._error or self._failure):
            return response
        return wire.refusal(api or "chat", "hermetic has ended this run")

    def _answer(self, request: Request, api: str | None, body: dict[str, Any]) -> Response | None:
        if api is None or self._scoring:
            return self._fetch(request, api)
        asked, most = requests.read(api, body, request.url), self._declared.max_turns
        if len(self._run.turns) >= most:
            self._failure = f"X_AGENT_MAX_TURNS: the model was called more than {most} times"
            return None
        response = self._fetch(request, api)
        if response and response.status < 300:
            turn = answers.read(api, response.body)
            asked.usage = turn.usage or Usage()
            self._run.requests.append(asked)
            self._run.turns.append(turn)
            self._screen(asked, turn)
        return response

    def _screen(self, asked: requests.ModelRequest, turn: Turn) -> None:
        """The app never sees a call that it might hand to a real tool."""
        listed = self._declared.tools
        for call in turn.calls:
            if call.tool in self._doubles or listed.get(call.tool, ...) is None:
                continue
            if call.tool in listed or call.tool in asked.tools or "functions" in asked.body:
                self._undoubled(call.tool)
            else:
                self._failure = f"the model called {call.tool!r:.80}, which it was not offered"

    def _fetch(self, request: Request, api: str | None) -> Response | None:
        if response := self._tape.replay(request):
            return response
        if not self._live:
            self._error = Unrecorded()
        elif self._endpoint.names(request):
            return self._tape.record(request, api)
        else:
            host = places.show(*place_of(request))
            cause = f"the eval does not name {host}, so it may not record there"
            fix = f'write Eval(..., hosts=["{host}"])'
            self._error = HermeticError("X_CASSETTE_RECORD_REFUSED", cause, fix)
        return None
