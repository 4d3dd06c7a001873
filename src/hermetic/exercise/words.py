"""What the name of a column, a field or a table says of its content."""

import re
from base64 import b64decode
from functools import cache

PASSWORD = "Exercise-pass-phrase-7"
"""Of every seeded actor."""
PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC"
)

_FORMS = {
    r"e_?mail(_address|_to)?": "{}@example.com",
    r"url|uri|link|website|homepage": "https://example.com/{}",
    r"json": '{{"text": "{}"}}',
    r"time_?zone|tz": "UTC",
    r"language|locale|lang": "en",
    r"currency(_code)?": "USD",
    r"country(_code)?": "US",
    r"colou?r": "#336699",
    r"phone(_number)?": "+12025550123",
}
PROSE = re.compile(r"(^|_)(name|title|subject|label|description|text|body|content|message|notes?)$")


@cache
def snake(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def form(name: str) -> str | None:
    """What text of that name looks like, with {} for a word."""
    found = (to for end, to in _FORMS.items() if re.search(rf"(^|_)({end})$", snake(name)))
    return next(found, None)


@cache
def noun(name: str) -> str:
    """The same for a word's singular and plural, however its parts are joined."""
    joined = snake(name).replace("_", "")
    return re.sub(r"(ies|ie|ys?|[es]+)$", "", joined) or joined


@cache
def nouns(table: str) -> tuple[str, ...]:
    """The table's name, and then with ever more of its prefixes off."""
    parts = snake(table.rpartition(".")[2]).split("_")
    return tuple(noun("".join(parts[start:])) for start in range(len(parts)))
