"""Hold an MCP tool to the shape that its clients were promised."""

import difflib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermetic import saving
from hermetic.errors import HermeticError, tail

_CODE = "X_TEST_MCP_TOOL_DIFFERS"
_RECORD = "HERMETIC_RECORD_TOOLS"
_UNORDERED = ("required", "enum", "type")


def assert_mcp_tool(tool: Any, committed: str | os.PathLike[str]) -> None:
    """`tool` is an entry of `tools/list`, as a dict or the SDK's model, and `committed` its file.

    Descriptions count, since a model acts on them. The order of keys, `required` and `enum` does not.
    """
    __tracebackhide__ = True
    if hasattr(tool, "model_dump"):
        tool = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
    if not (isinstance(tool, Mapping) and "name" in tool and "inputSchema" in tool):
        cause = f"this {type(tool).__name__} is no MCP tool, which has `name` and `inputSchema`"
        raise HermeticError("X_INVARIANT", cause, "pass one entry of the server's list_tools()")
    path, now = Path(committed), _text(tool)
    fix = f"if that is meant, run the test once with {_RECORD}=1, and commit {path}"
    try:
        before = _text(json.loads(path.read_bytes()))
    except FileNotFoundError:
        cause = f"{tool['name']} has no committed shape"
    except (OSError, ValueError, RecursionError) as error:
        raise HermeticError(_CODE, f"{path} is not readable JSON: {error}", "restore it") from None
    else:
        if before == now:
            return
        lines = difflib.unified_diff(before.splitlines(), now.splitlines(), lineterm="", n=2)
        cause = f"{tool['name']} is not as committed\n" + tail("\n".join([*lines][2:62]))
    if os.environ.get(_RECORD) == "1":
        saving.replace(path, now.encode())
        # It still fails, so that the variable cannot turn a gate green.
        fix = f"{path} now has the new shape: review it, commit it, and run again"
    raise HermeticError(_CODE, cause, fix, at=str(path))


def _text(tool: Any) -> str:
    return json.dumps(_ordered(tool), indent=2, sort_keys=True, ensure_ascii=False) + "\n"


def _ordered(value: Any, key: str = "") -> Any:
    if isinstance(value, Mapping):
        return {name: _ordered(member, name) for name, member in value.items()}
    if isinstance(value, list | tuple):
        members = [_ordered(member) for member in value]
        return sorted(members, key=repr) if key in _UNORDERED else members
    return value
