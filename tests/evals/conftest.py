import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hermetic import Request
from hermetic.doubles.llm import requests, turns, wire

CAPITALS = {"Norway": "Oslo", "Peru": "Lima", "Chad": "N'Djamena"}


def think(body):
    """A model that does as well as its prompt lets it."""
    system, said, *later = (message["content"] for message in body["messages"])
    if said.startswith("Grade"):
        return {"content": "Hm." if "ramble" in said else "Polite enough.\n**SCORE: 8**"}
    if said.startswith("use ") and (not later or "forever" in said):
        function = {"name": said.split()[1], "arguments": '{"order": 7}'}
        return {
            "content": None,
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        }
    if later:
        return {"content": f"Found: {later[-1]}"}
    lazy = "guess" in system and said == "Peru"
    return {"content": "Cusco" if lazy else CAPITALS.get(said, said)}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["content-length"]))
        if self.path.startswith("/wire"):
            return self.in_any_protocol(Request("POST", self.path, body=sent))
        body = json.loads(sent)
        said = body["messages"][1]["content"]
        self.server.asked.append(said)
        message = {"role": "assistant", **think(body)}
        status, answer = 200, {"choices": [{"message": message, "finish_reason": "stop"}]}
        answer["usage"] = {"prompt_tokens": 10, "completion_tokens": 2}
        if said == "hang up":
            return None
        if said == "babble":
            answer = {}
        if said in self.server.down or (said == "flaky" and self.server.asked.count(said) == 1):
            status, answer = 503, {"error": f"down for {self.headers['authorization']}"}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def in_any_protocol(self, request):
        asked = requests.read(*requests.recognise(request), request.url)
        last = asked.messages[-1]
        self.server.asked.append(last.text)
        turn = last.text if last.role == "tool" else turns.ToolCall("weather", {"city": last.text})
        answer = wire.answer(asked, turns.as_turn(turn), 1)
        self.send_response(200)
        self.send_header(*answer.headers[0])
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


APP = """
import json, os, pathlib, urllib3

HOST = os.environ["PROVIDER"]
KEY = "sk-" + "0123456789" * 2

def complete(messages, model="small", **more):
    for _ in range(2):
        answer = urllib3.request("POST", f"http://{HOST}/v1/chat/completions", retries=False,
            json={"model": model, "messages": messages, **more}, headers={"Authorization": f"Bearer {KEY}"})
        if answer.status < 500:
            break
    return answer.json()["choices"][0]["message"]

def ask(text, system="Be right.", **more):
    return complete([{"role": "system", "content": system}, {"role": "user", "content": text}], **more)["content"]

def capital(country):
    return ask(country, pathlib.Path("prompts/capital.md").read_text())

def really(name):
    def tool(order):
        pathlib.Path("a real tool ran").write_text(name)
    tool.__name__ = name
    return tool

TOOLS = {name: really(name) for name in ("look_up", "refund", "unlisted")}

def agent(text):
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": text}]
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    while (message := complete(messages, tools=tools)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return message["content"]
"""


@pytest.fixture
def provider(project):
    """A stand-in for the model, and an app that calls it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.asked, server.down = [], set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        project.environment["PROVIDER"] = f"127.0.0.1:{server.server_port}"
        project.configure("[tool.hermetic]")
        project.write("app.py", APP)
        yield server
        server.shutdown()
