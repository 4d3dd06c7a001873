"""Read a provider's answer, whole or streamed, back into a turn."""

import json
from typing import Any

from hermetic.doubles.llm.requests import messages_in
from hermetic.doubles.llm.turns import Turn, Usage, loaded

Document = dict[str, Any]

_STOPS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    "content_filter": "filter",
    "refusal": "refusal",
}
_INPUT = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read(api: str, body: bytes) -> Turn:
    """Raises one of requests.MALFORMED, as it does for an error within a stream."""
    if body.lstrip().startswith(b"{"):
        whole = json.loads(body)
    else:
        data = (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
        events = [json.loads(each) for each in data if each != b"[DONE]"]
        if any(event.get("error") or event.get("type") == "error" for event in events):
            raise ValueError("the stream holds an error")
        whole = {"chat": _completion, "responses": _response, "messages": _message}[api](events)
    if whole.get("error"):
        raise ValueError("it holds an error")
    if api == "chat":
        items = [choice["message"] for choice in whole["choices"]]
        reason = whole["choices"][0]["finish_reason"]
    elif api == "responses":
        items, reason = whole["output"], (whole.get("incomplete_details") or {}).get("reason")
    else:
        items, reason = [whole], whole["stop_reason"]
    said = [message for item in items for message in messages_in(item)]
    parts = [p for item in items if isinstance(item.get("content"), list) for p in item["content"]]
    refused = any(each.get("refusal") for each in (*items, *parts))
    used = whole.get("usage") or {}
    return Turn(
        "".join(message.text for message in said),
        tuple(call for message in said for call in message.calls),
        "refusal" if refused else _STOPS.get(reason, "end"),
        Usage(
            sum(used.get(key) or 0 for key in _INPUT),
            used.get("completion_tokens") or used.get("output_tokens") or 0,
        ),
    )


def _grow(whole: Document, delta: Document, *keys: str) -> None:
    for key in keys:
        whole.setdefault(key, []).append(delta.get(key) or "")


def _joined(pieces: Document) -> Document:
    return {key: "".join(each) for key, each in pieces.items()}


def _completion(events: list[Document]) -> Document:
    texts: Document = {}
    calls: dict[tuple[int, object], Document] = {}
    reason = usage = None
    for event in events:
        usage = event.get("usage") or usage
        for choice in event.get("choices", ()):
            delta, reason = choice.get("delta") or {}, choice.get("finish_reason") or reason
            _grow(texts, delta, "content", "refusal")
            legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for call in delta.get("tool_calls") or legacy:
                held = calls.setdefault((choice["index"], call.get("index", call.get("id"))), {})
                _grow(held, call.get("function") or call.get("custom") or {}, "name", "arguments")
    if reason is None:
        raise ValueError("the stream has no end")
    made = [{"id": "", "function": _joined(call)} for call in calls.values()]
    message = {"role": "assistant", "tool_calls": made, **_joined(texts)}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}


def _response(events: list[Document]) -> Document:
    whole: Document = [event["response"] for event in events if "response" in event][-1]
    if whole["status"] == "in_progress":
        raise ValueError("the stream has no end")
    return whole


def _message(events: list[Document]) -> Document:
    whole: Document = {}
    deltas: dict[int, Document] = {}
    for event in events:
        if event["type"] == "message_start":
            whole = event["message"]
        elif event["type"] == "content_block_start":
            whole["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            _grow(deltas.setdefault(event["index"], {}), event["delta"], "text", "partial_json")
        elif event["type"] == "message_delta":
            whole |= event["delta"]
            whole["usage"] |= {key: n for key, n in event["usage"].items() if n is not None}
    if not whole["stop_reason"]:
        raise ValueError("the stream has no end")
    for index, pieces in deltas.items():
        grown = _joined(pieces)
        whole["content"][index] |= {
            "text": grown["text"],
            "input": loaded(grown["partial_json"] or "{}"),
        }
    return whole
