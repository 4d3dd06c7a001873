"""The one redactor: everything that hermetic prints passes through here."""

import re
from collections.abc import Mapping
from urllib.parse import quote

MASK = "***"

# A shorter password ("test", "postgres") is also an ordinary word. It is masked only where the
# text around it says that it is a password.
_SHORTEST_DISTINCT = 9

_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credential|authorization|cookie|bearer"
    r"|(?:api|access|private|signing|session|encryption)[_-]?key)"
)
_CREDENTIAL = re.compile(_NAME, re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/]{0,256}:)[^\s/]{1,1024}(?=@)")
_QUOTED = r"'(?:[^']|'')*+(?:'|\Z)"
_ASSIGNED = re.compile(rf"({_NAME}\w{{0,32}}=)(?:{_QUOTED}|[^\s&;,'\")]+)", re.IGNORECASE)
_SQL_PASSWORD = re.compile(rf"(\bpassword\s+){_QUOTED}(?=\s|;|\Z)", re.IGNORECASE)
_LITERAL = re.compile(rf"[eE]'(?:[^'\\]|\\.|'')*+(?:'|\Z)|{_QUOTED}|(\$\w*\$).*?(?:\1|\Z)", re.S)

_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this value wherever it appears from now on."""
    if len(secret) >= _SHORTEST_DISTINCT:
        _known.update((secret, quote(secret, safe="")))


def known(content: str) -> str:
    """Mask remembered values and URL passwords only: for text that others wrote, such as code."""
    for secret in _known:
        content = content.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\g<1>{MASK}", content)


def text(content: str) -> str:
    content = _ASSIGNED.sub(rf"\g<1>{MASK}", known(content))
    return _SQL_PASSWORD.sub(rf"\g<1>'{MASK}'", content)


def statement(sql: str) -> str:
    """Mask every literal of a statement that names a credential: any of them could be it."""
    return text(_LITERAL.sub(f"'{MASK}'", sql) if _CREDENTIAL.search(sql) else sql)


def value(name: str, content: object) -> object:
    """Mask a column's value by its name, and JSON members by theirs at any depth."""
    if content is None or isinstance(content, bool):
        return content
    if _CREDENTIAL.search(name):
        return MASK
    if isinstance(content, Mapping):
        return {key: value(str(key), member) for key, member in content.items()}
    if isinstance(content, list):
        return [value(name, member) for member in content]
    return text(content) if isinstance(content, str) else content
