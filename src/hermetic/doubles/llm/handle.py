"""The `llm` fixture's object."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from hermetic import callsite, ledger
from hermetic.doubles.llm import requests, turns, wire
from hermetic.doubles.llm.endpoint import PROVIDERS, Endpoint
from hermetic.doubles.llm.requests import ModelRequest
from hermetic.doubles.llm.turns import Failure, ToolCall, Turn, Usage
from hermetic.errors import HermeticError
from hermetic.network.gate import Gate
from hermetic.network.messages import Request, Response

Scripted = str | ToolCall | Sequence[str | ToolCall] | Turn | Failure


@dataclass(eq=False)
class Meter:
    seen: list[ModelRequest] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return sum((request.usage for request in self.seen), Usage())


class Llm:
    """One script serves every client, in the order in which their requests arrive."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._lock = gate, threading.Lock()
        self._script: deque[Turn | Failure] = deque()
        self._scripted, self._echoes = 0, False
        self._meters = [Meter()]
        self._endpoint = Endpoint(gate, self._respond)
        gate.here.mocks.insert(0, self._endpoint)  # The test's own mocks stay in front of it.
        self.at(*PROVIDERS)

    def __repr__(self) -> str:
        return f"<Llm, {len(self.seen)} seen and {self.remaining} to play>"

    def script(self, *given: Scripted) -> None:
        """Add turns: text, a `call`, a list of both, an `answer` or an `error`. Each plays once."""
        __tracebackhide__ = True
        self._script += [turns.as_turn(each) for each in given]
        self._scripted += len(given)

    def echo(self) -> None:
        """Once the script has run out, answer with the text of the user's last message."""
        self._echoes = True

    def at(self, *hosts: str) -> None:
        """Also listen at "host:port", for child processes and clients other than httpx and urllib3."""
        __tracebackhide__ = True
        self._endpoint.add(*hosts)
        self._gate.update()

    @staticmethod
    def call(tool: str, /, **input: object) -> ToolCall:
        __tracebackhide__ = True
        if not (isinstance(tool, str) and tool):
            raise turns.invalid(f"{tool!r:.80} is not the name of a tool")
        return ToolCall(tool, turns.loaded(turns.as_json(input)))

    @staticmethod
    def answer(content: object, *, stop: str = "end", usage: tuple[int, int] | None = None) -> Turn:
        """Text or calls as they are, and any other value as JSON. `usage` is (input, output)."""
        __tracebackhide__ = True
        if stop not in turns.STOPS:
            raise turns.invalid(f"{stop!r:.80} is none of the stops: {', '.join(turns.STOPS)}")
        counts = usage if isinstance(usage, tuple | list) else ()
        if usage is not None and [type(n) is int and n >= 0 for n in counts] != [True, True]:
            raise turns.invalid(f"usage must be two counts of tokens, not {usage!r:.80}")
        parts = content if isinstance(content, list | tuple) else [content]
        if isinstance(content, str) or any(isinstance(part, ToolCall) for part in parts):
            turn = turns.as_turn(content)
            assert isinstance(turn, Turn)
        else:
            turn = Turn(turns.as_json(content), structured=True)
        return replace(turn, stop=stop, usage=usage and Usage(*usage))

    @staticmethod
    def error(
        status: int = 500, message: str = "a scripted error", *, after: str | None = None
    ) -> Failure:
        """The provider's error, which an SDK may retry. A stream breaks off `after` some text."""
        __tracebackhide__ = True
        if not (isinstance(status, int) and 400 <= status <= 599):
            raise turns.invalid(f"an error's status is from 400 to 599, not {status!r:.80}")
        return Failure(status, str(message), after)

    @property
    def seen(self) -> list[ModelRequest]:
        return list(self._meters[0].seen)

    @property
    def remaining(self) -> int:
        return len(self._script)

    @property
    def usage(self) -> Usage:
        return self._meters[0].usage

    @contextmanager
    def metered(self) -> Iterator[Meter]:
        """The `seen` and `usage` of the block, with the calls that its tools and threads make."""
        self._meters.append(meter := Meter())
        try:
            yield meter
        finally:
            self._meters.remove(meter)

    def _respond(self, request: Request) -> Response:
        recognised = requests.recognise(request)
        assert recognised
        try:
            asked = requests.read(*recognised, request.url)
        except requests.MALFORMED as error:
            cause = f"the messages or tools of {request!r} are malformed: {error!r}"
            fix = "send them as the provider's API describes"
            return _refuse(recognised[0], HermeticError("X_TEST_MOCK_FAILED", cause, fix))
        with self._lock:
            for meter in self._meters:
                meter.seen.append(asked)
            number = len(self._meters[0].seen)
            turn = self._script.popleft() if self._script else None
        said = next((m.text for m in reversed(asked.messages) if m.role == "user"), "")
        if turn is None and not self._echoes:
            return _refuse(asked.api, self._exhausted(asked))
        if isinstance(turn, Failure):
            return wire.failure(asked, turn, number)
        turn = turn or Turn(said)
        if turn.structured and (tool := asked.forced_tool):
            turn = replace(turn, text="", calls=(ToolCall(tool, turns.loaded(turn.text)),))
        asked.usage = turn.usage or _estimate(asked, turn)
        return wire.answer(asked, turn, number)

    def _exhausted(self, asked: ModelRequest) -> HermeticError:
        cause = f"the model was called again after the {self._scripted} turns of its script"
        for last in asked.messages[-1:]:
            cause += f"\nThe last message, from the {last.role}: {last.text[:200]}"
        fix = 'add a turn with llm.script("..."), or stop the app from calling again'
        return HermeticError("X_AI_SCRIPT_EXHAUSTED", cause, fix, at=callsite.calling_line())


def _refuse(api: str, error: HermeticError) -> Response:
    # Without its code in front, which would pass for the ledger's error having been shown.
    return wire.refusal(api, f"hermetic refused this call ({ledger.record(error).code})")


def _estimate(asked: ModelRequest, turn: Turn) -> Usage:
    calls = [call.arguments for message in asked.messages for call in message.calls]
    tools = [name + turns.as_json(schema) for name, schema in asked.tools.items()]
    return Usage(
        turns.tokens(asked.system, *(message.text for message in asked.messages), *calls, *tools),
        turns.tokens(turn.text, *(call.tool + call.arguments for call in turn.calls)),
    )
