"""Timing for the tests of a benchmark's project, which each get a copy of this file."""

import json
import statistics
import time
from pathlib import Path

_figures = {}


def record(name, figure):
    _figures[name] = figure
    Path("figures").write_text(json.dumps(_figures))


def timed(action, clock=time.perf_counter):
    """Milliseconds."""
    started = clock()
    action()
    return (clock() - started) * 1000


def race(actions, turns, clock=time.perf_counter):
    """The median of each. They take turns, so that a busy moment falls on all alike."""
    rounds = [[timed(action, clock) for action in actions] for _ in range(turns)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def measure(name, action, turns):
    record(name, *race([action], turns))
