"""What a test file declares: an eval and its cases."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from hermetic.doubles.llm.endpoint import PROVIDERS
from hermetic.errors import HermeticError, nearest
from hermetic.evals import tools as doubling
from hermetic.evals import transcripts
from hermetic.evals.runs import Scorer, invalid
from hermetic.network import places

_EXAMPLE = 'Eval(run, cases=[Case("name", "input", "expected")], scorers=[scorers.exact()])'


@dataclass(frozen=True)
class Case:
    name: str
    input: Any
    expected: Any = None
    _: KW_ONLY
    scorers: Sequence[Scorer] = ()
    """Beside the eval's."""
    doubles: Mapping[str, Any] = field(default_factory=dict)
    """In place of the eval's, tool by tool."""

    @classmethod
    def from_transcript(cls, name: str, transcript: object, **given: Any) -> "Case":
        """From a run's last request: its body, its messages, or a JSON file of either.

        The input is the user's last message, and the doubles give what the tools gave after it.
        """
        __tracebackhide__ = True
        said, results = transcripts.read(transcript)
        doubles = results | dict(given.pop("doubles", {}))
        return cls(name, given.pop("input", said), doubles=doubles, **given)


class Eval:
    """`run` is given a case's input, and pytest's fixtures for its other parameters."""

    def __init__(
        self,
        run: Callable[..., Any],
        *,
        cases: Iterable[Case],
        scorers: Sequence[Scorer] = (),
        prompt: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        tools: Mapping[str, Callable[..., Any] | None] | Sequence[Callable[..., Any]] = (),
        doubles: Mapping[str, Any] | None = None,
        max_turns: int = 10,
        tolerance: float = 0.05,
        case_tolerance: float | None = None,
        hosts: Sequence[str] = PROVIDERS,
        redact: Callable[[str], str] | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        __tracebackhide__ = True
        self.run, self.cases, self.scorers = run, list(cases), scorers
        one = isinstance(prompt, str | os.PathLike)
        given: Any = [prompt] if one else prompt
        self.prompts = [Path(each) for each in given]
        self.tools, self.doubles = doubling.named(tools), doubles or {}
        self.max_turns, self.tolerance = max_turns, tolerance
        self.case_tolerance = tolerance if case_tolerance is None else case_tolerance
        self.hosts = [hosts] if isinstance(hosts, str) else list(hosts)
        self.places = [places.parse(host) for host in self.hosts]
        self.redact, self.keep = redact, keep
        if problem := self._problem():
            raise invalid(problem, f"write {_EXAMPLE}")
        for name in (*self.doubles, *(name for case in self.cases for name in case.doubles)):
            if name not in self.tools:
                raise self._unlisted(name)

    @property
    def fixtures(self) -> list[str]:
        try:
            others = list(inspect.signature(self.run).parameters.values())[1:]
        except ValueError:  # It is written in C.
            return []
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return [each.name for each in others if each.default is each.empty and each.kind in named]

    def _problem(self) -> str | None:
        if not callable(self.run):
            return "an eval needs a function to run"
        if not self.cases or not all(isinstance(case, Case) for case in self.cases):
            return "an eval's cases must be a list of hermetic.Case, and not an empty one"
        for case in self.cases:
            if not (isinstance(case.name, str) and case.name.strip() and case.name.isprintable()):
                return f"{case.name!r:.80} is no name for a case"
            lists = (self.scorers, case.scorers)
            if not all(isinstance(s, list | tuple) and all(map(callable, s)) for s in lists):
                return "scorers must be a list of functions"
            if not any(lists):
                return f"the case {case.name!r} has no scorer"
        # Each has a file, and some file systems ignore case.
        ((name, times),) = Counter(case.name.casefold() for case in self.cases).most_common(1)
        if times > 1:
            return f"{times} cases are named {name!r}"
        for tolerance in (self.tolerance, self.case_tolerance):
            if not (type(tolerance) in (int, float) and 0 <= tolerance <= 1):
                return f"a tolerance is from 0 to 1, not {tolerance!r:.40}"
        if self.tolerance == self.case_tolerance == 1:
            return "with both tolerances at 1, the eval cannot fail"
        if not (type(self.max_turns) is int and self.max_turns > 0):
            return f"max_turns must be 1 or more, not {self.max_turns!r:.40}"
        return None

    def _unlisted(self, name: str) -> HermeticError:
        fix = "list the real function in tools=[...], so that the double can take its place"
        if self.tools:
            fix = f"did you mean {nearest(str(name), self.tools)!r}? If not, {fix}"
        return invalid(f"{name!r} has a double, and is none of the eval's tools", fix)
