"""Collect each hermetic.Eval as a test, and report its scores."""

import inspect
import sys
from typing import TYPE_CHECKING, Any

import pytest

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.plugin import deadlines
from hermetic.plugin.fixtures import SANDBOX, SEAL
from hermetic.plugin.order import steady_id

if TYPE_CHECKING:
    from hermetic.evals.declaration import Eval

_SCORES = "hermetic_scores"
_SECONDS_FOR_A_LIVE_CASE = 600


class EvalTest(pytest.Function):
    def reportinfo(self) -> tuple[Any, int | None, str]:
        return self.path, 0, self.name


def pytest_pycollect_makeitem(
    collector: pytest.Module | pytest.Class, name: str, obj: object
) -> EvalTest | None:
    home = sys.modules.get("hermetic.evals.declaration")
    # Not isinstance, which would wake a lazy object such as Django's settings.
    if home is None or not issubclass(type(obj), home.Eval):
        return None
    if isinstance(collector, pytest.Class):
        error = HermeticError("X_EVAL_INVALID", f"{name} is in a class", "move it to the module")
        raise collector.CollectError(str(error))
    declared: Any = obj

    def test(**fixtures: object) -> None:
        __tracebackhide__ = True
        try:
            _run(item, declared, fixtures)
        except HermeticError as error:
            raise error.with_traceback(None) from None

    wanted = [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY) for each in declared.fixtures]
    vars(test)["__signature__"] = inspect.Signature(wanted)
    item = EvalTest.from_parent(collector, name=name, callobj=pytest.mark.eval(test))
    return item


def _run(item: pytest.Item, declared: "Eval", fixtures: dict[str, object]) -> None:
    __tracebackhide__ = True
    from hermetic.evals.modes import PROMPT
    from hermetic.evals.session import Session

    stash = item.config.stash
    session = Session(stash[SANDBOX], declared, item.path, item.name, steady_id(item))
    each = _SECONDS_FOR_A_LIVE_CASE if session.live else deadlines.DEFAULT
    deadlines.allow(item, each * len(declared.cases))
    stash[SEAL].deck().used += session.cassettes.values()
    # xdist and the JUnit report both carry these.
    item.user_properties += [(PROMPT, name) for name in session.prompts]
    try:
        session.run(fixtures)
    finally:
        if session.table:
            item.user_properties.append((_SCORES, redact.known("\n".join(session.table))))


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    tables = {
        report.nodeid: table
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        for name, table in getattr(report, "user_properties", ())
        if name == _SCORES
    }
    if tables:
        terminalreporter.section("evals")
        terminalreporter.line("\n\n".join(f"{test}\n{tables[test]}" for test in sorted(tables)))
