"""Give each test a deadline, and fail a late one at the line where it is stuck.

A test's set-up and body share one deadline, and its teardown has the same again. A wider fixture
has its own.
"""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from _thread import get_ident
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType
from typing import IO, Any

import pytest

from hermetic import ledger, patching
from hermetic.config import Config, trial
from hermetic.errors import HermeticError
from hermetic.parallel import pace, stuck, watchdog
from hermetic.parallel.watchdog import LATE, NAME, NOTED, PID, RUNNING, SECONDS, SIZE, STOP, TURN

DEFAULT, DEFAULT_E2E, WIDER, LONGEST = 5, 60, 600, 86_400
_RUNS_NO_TEST = (
    *("help", "version", "markers", "collectonly", "setupplan", "cacheshow"),
    *("showfixtures", "show_fixtures_per_test"),
)
_TIMER = pytest.StashKey["Timer"]()
_getpid = os.getpid  # A test may patch it.


def register(config: pytest.Config, project: Config) -> None:
    config.addinivalue_line("markers", "deadline(seconds): how long the test may take; 0 is no end")
    config.stash[_TIMER] = timer = Timer(project)
    config.add_cleanup(timer.resources.close)
    config.pluginmanager.register(timer, "hermetic-deadlines")
    if path := trial().get("durations"):
        config.pluginmanager.register(_Durations(Path(path)), "hermetic-durations")


def allow(item: pytest.Item, seconds: float) -> None:
    """Add to the running test's deadline, for work that is long by nature."""
    if (timer := item.config.stash.get(_TIMER, None)) and timer.cells[SECONDS]:
        timer.cells[SECONDS] += seconds


def runs_no_test(options: object) -> bool:
    return any(getattr(options, name, False) for name in _RUNS_NO_TEST)


class Timer:
    def __init__(self, project: Config) -> None:
        self._project = project
        self.resources = ExitStack()
        self.cells: memoryview[float] = memoryview(bytearray(NAME)).cast("d")
        self._board: watchdog.Board | None = None
        self._stderr = os.dup(2)  # Now, before pytest captures it.
        self.resources.callback(os.close, self._stderr)
        self._thread = get_ident()
        self._item: pytest.Item | None = None
        self._defers = self._has_timeouts = self._interrupted = False
        self._ending: dict[object, Callable[[], None]] = {}

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        try:
            pace.given()
        except HermeticError as error:
            raise pytest.UsageError(str(error)) from None
        config = session.config
        self._has_timeouts = config.pluginmanager.has_plugin("timeout")
        self._defers = self._has_timeouts and bool(
            config.getoption("timeout", None)
            or os.environ.get("PYTEST_TIMEOUT")
            or config.getini("timeout")
        )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        wanted = self._project.deadline != 0 or any(
            item.get_closest_marker("deadline") for item in session.items
        )
        can_signal = threading.current_thread() is threading.main_thread()
        if wanted and can_signal and not (self._board or runs_no_test(config.option)):
            self._start(None if hasattr(config, "workerinput") else config.option.hermetic_report)

    def _start(self, report: str | None) -> None:
        settings = {
            "path": [*map(str, sys.path), str(Path(watchdog.__file__).parents[2])],
            "report": report and str(Path(report).absolute()),
            "databases": self._databases(),
        }
        undo, hold = self.resources.callback, self.resources.enter_context
        file, dump = hold(_unnamed_file()), hold(_unnamed_file())
        file.write(bytes(SIZE) + json.dumps(settings).encode())
        files = (file.fileno(), dump.fileno(), self._stderr)
        self._board = watchdog.Board(*files[:2])
        self.cells = self._board.cells
        before = self._other_handler = signal.signal(watchdog.INTERRUPT, self._interrupt)
        undo(signal.signal, watchdog.INTERRUPT, before or signal.SIG_DFL)
        faulthandler.register(watchdog.DUMP, dump, all_threads=False)
        undo(faulthandler.unregister, watchdog.DUMP)
        sys.meta_path.insert(0, _UntimedImports(self))
        patching.lead()
        command = [sys.executable, "-I", "-S", watchdog.__file__, *map(str, (*files, _getpid()))]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, pass_fds=files)
        undo(process.wait)
        undo(process.kill)

    def _databases(self) -> list[dict[str, Any]]:
        if not self._project.sandbox:
            return []
        from hermetic import sandbox

        return [vars(host.admin) for host in sandbox.active().hosts.values()]

    def _seconds(self, item: pytest.Item) -> tuple[float, bool]:
        """Its deadline, and whether that stretches with the machine's pace."""
        default, defers = DEFAULT, self._defers
        for mark in item.iter_markers():
            if mark.name == "deadline":
                return _marked(mark), True
            if mark.name == "e2e":
                default = DEFAULT_E2E
            elif mark.name == "timeout":
                defers = self._has_timeouts
        if self._project.deadline is not None:
            return self._project.deadline, False
        return 0 if defers else default, True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """Innermost, so that the sandbox's own work around a test is not timed."""
        __tracebackhide__ = True
        cells, self._item = self.cells, item
        cells[SECONDS] = 0
        if self._board and "pydevd" not in sys.modules:
            self._board.name, cells[PID] = item.nodeid, _getpid()
            try:
                cells[SECONDS], cells[watchdog.PACED] = self._seconds(item)
            except HermeticError as error:
                ledger.record(error)
        cells[TURN] += 1
        return (yield from self.pytest_runtest_call())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        self.cells[RUNNING] = self.cells[SECONDS]
        try:
            return (yield)
        finally:
            self.cells[RUNNING] = 0

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        __tracebackhide__ = True
        self.cells[TURN] += 1
        return (yield from self.pytest_runtest_call())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any]
    ) -> Generator[None, object, object]:
        """A wider fixture is not charged to the test that happens to come first, or last."""
        __tracebackhide__ = True
        if fixturedef.scope == "function":
            return (yield)
        end = self._time_apart(fixturedef)
        try:
            return (yield)
        finally:
            fixturedef.addfinalizer(
                lambda: self._ending.update({fixturedef: self._time_apart(fixturedef)})
            )
            end()

    @pytest.hookimpl(trylast=True)
    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if end := self._ending.pop(fixturedef, None):
            end()

    def _time_apart(self, fixturedef: pytest.FixtureDef[Any]) -> Callable[[], None]:
        """Give it a turn. What this returns ends that, and starts the test's time afresh."""
        board, cells = self._board, self.cells
        if not (board and self.pause()):
            return lambda: None
        name, seconds = board.name, cells[SECONDS]

        def turn_to(name: str, seconds: float) -> None:
            cells[RUNNING] = 0
            cells[TURN] += 1
            board.name = name
            cells[RUNNING] = cells[SECONDS] = cells[SECONDS] and seconds  # A debugger leaves 0.

        turn_to(f"the fixture {fixturedef.argname} of {name}", max(WIDER, seconds))
        return lambda: turn_to(name, seconds)

    def pytest_enter_pdb(self) -> None:
        self.cells[RUNNING] = self.cells[SECONDS] = 0

    def pause(self) -> float:
        """Returns what `resume` takes. Another thread, or a fork, cannot stop the test's time."""
        if get_ident() != self._thread or _getpid() != self.cells[PID]:
            return 0
        was, self.cells[RUNNING] = self.cells[RUNNING], 0
        return was

    def resume(self, was: float) -> None:
        if was:
            self.cells[RUNNING] = self.cells[SECONDS]

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        if callable(self._other_handler):  # The seal hears of a refusal by the same signal.
            self._other_handler(number, frame)
        cells = self.cells
        if not (self._board and cells[RUNNING] and cells[LATE] == cells[TURN]):
            return
        test = getattr(getattr(self._item, "function", None), "__code__", None)
        if cells[NOTED] != cells[TURN]:
            cells[NOTED], self._interrupted = cells[TURN], False
            if any(each.f_globals.get("__name__") == "bdb" for each in stuck.outwards(frame)):
                self.pytest_enter_pdb()
                return
            # After native code this runs late, when the stack has moved on from the dump's.
            lines = stuck.lines(frame, test)
            at = self._board.dumped_line() or (lines[0] if lines else None)
            more = "".join(f"\nanother thread or task is at {line}" for line in lines[1:6])
            ledger.record(self._board.error(at, more))
        if cells[STOP] != cells[TURN] or (frame and frame.f_code.co_filename == __file__):
            return
        # An exception thrown into an idle loop would leave the test's task to run on in later tests.
        again, self._interrupted = self._interrupted, True
        if again and any(each.f_code is test for each in stuck.outwards(frame)):
            raise _Late("X_TEST_TIMEOUT")  # In a teardown it would skip the other fixtures'.
        tasks = [] if again else stuck.idle_tasks(test)
        for task in tasks:
            task.get_loop().call_soon_threadsafe(task.cancel, "X_TEST_TIMEOUT")
        if not tasks:
            pytest.fail("X_TEST_TIMEOUT")


class _Late(BaseException):
    """Hypothesis catches pytest's failure, and tries more examples until it would be killed."""


def _unnamed_file() -> IO[bytes]:
    return tempfile.TemporaryFile(buffering=0)


def _marked(mark: pytest.Mark) -> float:
    given = [*mark.args, *mark.kwargs.values()]
    if len(given) == 1 and type(given[0]) in (int, float) and 0 <= given[0] <= LONGEST:
        return float(given[0])
    cause = f"the deadline marker takes one number of seconds, from 0 to {LONGEST}"
    raise HermeticError("X_CONFIG_INVALID", cause, "write @pytest.mark.deadline(30)")


class _UntimedImports:
    """hermetic loads each feature on first use, which is no fault of the test that does so."""

    def __init__(self, timer: Timer) -> None:
        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                was = timer.pause()
                try:
                    super().exec_module(module)
                finally:
                    timer.resume(was)

        self._loader = Loader

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith("hermetic.") else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = self._loader(name, spec.loader.path)
        return spec


class _Durations:
    """Tells `hermetic init --try` how long the slowest test took."""

    def __init__(self, path: Path) -> None:
        self._path, self._slowest = path, 0.0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._slowest = max(self._slowest, report.duration)

    def pytest_sessionfinish(self) -> None:
        with self._path.open("a") as file:
            print(self._slowest, file=file)
