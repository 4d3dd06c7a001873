"""Find a case in the conversation of a run that went wrong."""

import json
import os
from pathlib import Path
from typing import Any

from hermetic.doubles.llm import requests
from hermetic.doubles.llm.turns import as_json, loaded
from hermetic.evals.runs import invalid
from hermetic.evals.tools import InOrder

LARGEST = 64 << 20


def read(given: object) -> tuple[str, dict[str, InOrder]]:
    """The user's last message, and the results of each tool after it."""
    __tracebackhide__ = True
    fix = "give the body or the messages of the run's last request, or a JSON file of either"
    try:
        said = requests.conversation(_body(given))
    except (OSError, RecursionError, *requests.MALFORMED) as error:
        raise invalid(f"this transcript cannot be read: {error!r:.200}", fix) from None
    asked = [n for n, message in enumerate(said) if message.role == "user"]
    if not asked:
        raise invalid("this transcript has no message from a user", fix)
    since = said[asked[-1] :]
    tools = {call.id: call.tool for message in since for call in message.calls}
    results: dict[str, list[Any]] = {}
    for message in since:
        if message.role == "tool" and message.call_id in tools:
            results.setdefault(tools[message.call_id], []).append(loaded(message.text))
    return since[0].text, {tool: InOrder(each) for tool, each in results.items()}


def _body(given: Any) -> dict[str, Any]:
    if isinstance(given, str | os.PathLike):
        if Path(given).stat().st_size > LARGEST:
            raise ValueError(f"it is larger than {LARGEST >> 20} MB")
        content = json.loads(Path(given).read_bytes())
    else:
        content = json.loads(as_json(getattr(given, "body", given)))  # An SDK's objects too.
    return content if isinstance(content, dict) else {"messages": content}
