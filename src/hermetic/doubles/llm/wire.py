"""Write a turn as each provider does, whole or as a stream of events."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hermetic.doubles.llm.requests import ModelRequest
from hermetic.doubles.llm.turns import Failure, Turn
from hermetic.network.messages import Response

Document = dict[str, Any]

_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_PIECE = re.compile(r".{1,12}", re.S)


def answer(asked: ModelRequest, turn: Turn, number: int) -> Response:
    whole, events = _written(asked, turn, number)
    return _stream(asked.api, list(events)) if asked.stream else Response(json=whole)


def failure(asked: ModelRequest, failed: Failure, number: int) -> Response:
    body = _error(asked.api, failed)
    if failed.after is None or not asked.stream:
        # An SDK retries as it would, but without the wait.
        return Response(failed.status, json=body, headers={"retry-after-ms": "1"})
    events = list(_written(asked, Turn(failed.after), number)[1])
    closing = {"chat": 1 + _wants_usage(asked), "messages": 3, "responses": 4}[asked.api]
    if asked.api == "responses":
        body |= body["error"] | {"type": "error"}
    return _stream(asked.api, [*events[:-closing], body])


def refusal(api: str, message: str) -> Response:
    """An error of hermetic's own, which no SDK retries."""
    body = _error(api, Failure(400, message))
    return Response(400, json=body, headers={"x-should-retry": "false"})


def _error(api: str, failed: Failure) -> Document:
    status, message = failed.status, failed.message
    if api == "messages":
        usual = "api_error" if status >= 500 else "invalid_request_error"
        error = {"type": _ANTHROPIC_ERRORS.get(status, usual), "message": message}
        return {"type": "error", "error": error}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = _OPENAI_CODES.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _stream(api: str, events: list[Document]) -> Response:
    if api == "responses":
        events = [event | {"sequence_number": n} for n, event in enumerate(events)]
    text = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    if api == "chat" and "error" not in events[-1]:
        text += "data: [DONE]\n\n"
    return Response(text=text, headers={"content-type": "text/event-stream; charset=utf-8"})


def _written(asked: ModelRequest, turn: Turn, number: int) -> tuple[Document, Iterator[Document]]:
    prefix = "toolu" if asked.api == "messages" else "call"
    calls = (replace(call, id=f"{prefix}_{number}_{n}") for n, call in enumerate(turn.calls, 1))
    turn = replace(turn, calls=tuple(calls))
    if asked.api == "chat":
        return (whole := _completion(asked, turn, number)), _chunks(whole, _wants_usage(asked))
    if asked.api == "responses":
        return (whole := _response(asked, turn, number)), _response_events(whole)
    return (whole := _message(asked, turn, number)), _message_events(whole)


# OpenAI's chat completions


def _wants_usage(asked: ModelRequest) -> bool:
    return bool((asked.body.get("stream_options") or {}).get("include_usage"))


def _completion(asked: ModelRequest, turn: Turn, number: int) -> Document:
    message: Document = {"role": "assistant", "content": None, "refusal": None}
    if turn.text or not turn.calls:
        message["refusal" if turn.stop == "refusal" else "content"] = turn.text
    if turn.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": c.arguments}}
            for c in turn.calls
        ]
    usual = "tool_calls" if turn.calls else "stop"
    reason = {"length": "length", "filter": "content_filter"}.get(turn.stop, usual)
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason, "logprobs": None}],
        "usage": {
            "prompt_tokens": asked.usage.input,
            "completion_tokens": asked.usage.output,
            "total_tokens": asked.usage.total,
        },
    }


def _chunks(whole: Document, with_usage: bool) -> Iterator[Document]:
    head = whole | {"object": "chat.completion.chunk", "usage": None}
    (choice,) = whole["choices"]
    message = choice["message"]

    def chunk(reason: str | None = None, **delta: object) -> Document:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk(role="assistant", content=None if message["content"] is None else "")
    for key in ("content", "refusal"):
        for piece in _PIECE.findall(message[key] or ""):
            yield chunk(**{key: piece})
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk(tool_calls=[call | opening])
        for piece in _PIECE.findall(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk(choice["finish_reason"])
    if with_usage:
        yield head | {"choices": [], "usage": whole["usage"]}


# OpenAI's responses


def _response(asked: ModelRequest, turn: Turn, number: int) -> Document:
    cut = {"length": "max_output_tokens", "filter": "content_filter"}.get(turn.stop)
    status = "incomplete" if cut else "completed"
    output: list[Document] = []
    if turn.text or not turn.calls:
        part: Document = {"type": "output_text", "text": turn.text, "annotations": []}
        if turn.stop == "refusal":
            part = {"type": "refusal", "refusal": turn.text}
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        output.append(message | {"status": status, "content": [part]})
    for call in turn.calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id}
        output.append(item | {"name": call.tool, "arguments": call.arguments, "status": status})
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": asked.model,
        "status": status,
        "error": None,
        "incomplete_details": cut and {"reason": cut},
        "output": output,
        "parallel_tool_calls": asked.body.get("parallel_tool_calls", True),
        "previous_response_id": asked.body.get("previous_response_id"),
        "tool_choice": asked.body.get("tool_choice", "auto"),
        "tools": asked.body.get("tools", []),
        "usage": {
            "input_tokens": asked.usage.input,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": asked.usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": asked.usage.total,
        },
    }


def _response_events(whole: Document) -> Iterator[Document]:
    def event(kind: str, **fields: object) -> Document:
        return {"type": f"response.{kind}", **fields}

    begun = {"status": "in_progress"}
    empty: Document = whole | begun | {"output": [], "usage": None, "incomplete_details": None}
    yield event("created", response=empty)
    yield event("in_progress", response=empty)
    for index, item in enumerate(whole["output"]):
        at: Document = {"item_id": item["id"], "output_index": index}
        if item["type"] == "function_call":
            opened = item | begun | {"arguments": ""}
            yield event("output_item.added", output_index=index, item=opened)
            for piece in _PIECE.findall(item["arguments"]):
                yield event("function_call_arguments.delta", **at, delta=piece)
            done = {"name": item["name"], "arguments": item["arguments"]}
            yield event("function_call_arguments.done", **at, **done)
        else:
            (part,) = item["content"]
            kind, at = part["type"], at | {"content_index": 0}
            key, more = ("refusal", at) if kind == "refusal" else ("text", at | {"logprobs": []})
            opened = item | begun | {"content": []}
            yield event("output_item.added", output_index=index, item=opened)
            yield event("content_part.added", **at, part=part | {key: ""})
            for piece in _PIECE.findall(part[key]):
                yield event(f"{kind}.delta", **more, delta=piece)
            yield event(f"{kind}.done", **more, **{key: part[key]})
            yield event("content_part.done", **at, part=part)
        yield event("output_item.done", output_index=index, item=item)
    yield event(whole["status"], response=whole)


# Anthropic's messages


def _message(asked: ModelRequest, turn: Turn, number: int) -> Document:
    content: list[Document] = []
    if turn.text or not turn.calls:
        content.append({"type": "text", "text": turn.text})
    content += [
        {"type": "tool_use", "id": c.id, "name": c.tool, "input": c.input} for c in turn.calls
    ]
    usual = "tool_use" if turn.calls else "end_turn"
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": content,
        "stop_reason": {"end": usual, "length": "max_tokens"}.get(turn.stop, "refusal"),
        "stop_sequence": None,
        "usage": {"input_tokens": asked.usage.input, "output_tokens": asked.usage.output},
    }


def _message_events(whole: Document) -> Iterator[Document]:
    so_far = whole["usage"] | {"output_tokens": 0}
    empty: Document = whole | {"content": [], "stop_reason": None, "usage": so_far}
    yield {"type": "message_start", "message": empty}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            opened, kind, key, text = block | {"text": ""}, "text_delta", "text", block["text"]
        else:
            opened, kind, key = block | {"input": {}}, "input_json_delta", "partial_json"
            text = json.dumps(block["input"])
        yield {"type": "content_block_start", "index": index, "content_block": opened}
        for piece in _PIECE.findall(text):
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": kind, key: piece},
            }
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}
