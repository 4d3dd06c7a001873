"""The text/event-stream format, read as a browser reads it."""

import codecs
import re
from collections.abc import Iterator

from hermetic.live.reading import Arrival, decoded

_LINE_END = re.compile(r"\r\n|\r|\n")


class Parser:
    """Takes chunks that are cut anywhere, even within a character or a line's end."""

    def __init__(self, last_id: str | None) -> None:
        self.last_id = self._id = last_id
        self._decode = codecs.getincrementaldecoder("utf-8-sig")("replace").decode
        self._line: list[str] = []
        self._data: list[str] = []
        self._event, self._after_return = "", False

    def feed(self, chunk: bytes) -> Iterator[Arrival]:
        if not (text := self._decode(chunk)):
            return
        *ended, rest = _LINE_END.split(text.removeprefix("\n") if self._after_return else text)
        self._after_return = text.endswith("\r")
        for end in ended:
            line, self._line = "".join([*self._line, end]), []
            name, _, content = line.partition(":")
            content = content.removeprefix(" ")
            if not line:
                self.last_id = self._id
                if self._data:
                    yield Arrival(decoded("\n".join(self._data)), self._event, self._id)
                self._data, self._event = [], ""
            elif name == "data":
                self._data.append(content)
            elif name == "event":
                self._event = content
            elif name == "id" and "\0" not in content:
                self._id = content or None
        self._line.append(rest)
