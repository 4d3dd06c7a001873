"""Whether evals are to write anything."""

import os

from hermetic.errors import HermeticError
from hermetic.network import recordings

VARIABLE = "HERMETIC_EVAL"
PROMPT = "hermetic_prompt"
"""The property by which an eval's report names a prompt file."""

_MODES = ("record", "refresh", "accept")


def read() -> str | None:
    """None is a plain replay."""
    __tracebackhide__ = True
    mode = os.environ.get(VARIABLE, "").strip().lower()
    if not mode:
        return None
    if os.environ.get("HERMETIC_GATE"):
        cause = f"{VARIABLE} is set, so no eval was run: each would have rewritten its baseline"
        raise HermeticError("X_EVAL_RECORDING", cause, f"unset {VARIABLE}")
    if mode not in _MODES:
        fix = f"set it to one of {', '.join(_MODES)}, or unset it"
        raise HermeticError("X_CONFIG_INVALID", f"{VARIABLE} cannot be {mode!r}", fix)
    recordings.refuse_in_ci("evals are not recorded or accepted")
    return mode
