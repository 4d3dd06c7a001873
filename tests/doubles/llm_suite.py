"""Run within a project. Each client checks every answer and event against its SDK's types."""

import asyncio
import dataclasses
import http.server
import json
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import httpx2
import openai
import pydantic
import pytest

import hermetic

STRICT = {"_strict_response_validation": True}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
HELLO = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
CHAT = "https://api.openai.com/v1/chat/completions"


class City(pydantic.BaseModel):
    name: str
    people: int


class Chat:
    client, async_client, cut = openai.OpenAI, openai.AsyncOpenAI, "length"
    tools = ({"type": "function", "function": {"name": "weather", "parameters": SCHEMA}},)

    def start(self):
        return [{"role": "developer", "content": "Be brief."}]

    def request(self, client, history, stream):
        given = {"model": "m", "messages": history}
        if stream:  # Its helper takes strict tools only.
            tools = [
                {**tool, "function": tool["function"] | {"strict": True}} for tool in self.tools
            ]
            return client.chat.completions.stream(
                **given, tools=tools, stream_options={"include_usage": True}
            )
        return client.chat.completions.create(**given, tools=self.tools)

    def final(self, stream):
        return stream.get_final_completion()

    def read(self, answer, history):
        history.append(message := answer.choices[0].message.model_dump(exclude_none=True))
        calls = [
            (call["id"], call["function"]["arguments"]) for call in message.get("tool_calls", ())
        ]
        return message.get("content"), [(id, json.loads(given)) for id, given in calls]

    def results(self, results):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]

    def tokens(self, answer):
        return answer.usage.prompt_tokens, answer.usage.completion_tokens


class Responses(Chat):
    tools = ({"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False},)

    def start(self):
        return []

    def request(self, client, history, stream):
        send = client.responses.stream if stream else client.responses.create
        return send(model="m", instructions="Be brief.", input=history, tools=self.tools)

    def final(self, stream):
        return stream.get_final_response()

    def read(self, answer, history):
        history += answer.output
        calls = [item for item in answer.output if item.type == "function_call"]
        return answer.output_text, [(call.call_id, json.loads(call.arguments)) for call in calls]

    def results(self, results):
        return [{"type": "function_call_output", "call_id": id, "output": t} for id, t in results]

    def tokens(self, answer):
        return answer.usage.input_tokens, answer.usage.output_tokens


class Messages(Responses):
    client, async_client = anthropic.Anthropic, anthropic.AsyncAnthropic
    tools = ({"name": "weather", "input_schema": SCHEMA},)

    def request(self, client, history, stream):
        send = client.messages.stream if stream else client.messages.create
        return send(
            model="m", max_tokens=99, system="Be brief.", messages=history, tools=self.tools
        )

    def final(self, stream):
        return stream.get_final_message()

    def read(self, answer, history):
        history.append({"role": "assistant", "content": answer.content})
        text = "".join(block.text for block in answer.content if block.type == "text")
        return text, [(b.id, b.input) for b in answer.content if b.type == "tool_use"]

    def results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": t} for id, t in results]
        return [{"role": "user", "content": blocks}]


APIS = pytest.mark.parametrize(
    "api", [Chat(), Responses(), Messages()], ids=lambda a: type(a).__name__
)


def ask(api, history, stream=False, is_async=False, **options):
    async def asynchronously():
        async with api.async_client(**STRICT, **options) as client:
            if not stream:
                return await api.request(client, history, stream)
            async with api.request(client, history, stream) as events:
                return await api.final(events)

    if is_async:
        return asyncio.run(asynchronously())
    with api.client(**STRICT, **options) as client:
        if not stream:
            return api.request(client, history, stream)
        with api.request(client, history, stream) as events:
            return api.final(events)


@APIS
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_calling_loop(llm, api, stream, is_async):
    llm.script(
        llm.call("weather", city="Zürich"),
        ["Two more.", llm.call("weather", city="Oslo"), llm.call("weather", city='a "b"\n')],
        llm.answer("It rains\neverywhere, in 東京 too.", usage=(70, 8)),
    )
    history = [*api.start(), {"role": "user", "content": "Where is it dry?"}]
    while True:
        answer = ask(api, history, stream, is_async)
        text, calls = api.read(answer, history)
        if not calls:
            break
        history += api.results([(id, f"rain in {given['city']}") for id, given in calls])
    assert (text, api.tokens(answer)) == ("It rains\neverywhere, in 東京 too.", (70, 8))
    first, second, last = llm.seen
    assert (last.model, last.system, last.stream) == ("m", "Be brief.", stream)
    assert last.tools == {"weather": SCHEMA}
    told = [message.text for message in last.messages if message.role == "tool"]
    assert told == ["rain in Zürich", "rain in Oslo", 'rain in a "b"\n']
    assert second.messages[1].calls == (llm.call("weather", city="Zürich"),)
    assert 0 < first.usage.input < second.usage.input
    assert llm.usage.total == first.usage.total + second.usage.total + 78
    case = hermetic.Case.from_transcript("dry", last, expected="Oslo")
    assert (case.input, case.doubles) == ("Where is it dry?", {"weather": tuple(told)})


def test_structured_answers(llm):
    oslo = City(name="Oslo", people=7)
    plain = dataclasses.make_dataclass("Plain", ["name", "people"])("Oslo", 7)
    llm.script(*map(llm.answer, (oslo, plain, oslo.model_dump(), oslo, oslo, oslo)))
    with openai.OpenAI(**STRICT) as client, anthropic.Anthropic(**STRICT) as other:
        parsed = client.chat.completions.parse(**HELLO, response_format=City)
        assert parsed.choices[0].message.parsed == oslo
        assert client.responses.parse(model="m", input="x", text_format=City).output_parsed == oslo
        with client.responses.stream(model="m", input="x", text_format=City) as events:
            assert events.get_final_response().output_parsed == oslo
        assert other.messages.parse(**HELLO, max_tokens=9, output_format=City).parsed_output == oslo
        forced = {"type": "tool", "name": "city"}
        (block,) = other.beta.messages.create(**HELLO, max_tokens=9, tool_choice=forced).content
        assert (block.name, block.input) == ("city", oslo.model_dump())
        forced = {"type": "function", "function": {"name": "city"}}
        message = client.chat.completions.create(**HELLO, tool_choice=forced).choices[0].message
        assert City.model_validate_json(message.tool_calls[0].function.arguments) == oslo


@pytest.mark.parametrize(
    ("stop", "chat", "incomplete", "messages"),
    [
        ("end", "stop", None, "end_turn"),
        ("length", "length", "max_output_tokens", "max_tokens"),
        ("filter", "content_filter", "content_filter", "refusal"),
        ("refusal", "stop", None, "refusal"),
    ],
)
def test_stop_reasons(llm, stop, chat, incomplete, messages):
    llm.script(*[llm.answer("No.", stop=stop)] * 5)
    with openai.OpenAI(**STRICT) as client:
        (choice,) = client.chat.completions.create(**HELLO).choices
        *_, chunk = client.chat.completions.create(**HELLO, stream=True)
        *_, event = client.responses.create(model="m", input="x", stream=True)
    assert choice.finish_reason == chunk.choices[0].finish_reason == chat
    assert choice.message.refusal == ("No." if stop == "refusal" else None)
    assert getattr(event.response.incomplete_details, "reason", None) == incomplete
    assert (event.response.output[0].content[0].type == "refusal") == (stop == "refusal")
    for stream in (False, True):
        assert ask(Messages(), HELLO["messages"], stream).stop_reason == messages


@APIS
def test_a_provider_error_is_retried_as_the_sdk_would(llm, api):
    llm.script(llm.error(429), llm.error(529), "at last", llm.error(401, "who are you"))
    assert api.read(ask(api, HELLO["messages"]), [])[0] == "at last"
    with pytest.raises(
        (openai.AuthenticationError, anthropic.AuthenticationError), match="who are"
    ):
        ask(api, HELLO["messages"])
    assert (len(llm.seen), llm.remaining, llm.seen[0].usage.total) == (4, 0, 0)


def test_a_stream_that_breaks_off(llm):
    llm.script(*[llm.error(529, "overloaded", after="The answer is")] * 3)
    said = []
    with openai.OpenAI(**STRICT) as client, anthropic.Anthropic(**STRICT) as other:
        with pytest.raises(openai.APIError, match="overloaded"):
            said += (
                c.choices[0].delta.content
                for c in client.chat.completions.create(**HELLO, stream=True)
            )
        with pytest.raises(openai.APIError, match="overloaded"):
            said += (
                getattr(e, "delta", "") for e in client.responses.create(model="m", stream=True)
            )
        with (
            pytest.raises(anthropic.APIError, match="overloaded"),
            other.messages.stream(**HELLO, max_tokens=9) as events,
        ):
            said += events.text_stream
    assert "".join(said) == "The answer is" * 3


@APIS
@pytest.mark.parametrize("base", ["https://gateway.test:4000/ai/v1", "http://localhost:{}/v1"])
def test_any_base_url(llm, api, base):
    llm.echo()
    with socket.socket() as silent:  # A port where a local model would be, had it been started.
        silent.bind(("127.0.0.1", 0))
        base = base.format(silent.getsockname()[1])
        answer = ask(api, HELLO["messages"], base_url=base, api_key="sk-not-to-be-shown")
    assert api.read(answer, [])[0] == "hello"
    assert "sk-not" not in repr((llm, llm.seen, vars(llm.seen[0])))


def test_azure(llm):
    llm.script("from Azure")
    with openai.AzureOpenAI(azure_endpoint="https://acme.test", api_version="2024-10-21") as client:
        assert client.chat.completions.create(**HELLO).choices[0].message.content == "from Azure"


def test_clients_with_sockets_and_children(llm):
    llm.at("gateway.test:4000")
    llm.script("here", "there")
    body = json.dumps({"messages": HELLO["messages"]}).encode()
    with urllib.request.urlopen("http://any.test/deployments/big/chat/completions", body) as got:
        assert json.load(got)["model"] == "big"
    url = "http://gateway.test:4000/chat/completions"
    child = f"import urllib.request as u; print(u.urlopen({url!r}, {body}).read())"
    assert b"there" in subprocess.check_output([sys.executable, "-c", child])


@pytest.fixture
def sms(network):
    network.mock("https://sms.test/*", hermetic.Response(201))


def test_other_services_and_the_apps_own_server_are_left_alone(network, sms, llm):
    llm.echo()
    assert httpx2.post("https://sms.test/v1/messages", json={"text": "hi"}).status_code == 201

    class Own(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(418)

    with http.server.HTTPServer(("127.0.0.1", 0), Own) as server:
        threading.Thread(target=server.handle_request).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        assert httpx2.post(url, json=HELLO).status_code == 418
    network.mock(CHAT, hermetic.Response(202))
    assert httpx2.post(CHAT, json=HELLO).status_code == 202
    assert llm.seen == []


def test_usage_adds_up_across_nested_calls_and_threads(llm):
    llm.script(*[llm.answer("x", usage=(10, 1))] * 10)
    with httpx2.Client() as client, llm.metered() as outer, ThreadPoolExecutor(4) as pool:
        client.post(CHAT, json=HELLO)
        with llm.metered() as inner:
            ids = set(pool.map(lambda _: client.post(CHAT, json=HELLO).json()["id"], range(8)))
    httpx2.post(CHAT, json=HELLO)
    assert (len(ids), inner.usage.total, outer.usage.total, llm.usage.total) == (8, 88, 99, 110)


def test_no_key_is_left_behind():
    assert "OPENAI_API_KEY" not in os.environ


def test_wrong_scripts(llm):
    for wrong in (
        lambda: llm.script({"a": 1}),
        lambda: llm.script([]),
        lambda: llm.call(print),
        lambda: llm.call("tool", when=object()),
        lambda: llm.answer("x", stop="lenght"),
        lambda: llm.answer("x", usage=5),
        lambda: llm.error(200),
    ):
        with pytest.raises(hermetic.HermeticError, match="X_INVARIANT"):
            wrong()


@APIS
def test_red_past_the_script(llm, api):
    llm.script("only one")
    ask(api, HELLO["messages"])
    with suppress(Exception):
        ask(api, HELLO["messages"])
    assert len(llm.seen) == 2  # No retry.


def test_red_malformed(llm):
    assert httpx2.post(CHAT, json={"messages": ["hello"]}).status_code == 400
