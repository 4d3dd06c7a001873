import pickle
import random
import string
import time
from urllib.parse import quote

import pytest

from hermetic import HermeticError, redact

SEEDS = range(200)
CORE = "Zq7Xv"


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(redact, "_known", set())


def secret(seed, alphabet):
    """Random characters, with CORE at each end so that a part left unmasked is noticed."""
    draw = random.Random(seed)
    return CORE + "".join(draw.choices(alphabet, k=draw.choice((0, 3, 20, 2000)))) + CORE


def sql_quoted(content):
    return "'" + content.replace("'", "''") + "'"


ANY = string.printable + "é密"
FORMS = {
    "url": lambda s: f"postgresql://app:{quote(s, safe='')}@db.test:5432/shop",
    "url without a user": lambda s: f"redis://:{quote(s, safe='')}@cache.test",
    "query": lambda s: f"https://api.test/v1?page=2&access_token={quote(s, safe='')}&q=1",
    "environment": lambda s: f"PGPASSWORD={quote(s, safe='')} psql",
    "keyword": lambda s: f"connect(user='app', password={s!r}, port=5432)",
    "assignment": lambda s: f"SECRET_KEY = {s!r}",
    "dict": lambda s: repr({"user": "app", "apiKey": s}),
    "header": lambda s: f"Authorization: Bearer {quote(s, safe='')}",
    "role": lambda s: f"create role app password {sql_quoted(s)} login",
    "mapping": lambda s: f"options (user 'app', password {sql_quoted(s)})",
    "violation": lambda s: f"Key (token)=({quote(s, safe='')}) already exists.",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_credential_is_masked_and_masking_again_changes_nothing(form):
    for seed in SEEDS:
        masked = redact.text(f"before {FORMS[form](secret(seed, ANY))} after")
        assert CORE not in masked, seed
        assert masked.startswith("before "), seed
        assert masked.endswith(" after"), seed
        assert redact.text(masked) == masked, seed


@pytest.mark.parametrize("odd", ["@:#?!", "/+=:"])
def test_a_url_password_that_was_never_percent_encoded(odd):
    for seed in SEEDS:
        url = f"postgresql://app:{secret(seed, 'abc123' + odd).replace('://', '')}@db.test/shop"
        assert redact.text(url) == "postgresql://app:***@db.test/shop", seed


STATEMENTS = {
    "plain": lambda s: f"insert into users (name, password) values ('ada', {sql_quoted(s)})",
    "escaped": lambda s: "update users set token=E" + sql_quoted(s.replace("\\", "\\\\")),
    "dollar": lambda s: f"insert into users (token) values ($body${s}$body$)",
    "comment": lambda s: f"-- don't log\ninsert into users (token) values ({sql_quoted(s)})",
    "block": lambda s: f"/* it's */ insert into users (token) values ({sql_quoted(s)})",
    "name": lambda s: f"""insert into "it's" (token) values ({sql_quoted(s)})""",
    "cut off": lambda s: f"insert into users (token) values ({sql_quoted(s)[:-1]}",
}


@pytest.mark.parametrize("form", STATEMENTS)
def test_a_statement_that_names_a_credential_keeps_no_literal(form):
    for seed in SEEDS:
        masked = redact.statement(STATEMENTS[form](secret(seed, ANY)))
        assert CORE not in masked, seed
        assert "insert into" in masked or "update users" in masked, seed


def test_a_remembered_secret_is_masked_anywhere_even_inside_another():
    for seed in SEEDS:
        short = secret(seed, ANY)[-30:]
        long = f"{short}/{CORE}"
        redact.remember(short)
        redact.remember(long)
        assert redact.known(f"<{long}> <{quote(long, safe='')}> <{short}>") == "<***> <***> <***>"


def test_a_password_that_is_an_ordinary_word_is_masked_only_as_a_password():
    redact.remember("postgres")
    masked = redact.text("postgres refused postgres://postgres:postgres@db.test")
    assert masked == "postgres refused postgres://postgres:***@db.test"


@pytest.mark.parametrize(
    "message",
    [
        'password authentication failed for user "app"',
        "invalid token: expected a name",
        "KeyError: 'password ' + name",
        "postgresql://app@db.test:5432/shop",
        "http://localhost:8000/users/@me",
        "http://localhost:8000?email=ada@shop.test",
        "http://[::1]:8000/users/@me",
        '["http://shop.test:80","ada@shop.test"]',
        'URL = "postgresql+asyncpg://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"',
        'write DB_PASSWORD = "{db.password}" or API_KEY = "..."',
        'seq_scans={"api_tokens": "why"} or skip={"secrets": "the reason"}',
        "max_tokens=100 token_count=3 tokenizer=bpe secretary=ada",
        "password_encryption=scram-sha-256 password_changed_at=2030-01-07",
        "PWD=/srv/shop OLDPWD=/srv",
        "assert token==expected",
        "select 'ada', $$x$$ from users where id = $1 -- it's fine",
    ],
)
def test_an_ordinary_message_is_left_alone(message):
    assert redact.text(message) == message


def test_a_statement_without_a_credential_keeps_its_literals():
    sql = "update usage set token_count = 3, note = 'ok'"
    assert redact.statement(sql) == sql


def test_values_are_masked_by_name_at_any_depth():
    row = {"hooks": [{"url": "https://u:hunter2@h.test", "Signing-Key": 7}], "token": None, "n": 1}
    assert redact.value("settings", row) == {
        "hooks": [{"url": "https://u:***@h.test", "Signing-Key": "***"}],
        "token": None,
        "n": 1,
    }
    assert redact.value("password_hash", b"bytes") == "***"
    assert redact.value("has_password", True) is True
    assert redact.value("token_expires_at", "2030-01-07") == "2030-01-07"


@pytest.mark.parametrize(
    "piece",
    [
        *("a", " ", "'", '"', "\\", "$", "$a", "$a$ $b", "/*", "--", "@", ":", "e'", "{a"),
        *(
            "://",
            "://a:",
            "://a:b/",
            "://a:{",
            "token",
            "token_",
            "token=",
            "token='\\",
            "token)=(",
        ),
        *("password ", "password '", "password ''x", 'token": "\\', "authorization: bearer "),
    ],
)
def test_hostile_text_takes_linear_time(piece):
    """A quadratic pattern would need minutes here. Processor time does not depend on load."""
    flood = piece * (100_000 // len(piece))
    started = time.process_time()
    for opening in ("password ", "token x://u:", "token $"):
        redact.text(opening + flood)
        redact.statement(opening + flood)
    assert time.process_time() - started < 5


def test_an_error_is_masked_in_every_part_and_survives_pickling():
    url = "postgresql://app:hunter2@db.test"
    error = HermeticError("X_USAGE", f"no {url}", f"psql {url}", at=f"test[{url}]", meta={"n": 1})
    copy = pickle.loads(pickle.dumps(error))
    assert "hunter2" not in f"{error} {error!r} {error.finding()}"
    assert (str(copy), copy.finding(), copy.meta) == (str(error), error.finding(), {"n": 1})
