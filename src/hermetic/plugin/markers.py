"""Read the `clock`, `timezone` and `locale` markers."""

from typing import Any

import pytest

from hermetic import instants
from hermetic.config import CLOCKS
from hermetic.determinism import surroundings
from hermetic.determinism.clock import Move
from hermetic.determinism.controls import Markers
from hermetic.determinism.shared import MODES
from hermetic.errors import HermeticError, nearest
from hermetic.plugin import selection
from hermetic.postgres import dials
from hermetic.sandbox import Sandbox
from hermetic.scope import WIDTHS

HELP = (
    'clock(mode, now=): "frozen", "ticking" or "real", and the instant to start at',
    'timezone(name): the local time zone, such as "Europe/Berlin"',
    'locale(name): the locale, such as "de_DE.UTF-8"',
)
_NONE = Markers()
_MOVES = pytest.StashKey[dict[int, Move]]()
_WIDTH_OF = ((pytest.Item, "test"), (pytest.Class, "class"), (pytest.File, "module"))


class MarkerReader:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def declare(self, item: pytest.Item) -> HermeticError | None:
        """Hand the test's markers to the sandbox, or return what is wrong with them."""
        try:
            self._sandbox.controls.declare(self._read(item))
        except HermeticError as error:
            self._sandbox.controls.declare(_NONE)
            return error
        return None

    def _read(self, item: pytest.Item) -> Markers:
        found = [pair for pair in item.iter_markers_with_node() if pair[1].name in _NAMES]
        config = self._sandbox.config
        moves: list[Move] = []
        if entry := selection.listed(item, config.root, config.real_clock):
            moves.append(
                Move(WIDTHS.index("test" if "::" in entry else "module"), MODES.index("real"))
            )
        elif not found:
            return _NONE
        zones, locales = [], []
        for node, mark in found:
            width = next((width for kind, width in _WIDTH_OF if isinstance(node, kind)), "package")
            rank = WIDTHS.index(width)
            if mark.name == "clock":
                # Made once, so that a module's ticking clock runs on from test to test.
                made = node.stash.setdefault(_MOVES, {})
                moves.insert(0, made.setdefault(id(mark), self._move(mark, rank)))
            elif mark.name == "timezone":
                zones.append((rank, surroundings.check_zone(only_argument(mark))))
            else:
                locales.append((rank, surroundings.check_locale(only_argument(mark))))
        return Markers(moves, zones, locales)

    def _move(self, mark: pytest.Mark, rank: int) -> Move:
        given: dict[str, Any] = dict(zip(("mode", "now"), mark.args, strict=False)) | {
            **mark.kwargs
        }
        mode, now = given.get("mode"), given.get("now")
        if (
            not given
            or len(mark.args) > 2
            or given.keys() - {"mode", "now"}
            or (mode == "real" and now)
        ):
            fix = 'write @pytest.mark.clock("ticking") or (now="2030-01-07T09:00:00Z")'
            raise HermeticError("X_CLOCK_INVALID", "the clock marker has wrong arguments", fix)
        if mode is not None and mode not in CLOCKS:
            fix = f'did you mean "{nearest(str(mode), CLOCKS)}"? An instant goes in now='
            raise HermeticError("X_CLOCK_INVALID", f"{mode!r} is no mode of the clock", fix)
        if mode is None and self._sandbox.config.clock == "real":
            mode = "frozen"
        if mode != "real" and not all(host.has_token for host in self._sandbox.hosts.values()):
            raise dials.unavailable("a clock marker needs a superuser there")
        return Move(
            rank, mode and MODES.index(mode), None if now is None else instants.instant(now)
        )


_NAMES = {line.partition("(")[0] for line in HELP}


def only_argument(mark: pytest.Mark) -> object:
    given = [*mark.args, *mark.kwargs.values()]
    return given[0] if len(given) == 1 else given
