"""A request to a model, read into one shape from any of the three protocols."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from hermetic.doubles.llm.turns import ToolCall, Usage, loaded
from hermetic.network.messages import Request

ADDRESS = re.compile(
    r"/(?:(?P<chat>chat/completions)|(?P<responses>responses)"
    r"|(?P<messages>v1/messages|models/[^/?]+:(?:streamR|r)awPredict))(?:\?|$)"
)
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)

_MODEL_IN_A_PATH = re.compile(r"/(?:deployments|models)/([^/:?]+)")


@dataclass(frozen=True)
class Message:
    role: str
    """One of "system", "user", "assistant" and "tool"."""
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = field(default="", compare=False, repr=False)
    """Of the call that a tool's message answers."""


@dataclass
class ModelRequest:
    """It holds no header, and so no key."""

    api: str
    """One of "chat", "responses" and "messages"."""
    model: str
    system: str
    messages: list[Message]
    tools: dict[str, Any] = field(repr=False)
    """The JSON Schema of each tool's input, by name."""
    body: dict[str, Any] = field(repr=False)
    usage: Usage = field(default=Usage(), repr=False)

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def forced_tool(self) -> str | None:
        choice = self.body.get("tool_choice")
        return choice.get("function", choice).get("name") if isinstance(choice, dict) else None


def recognise(request: Request) -> tuple[str, dict[str, Any]] | None:
    """Its protocol and body. Other services have these paths too, so the body must fit as well."""
    found = ADDRESS.search(request.url) if request.method == "POST" else None
    if not found or not isinstance(body := loaded(request.text), dict):
        return None
    api = str(found.lastgroup)
    fits = {
        "chat": "messages" in body,
        "responses": "model" in body or isinstance(body.get("prompt"), dict),
        "messages": "messages" in body and ("model" in body or "anthropic_version" in body),
    }
    return (api, body) if fits[api] else None


def read(api: str, body: dict[str, Any], url: str) -> ModelRequest:
    """Raises one of MALFORMED."""
    said = conversation(body)
    system = [text_of(body.get("system") or body.get("instructions"))]
    system += [message.text for message in said if message.role == "system"]
    offered = (
        tool.get("function") or tool.get("custom") or tool for tool in body.get("tools") or ()
    )
    in_path = _MODEL_IN_A_PATH.search(url)
    return ModelRequest(
        api,
        str(body.get("model") or (unquote(in_path[1]) if in_path else "")),
        "\n\n".join(filter(None, system)),
        [message for message in said if message.role != "system"],
        {t.get("name") or t["type"]: t.get("parameters") or t.get("input_schema") for t in offered},
        body,
    )


def conversation(body: dict[str, Any]) -> list[Message]:
    items = body.get("messages") or body.get("input") or ()
    if isinstance(items, str):
        return [Message("user", items)]
    return [message for item in items for message in messages_in(item)]


def messages_in(item: dict[str, Any]) -> Iterator[Message]:
    """Those in a message or an item of any of the protocols, sent or received."""
    kind, content = item.get("type") or "message", item.get("content")
    if kind == "message":
        blocks = content if isinstance(content, list) else []
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for result in results:
            yield Message("tool", text_of(result.get("content")), call_id=result["tool_use_id"])
        calls = [
            ToolCall(block["name"], block["input"], block["id"])
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        calls += [
            _call(call.get("function") or call["custom"], call["id"])
            for call in item.get("tool_calls") or ()
        ]
        if legacy := item.get("function_call"):
            calls.append(_call(legacy, ""))
        text = text_of(content) or item.get("refusal") or ""
        role = {"developer": "system", "function": "tool"}.get(item["role"], item["role"])
        if text or not results:
            yield Message(role, text, tuple(calls), item.get("tool_call_id", ""))
    elif kind.endswith("_call_output"):
        yield Message("tool", text_of(item.get("output")), call_id=item["call_id"])
    elif kind.endswith("_call") and "call_id" in item:  # The provider runs those without one.
        named = {"name": kind.removesuffix("_call")} | item
        yield Message("assistant", "", (_call(named, item["call_id"]),))


def _call(given: dict[str, Any], identifier: str) -> ToolCall:
    arguments = given.get("arguments") or given.get("input") or {}
    return ToolCall(
        given["name"], loaded(arguments) if isinstance(arguments, str) else arguments, identifier
    )


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return str(content or "")
