"""Mask the secrets in one of Playwright's traces.

A value is found by where it stands: a cookie, a header or field that is named as a credential, a
password input. It is then masked wherever else it appears.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from hermetic import redact

_EVENTS, _CODE = (".trace", ".network", ".stacks"), (".js", ".css")
_SHORTEST = 8
_TYPED = "__playwright_value_"


def masked(trace: Path, known: Iterable[str]) -> bytes:
    secrets = _Secrets([*known, *redact.in_environment().values()])
    with zipfile.ZipFile(trace) as source:
        files = {name: source.read(name) for name in source.namelist()}
    events = {
        name: [secrets.take(json.loads(line)) for line in content.splitlines() if line]
        for name, content in files.items()
        if name.endswith(_EVENTS)
    }
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            if name in events:
                lines = (json.dumps(secrets.hide(event)) + "\n" for event in events[name])
                archive.writestr(name, "".join(lines))
            else:
                text = secrets.hide_in(content.decode(errors="surrogateescape"))
                text = text if name.endswith(_CODE) else redact.text(text)
                archive.writestr(name, text.encode(errors="surrogateescape"))
    return output.getvalue()


class _Secrets:
    def __init__(self, known: Iterable[str]) -> None:
        self._anywhere: set[str] = set()
        self._typed: set[str] = set()
        for secret in known:
            self._learn(secret)

    def take(self, node: Any, within: str = "") -> Any:
        """Mask what stands where a secret does, and learn it."""
        if isinstance(node, list):
            return [self.take(member, within) for member in node]
        if not isinstance(node, dict):
            return node
        password = node.get("type") == "password"
        named = password or within == "cookies" or redact.names_credential(str(node.get("name")))
        for key, member in node.items():
            secret = redact.names_credential(key) or (named and key in ("value", _TYPED))
            if secret and member and isinstance(member, str):
                self._learn(member)
                self._typed |= {member} if password else set()
                node[key] = redact.MASK
            else:
                node[key] = self.take(member, key)
        return node

    def hide(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.hide(member) for member in node]
        if isinstance(node, dict):
            return {key: self.hide(member) for key, member in node.items()}
        if not isinstance(node, str):
            return node
        return redact.MASK if node in self._typed else redact.text(self.hide_in(node))

    def hide_in(self, text: str) -> str:
        for secret in sorted(self._anywhere, key=len, reverse=True):
            text = text.replace(secret, redact.MASK)
        for secret in self._typed:  # However short, in the log of the action that typed it.
            text = text.replace(f'("{secret}")', f'("{redact.MASK}")')
        return text

    def _learn(self, secret: str) -> None:
        token = re.sub(r"(?i)^(basic|bearer|token) ", "", secret)
        if len(token) >= _SHORTEST:
            self._anywhere |= {token, quote(token, safe=""), quote_plus(token)}
