"""The committed scores of an eval."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermetic import cache
from hermetic.errors import HermeticError, unparsed
from hermetic.network import recordings

FORMAT = 1
FOLDER = "__evals__"
LARGEST = 16 << 20

_CODE = "X_EVAL_BASELINE_INVALID"


@dataclass(frozen=True)
class Baseline:
    prompt: str
    """A digest of its text."""
    model: str
    scores: dict[str, float]


def digest(texts: Sequence[str]) -> str:
    """The same in a checkout with other line endings."""
    return cache.digest(*(text.replace("\r\n", "\n").encode(errors="replace") for text in texts))


def load(path: Path) -> Baseline | None:
    __tracebackhide__ = True
    try:
        if path.stat().st_size > LARGEST:
            raise ValueError(f"it is larger than {LARGEST >> 20} MB")
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if (found := document["format"]) != FORMAT:
            raise ValueError(f"its format is {found!r:.20}, and this hermetic reads {FORMAT}")
        baseline = Baseline(document["prompt"], document["model"], document["scores"])
        for name, score in baseline.scores.items():
            if not (type(score) in (int, float) and 0 <= score <= 1):
                raise ValueError(f"the score of {name!r:.80} is no number from 0 to 1")
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        why = f"{error} is missing" if isinstance(error, KeyError) else error
        fix = "restore it from version control, or delete it and run with HERMETIC_EVAL=accept"
        raise HermeticError(
            _CODE, f"this baseline cannot be read: {unparsed(path, why)}", fix, at=str(path)
        ) from None
    return baseline


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge may leave a line twice."""
    members: dict[str, Any] = {}
    for key, member in pairs:
        if key in members:
            raise ValueError(f"it has {key!r:.80} twice")
        members[key] = member
    return members


def save(path: Path, baseline: Baseline) -> None:
    """One line for each case, and nothing that changes unless a score or the key does."""
    __tracebackhide__ = True
    document = {"format": FORMAT, **vars(baseline)}
    text = json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False)
    try:
        recordings.save(path, f"{text}\n".encode())
    except HermeticError as error:
        cause = error.cause.replace("cassette", "baseline")
        raise HermeticError(_CODE, cause, error.fix, at=error.at) from None
