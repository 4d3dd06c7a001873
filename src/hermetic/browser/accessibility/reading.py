"""Read one tab over CDP. A clean document takes four round trips, and each finding one more.

Nothing here waits on the page's scripts or timers, so it works while the page is paused.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from playwright.sync_api import CDPSession, Error, Page

from hermetic.browser.accessibility import rules
from hermetic.browser.accessibility.rules import Allowance, Finding

WORLD = "hermetic-audit"
_INSPECT = files(__package__).joinpath("inspect.js").read_text()
_HTML = ("text/html", "application/xhtml+xml")

Json = dict[str, Any]


class Reading:
    """Raises Playwright's `Error` if the tree cannot be read, as when the document goes away."""

    def __init__(self, page: Page, allowances: Sequence[Allowance]) -> None:
        self._page = page
        self._allowances = [asdict(allowance) for allowance in allowances]
        self._frames: dict[str, tuple[CDPSession, Json]] = {}
        self._opened: list[CDPSession] = []

    def findings(self, session: CDPSession) -> list[Finding]:
        try:
            return list(self._document(self._list_frames(session), top=True))
        finally:
            for opened in self._opened:
                with suppress(Error):
                    opened.detach()

    def _list_frames(self, session: CDPSession) -> str:
        root = session.send("Page.getFrameTree")["frameTree"]
        pending = [root]
        while pending:
            tree = pending.pop()
            self._frames[tree["frame"]["id"]] = session, tree["frame"]
            pending += tree.get("childFrames", [])
        return str(root["frame"]["id"])

    def _list_frames_of_other_processes(self) -> None:
        for frame in self._page.frames[1:]:
            with suppress(Error):  # It is in its parent's process.
                self._opened.append(session := self._page.context.new_cdp_session(frame))
                self._list_frames(session)

    def _document(self, frame_id: str, *, top: bool = False) -> Iterator[Finding]:
        if frame_id not in self._frames and not self._opened:
            self._list_frames_of_other_processes()
        if frame_id not in self._frames:
            raise Error("one of its frames could not be reached")
        session, frame = self._frames[frame_id]
        if not frame["url"].startswith(("http:", "https:")) or frame["mimeType"] not in _HTML:
            return
        # The world first: if the document is replaced after this, using it is an error.
        made = session.send("Page.createIsolatedWorld", {"frameId": frame_id, "worldName": WORLD})
        nodes = session.send("Accessibility.getFullAXTree", {"frameId": frame_id})["nodes"]
        if not nodes:
            raise Error("the browser gave an empty tree")
        exposed = list(_exposed(nodes))
        unnamed = [(role, node) for role, name, node in exposed if not name]
        for found in self._inspect(session, made["executionContextId"], unnamed, top=top):
            yield Finding(rules.bare(frame["url"]), **found)
        for role, _, node in exposed:
            if role == "iframe":
                owner = session.send("DOM.describeNode", {"backendNodeId": node})["node"]
                if "frameId" in owner:
                    yield from self._document(owner["frameId"])

    def _inspect(
        self, session: CDPSession, world: int, unnamed: list[tuple[str, int]], *, top: bool
    ) -> list[Json]:
        roles = [role for role, _ in unnamed]
        arguments: list[Json] = [
            {"value": {"roles": roles, "allowances": self._allowances, "top": top}}
        ]
        for _, node in unnamed:
            wanted = {"backendNodeId": node, "executionContextId": world}
            element = session.send("DOM.resolveNode", wanted)["object"]
            arguments.append({"objectId": element["objectId"]})
        call = {"functionDeclaration": _INSPECT, "executionContextId": world}
        answer = session.send(
            "Runtime.callFunctionOn", call | {"arguments": arguments, "returnByValue": True}
        )
        if "exceptionDetails" in answer:
            raise Error(answer["result"]["description"])
        result = answer["result"]["value"]
        if "invalid" in result:
            raise rules.invalid(f"{result['invalid']!r} is no CSS selector")
        return list(result["found"])


def _exposed(nodes: list[Json]) -> Iterator[tuple[str, str, int]]:
    """Role, name and DOM node of whatever a screen reader meets and needs a name for."""
    by_id = {node["nodeId"]: node for node in nodes}
    pending = [nodes[0]]
    while pending:
        node = pending.pop()
        role = node.get("role", {}).get("value")
        role = rules.CHROMIUM_ROLES.get(role, role)
        if not node["ignored"] and role in rules.NEEDS_A_NAME and "backendDOMNodeId" in node:
            yield role, node.get("name", {}).get("value", "").strip(), node["backendDOMNodeId"]
        if role not in ("date", "time", "Audio", "Video"):  # Their parts are the browser's.
            pending += [by_id[id_] for id_ in reversed(node.get("childIds", [])) if id_ in by_id]
