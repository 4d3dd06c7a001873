"""What application code says of its reads of whole tables."""

from hermetic.database.observer import ambient
from hermetic.errors import HermeticError
from hermetic.loops.expected import expected_query_loop


def _excuse(step: int) -> None:
    state = ambient.get()
    ambient.set(state._replace(scans=max(0, state.scans + step)))


class expected_seq_scan(expected_query_loop):
    """A block or function whose statements are meant to read or sort without an index."""

    def __init__(self, why: str) -> None:
        if not isinstance(why, str) or not why.strip():
            fix = 'write expected_seq_scan("the nightly export reads every row")'
            raise HermeticError("X_USAGE", "expected_seq_scan needs a reason", fix)

    def __enter__(self) -> None:
        _excuse(1)

    def __exit__(self, *exception: object) -> None:
        _excuse(-1)
