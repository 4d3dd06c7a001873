"""The one redactor: everything that hermetic prints passes through here.

It reads whatever an app stores or prints, so no pattern may take more than linear time.
"""

import os
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

MASK = "***"

# A shorter password ("test", "postgres") is also an ordinary word. It is masked only where the
# text around it says that it is a password.
_SHORTEST_DISTINCT = 9

_WORD = (
    r"(?:passw(?:or)?d|passphrase|(?-i:(?<!OLD)(?!PWD=/))pwd|secret(?!ar)|token(?!i[sz])|credential"
    r"|authorization|cookie|bearer|(?:api|access|private|signing|session|encryption)[_-]?key)"
)
# token_count and password_changed_at say something about a credential, and hold none.
_ABOUT = r"\w{0,32}?_(?:at|count|used|length|limit|type|encryption)\b"
_NAME = rf"(?!(?<=max_)tokens){_WORD}(?!{_ABOUT})"
_CREDENTIAL = re.compile(_NAME, re.I)
_ALSO_A_VARIABLE = re.compile(r"_(KEY|PASS)$", re.I)
_ALSO_IN_A_QUERY = re.compile(r"key|auth|sig|.*signature", re.I)

# What a fix line or source code has in a credential's place: {db.password}, ${TOKEN} or "...".
# A fix also asks for a reason after the name of a table or a route, which may be "api_tokens".
_STAND_IN = r"""["']?(?:\$?\{[A-Za-z_][\w.]{0,64}\}|\.\.\.)(?:["'@\s]|\Z)|"(?:why|the reason)"\}"""
_PORT = r"""(?:\d{1,5}|\{[\w.]{1,64}\})[/?"']"""
_URL_PASSWORD = re.compile(
    rf"(://[^\s:/\[]*+:)(?!{_STAND_IN}|{_PORT})(?:[^\s/]+|(?>(?!://)[^\s@])++)(?=@)"
)
_SQL_STRING = r"[eE]'(?>[^'\\]|\\.?|'')*+(?:'|\Z)|'(?>[^']|'')*+(?:'|\Z)"
_STRING = r"""'(?>[^'\\]|\\.?|'')*+(?:'|\Z)|"(?>[^"\\]|\\.?)*+(?:"|\Z)"""
# Each holds the text that announces a credential, and then the credential. Few runs need them,
# so they are compiled on use.
_ANNOUNCED = tuple(
    rf"(?is)({announcement})(?!{_STAND_IN})({credential})"
    for announcement, credential in (
        (rf"""{_NAME}\w{{0,32}}(?:["']: ?| = |=)""", _STRING),
        (rf"{_NAME}\w{{0,32}}=", r"""(?!=)[^\s&;,'")]+"""),
        (rf"{_NAME}\w{{0,32}}\)=\(", r"[^\n)]+"),
        (r"""\bauthorization: (?:basic|bearer|token) """, r"""[^\s'"]+"""),
        (r"""(?<!['"])\bpassword\s++""", _SQL_STRING),
    )
)
# Comments and quoted names are matched too, so that an apostrophe in one opens no literal.
_LITERAL = re.compile(
    rf"""(--[^\n]*|/\*.*?(?:\*/|\Z)|"[^"]*+"?|(?![eE]')\w[\w$]*+)"""
    rf"|{_SQL_STRING}|(\$\w*+\$).*?(?:\2|\Z)",
    re.S,
)

_known: set[str] = set()

sensitive: set[str] = set()
"""The names of columns that a comment or a factory marks so."""


def remember(secret: str) -> None:
    """Mask this value wherever it appears from now on."""
    if len(secret) >= _SHORTEST_DISTINCT:
        _known.add(quote(secret, safe="", errors="surrogateescape"))
        in_conninfo = re.sub(r"[\\']", r"\\\g<0>", secret)
        for form in (secret, in_conninfo):
            # A traceback shows it within a longer string, quoted either way.
            _known.update((form, repr(form)[1:-1], repr(f'"{form}')[2:-1]))


def known(content: str) -> str:
    """Mask remembered values and URL passwords only: for text that others wrote, such as code."""
    for secret in sorted(_known, key=len, reverse=True):  # One may hold another.
        content = content.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\g<1>{MASK}", content)


def text(content: str) -> str:
    """Also mask whatever a name such as `password` or `api_key` announces."""
    content = known(content)
    if _CREDENTIAL.search(content):
        for pattern in _ANNOUNCED:
            content = re.sub(pattern, _mask_announced, content)
    return content


def names_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


def in_environment() -> dict[str, str]:
    """The variables that are named as credentials, and are long enough to be told from words."""
    return {
        name: content
        for name, content in os.environ.items()
        if len(content) >= 8
        and name != "PWD"  # The shell's working directory.
        and (names_credential(name) or _ALSO_A_VARIABLE.search(name))
    }


def query_pair(pair: str) -> str:
    name, _, content = pair.partition("=")
    hidden = names_credential(unquote(name)) or _ALSO_IN_A_QUERY.fullmatch(name)
    return f"{name}={MASK}" if content and hidden else pair


def url(address: str, *, environment: bool = True) -> str:
    """Also mask its user, which is often a key, and any of the environment's secrets in its path."""
    for secret in in_environment().values() if environment else ():
        address = address.replace(secret, MASK).replace(quote(secret, safe=""), MASK)
    address = re.sub(r"(?<=://)[^/?#]*@", f"{MASK}@", known(address), count=1)
    start, mark, query = address.partition("?")
    return start + mark + "&".join(map(query_pair, query.split("&")))


def _mask_announced(found: re.Match[str]) -> str:
    opening = re.match(r"""[eE]?(['"])""", found[2])
    mark = opening[1] if opening else ""
    return f"{found[1]}{mark}{MASK}{mark}"


def statement(sql: str) -> str:
    """Mask every literal of a statement that names a credential: any of them could be it."""
    if _CREDENTIAL.search(sql):
        sql = _LITERAL.sub(lambda found: found[1] or f"'{MASK}'", sql)
    return text(sql)


def value(name: str, content: object) -> object:
    """Mask a column's value by its name, and JSON members by theirs at any depth."""
    if content is None or isinstance(content, bool):
        return content
    if name in sensitive or _CREDENTIAL.search(name):
        return MASK
    if isinstance(content, Mapping):
        return {key: value(str(key), member) for key, member in content.items()}
    if isinstance(content, list):
        return [value(name, member) for member in content]
    return text(content) if isinstance(content, str) else content
