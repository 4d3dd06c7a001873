"""Interleave workers from a seed, with faults, against the test's invariant."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from random import Random

from hermetic import callsite
from hermetic.errors import HermeticError
from hermetic.jobs import seams, workers
from hermetic.jobs.adapter import Delivery
from hermetic.jobs.baton import Baton, Seat
from hermetic.jobs.proof import prepare_for_faults
from hermetic.jobs.runner import MOST_EXECUTIONS, Runner, runaway
from hermetic.jobs.trace import Trace
from hermetic.jobs.workers import ANSWER_LOST, KILLED, Point

FAULTS = ("kill", "answer_lost", "lease_lapse", "duplicate", "clock_jump")
_AT_A_BOUNDARY = {"kill": KILLED, "answer_lost": ANSWER_LOST}
_MOST_FAULTS = 2
_CHANCE = 0.25
_MOST_TURNS = 100 * MOST_EXECUTIONS
_SHOWN_TURNS = 30


@dataclass
class Simulation:
    """One seed's run."""

    seed: int
    faults: list[str] = field(default_factory=list)
    turns: list[str] = field(default_factory=list, repr=False)
    """Who ran from where, in order."""
    trace: Trace = field(default_factory=Trace, repr=False)
    error: BaseException | None = None


class _Worker(workers.Worker):
    def __init__(self, race: "_Race", seat: Seat, delivery: Delivery) -> None:
        super().__init__()
        self._race, self._seat, self.delivery = race, seat, delivery
        self.at: str | None = None
        self.death = ""

    def pause(self) -> None:
        self.at = callsite.calling_line()
        self._seat.pause()

    def answered(self) -> None:
        if self._seat.state == "blocked":
            self._seat.pause()

    def fault(self, point: Point) -> str | None:
        if not (name := self._race.draw(tuple(_AT_A_BOUNDARY))):
            return None
        self.death = self._race.random.choice(self.delivery.adapter.deaths)
        where = f"the {point.kind}" + (f" ({point.at})" if point.at else "")
        self._race.note(name, f"worker {self._seat.number}, in {self.delivery.job.name} at {where}")
        return _AT_A_BOUNDARY[name]


class _Race:
    def __init__(self, runner: Runner, baton: Baton, faults: Sequence[str], seed: int) -> None:
        self._runner, self._baton = runner, baton
        self.random, self.run = Random(seed), Simulation(seed)
        count = self.random.randint(0, _MOST_FAULTS) if faults else 0
        self._planned = self.random.choices(faults, k=count)
        self._working: list[_Worker] = []
        self._dead: list[_Worker] = []

    def draw(self, kinds: Sequence[str]) -> str | None:
        name = next((name for name in self._planned if name in kinds), None)
        if name is None or self.random.random() > _CHANCE:
            return None
        self._planned.remove(name)
        return name

    def note(self, fault: str, what: str) -> None:
        self.run.faults.append(f"{fault}: {what}")
        self.run.turns.append(self.run.faults[-1])

    def to_the_end(self) -> None:
        __tracebackhide__ = True
        runner, baton, first = self._runner, self._baton, len(self._runner.executions)
        for _ in range(_MOST_TURNS):
            if len(runner.executions) - first > MOST_EXECUTIONS:
                break
            self._disturb()
            # An idle worker looks for a job, and a paused one takes its next step.
            seats = baton.free_to_move()
            self.random.shuffle(seats)
            if not any(map(self._move, seats)) and not self._wake():
                self.run.trace = Trace(runner.executions[first:])
                return
            baton.settle()
            self._bury()
        raise runaway(runner.executions[first:])

    def _move(self, seat: Seat) -> bool:
        if isinstance(seat.worker, _Worker) and seat.state == "paused":
            self.run.turns.append(f"worker {seat.number} goes on at {seat.worker.at or 'the end'}")
            seat.turn("running")
        elif delivery := self._runner.claim():
            self.run.turns.append(f"worker {seat.number} takes {delivery.job.name}")
            self._working.append(worker := _Worker(self, seat, delivery))
            seat.start(worker, partial(self._runner.execute, delivery, worker))
        else:
            return False
        return True

    def _bury(self) -> None:
        busy = [seat.worker for seat in self._baton.those("paused", "blocked")]
        ended = [worker for worker in self._working if worker not in busy]
        self._working = [worker for worker in self._working if worker in busy]
        for worker in ended:
            if worker.dead:
                self._dead.append(worker)
            if worker.struck:
                seams.end_sessions(self._runner.queues.sandbox, worker)
                self._baton.settle()

    def _disturb(self) -> None:
        name = self.draw(FAULTS[2:]) if self._working else None
        if name == "clock_jump":
            seconds = self.random.choice((1, 30, 600, 7200))
            self._runner.clock.advance(timedelta(seconds=seconds))
            self.note(name, f"{seconds} s forward")
        elif name:
            delivery = self.random.choice(self._working).delivery
            with workers.aside():
                if delivery.duplicate() if name == "duplicate" else delivery.lapse():
                    self.note(name, f"{delivery.job.name} is delivered again while it runs")

    def _wake(self) -> bool:
        """Nothing can run now: recover a dead worker's job, or wait for the next timer."""
        if self._dead:
            worker = self._dead.pop(0)
            with workers.aside():
                if loss := worker.delivery.recover(worker.death):
                    self.run.faults.append(f"{loss.verdict}: {loss.cause}; {loss.fix}")
            return True
        due = self._runner.next_timer(self._runner.clock.now())
        return bool(due and self._runner.clock.set(due))


class Simulator:
    def __init__(
        self,
        runner: Runner,
        scenario: Callable[[], object] | None,
        invariant: Callable[[], object],
        faults: Sequence[str],
    ) -> None:
        self._runner, self._scenario, self._invariant = runner, scenario, invariant
        self._faults, self._sandbox = faults, runner.queues.sandbox

    def run(
        self, count: int, seeds: int, start: int | None, replay: Callable[[int], str]
    ) -> list[Simulation]:
        __tracebackhide__ = True
        prepare_for_faults(self._runner)
        of_run = self._sandbox.config.seed
        first, runs = (of_run or 1) if start is None else start, []
        with closing(Baton(self._sandbox, count)) as baton:
            for seed in range(first, first + seeds):
                runs.append(run := self._once(baton, seed))
                if run.error or seed == first:
                    again = self._once(baton, seed)
                    if (again.turns, bool(again.error)) != (run.turns, bool(run.error)):
                        raise _unrepeatable(run, again)
                if run.error:
                    raise _broken(run, replay(of_run)) from run.error
        return runs

    def _once(self, baton: Baton, seed: int) -> Simulation:
        __tracebackhide__ = True
        runner, first = self._runner, len(self._runner.executions)
        race = _Race(runner, baton, self._faults, seed)
        with self._sandbox.scope("a simulation", "a simulation"):
            self._sandbox.controls.reseed("a simulation", seed)
            try:
                if self._scenario:
                    self._scenario()
                if not runner.queued():
                    fix = "pass a scenario that enqueues two jobs or more"
                    raise HermeticError("X_INVARIANT", "there is no job to simulate", fix)
                race.to_the_end()
            finally:
                baton.stop()
                seams.forget()
                del runner.executions[first:]
            try:
                if (verdict := self._invariant()) is not None and not verdict:
                    race.run.error = AssertionError(f"it returned {verdict!r}")
            except (
                Exception
            ) as error:  # Such as an ORM's, for a row that is missing or there twice.
                race.run.error = error
        return race.run


def _broken(run: Simulation, command: str) -> HermeticError:
    """The command keeps the run's own seed, from which the test's fixtures drew."""
    assert run.error
    kind = "" if isinstance(run.error, AssertionError) else f"{type(run.error).__name__}: "
    lines = [f"the invariant broke with seed {run.seed}: {kind}{run.error}"]
    lines += [f"fault: {fault}" for fault in run.faults] or ["no fault: the order alone did it"]
    lines += ["..."] * (len(run.turns) > _SHOWN_TURNS) + run.turns[-_SHOWN_TURNS:]
    return HermeticError(
        "X_JOB_SIM_INVARIANT",
        "\n".join(lines),
        "lock the rows that the job reads before it writes, and make it safe to repeat\n"
        f"simulate(..., start={run.seed}) begins with this seed; replay: {command}",
        at=callsite.raising_line(run.error),
        meta={"seed": run.seed, "faults": run.faults, "turns": run.turns},
    )


def _unrepeatable(run: Simulation, again: Simulation) -> HermeticError:
    pairs = zip([*run.turns, "the end"], [*again.turns, "the end"], strict=False)
    one, other = next(((a, b) for a, b in pairs if a != b), ("one verdict", "the other"))
    return HermeticError(
        "X_JOB_SIM_NONDETERMINISTIC",
        f"seed {run.seed} ran in two ways, first with {one} and then with {other}",
        "look in the jobs for `secrets`, the monotonic clock, a thread, or state kept in the process",
    )
