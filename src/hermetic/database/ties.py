"""Notice rows whose order by time is left to chance, since a frozen clock gave them one instant."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from hermetic import instants

if TYPE_CHECKING:
    from hermetic.database.changes import Change


def describe(changes: "Iterable[Change]", frozen_at: Collection[int]) -> str | None:
    moments = set(map(instants.as_datetime, frozen_at))
    counts = Counter(
        (f"{change.table}.{column}", content)
        for change in changes
        for column, content in (change.after or {}).items()
        if isinstance(content, datetime)
        and (content if content.tzinfo else content.replace(tzinfo=UTC)) in moments
    )
    columns = dict.fromkeys(column for (column, _), rows in counts.items() if rows > 1)
    if not columns:
        return None
    return (
        f"Rows tie on the frozen instant in {', '.join(columns)}. If this test needs them in "
        'order, call clock.advance("1s") between them, or mark it @pytest.mark.clock("ticking").'
    )
