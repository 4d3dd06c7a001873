"""Each parser of our own, with texts that it really meets, and a seeded way to spoil those."""

import re
import socket

from hermetic import instants, redact
from hermetic.api.operations import Answer
from hermetic.errors import HermeticError
from hermetic.exercise import complaints
from hermetic.exercise.plans import terms
from hermetic.factories import candidates, patterns
from hermetic.live import decoding, events
from hermetic.loops import shapes
from hermetic.network import mocks, places, traps
from hermetic.network.kernel import judge
from hermetic.network.messages import Response
from hermetic.network.scrubbing import Scrubber
from hermetic.postgres import keywords
from hermetic.postgres.address import Address
from hermetic.rendering import scripts
from hermetic.rendering.document import Document
from hermetic.verify.pages import robots

SQL = [
    "with recent (a) as (select * from \"My T\" t where t.id in (1, -2, $3) and b = E'x\\'') "
    "select /* a /* b */ */ 1e3::numeric(4, 2)[], %(name)s from recent for update -- end\n",
    "insert into s.t (a, b) values (1, 'it''s'), (null, $q$x$q$) on conflict do update set a = %s",
    "create function f() returns date language plpgsql as $$ begin return current_date; end $$; "
    "do 'select localtime(3), ''today 10:00''::date' ; select ('now'::text)::date, cast('now' as date)",
    "alter role a password 'hunter2'; select 1 where t between 'yesterday' and 'now' or 1 = a.b",
]
SECRETS = [
    'postgresql://ann:s3cret@db:5432/x?sslmode=require&token=abc {"api_key": "k\\"", "max_tokens": 1}',
    "Authorization: Bearer abc password='x' Key (token)=(abc) PWD=/a ${TOKEN} secret = \"...\"",
]
URLS = [
    "POST https://ann@*.vendor.test:8443/v1/*?a=%20&b=*#c",
    "http://[::1]:80/é",
    "*://bücher.test",
]
ODD = [*"\0\r\n\t \"'\\()[]{}<>*?$%:;,./-+=@#&|^é²٣İ\ufeff", "9" * 30, "''", "/*", "(?"]


def shape(text):
    shaped = shapes.shape.__wrapped__(text)
    shapes.tables.__wrapped__(shaped), shapes.lookups(shaped), shapes.reads(shaped)
    shapes.is_batch(text)


def rewrite(text):
    keywords.follow(text.encode(), migrating_at=0)


def mask(text):
    redact.statement(text), redact.url(text)


def scrub(text):
    for kind in ("event-stream", "xml", "x-www-form-urlencoded"):
        SCRUBBER.text(text, kind)


def check(text):
    constants = candidates.Constants.within([text])
    return constants.sizes


def pattern(text):
    if parsed := patterns.parse.__wrapped__(text):
        patterns.sample(parsed, 7, 3)


def condition(text):
    """Postgres closes each parenthesis and quote that it opens, so other text is not tried."""
    bare = re.sub(r"""'[^']*+'|"[^"]*+\"""", "", text)
    depth = 0
    for mark in re.findall(r"""[][()'"]""", bare):
        depth += 1 if mark == "(" else -1 if mark == ")" else -len(text)
        if depth < 0:
            return
    for each in () if depth else terms.split(text, "AND"):
        [term.is_indexable for term in terms.of(each)]


def route(text):
    mock = mocks.Mock(text, [Response()])
    mock.matches_url("POST", "https://api.vendor.test:8443/v1/x?a=+&b=1"), repr(mock)


def database_url(text):
    try:
        address = Address.parse(text.replace("s3cret", "short"))
    except ValueError:
        return None
    return address.url


def stream(text):
    whole, cut, content = events.Parser(None), events.Parser(None), text.encode()
    pieces = [content[at : at + 7] for at in range(0, len(content), 7)]
    in_pieces = [each for piece in pieces for each in cut.feed(piece)]
    assert repr(in_pieces) == repr(list(whole.feed(content)))


def change(text):
    if decoding.tables(text):
        decoding.entry(text)


def page(text):
    scripts.sizes(Document(text), "http://app.test/a/", lambda _: b"import './b.js'")


def crawl(text):
    robots.allows(robots.rules(text), "/private/a.html?b=%20"), robots.sitemaps(text)
    robots.forbids_indexing(text.split(","))


def packet(text):
    content = text.encode("latin-1", "ignore")
    traps.datagram_attempt("192.0.2.1", 53, content)
    judge._peer(socket.AF_INET, content), judge._peer(socket.AF_INET6, content)


def refusal(text):
    for kind in ("text/html", "application/json"):
        answer = Answer(status=422, headers={"content-type": kind}, body=text.encode())
        for _, message in complaints.of(answer):
            list(complaints.asked(message, "2030-01-07", "word"))


SCRUBBER = Scrubber([], None, [], match_body=True)
PARSERS = {
    shape: SQL,
    rewrite: SQL,
    mask: SECRETS + SQL,
    scrub: [
        *SECRETS,
        'data: {"a": {"token": "http://a:b@c/?key=d"}}\n<a b="c">d</a><token>e</token>',
    ],
    check: ["CHECK (((a >= -1.5) AND (b = ANY ('{x,\"y z\",3}'::text[])) AND (c ~ '^it''s$')))"],
    pattern: [r"^[[:alpha:]][^\W_0-9]{2,5}(-\d+|\.x?)*\y(?:a|b)+?(?=c)[^@].$"],
    condition: [
        "((lower((u.email)::text) = 'a''b'::text) AND ((u.id = ANY ('{1}'::int)) OR (\"A b\".c ~~ 'x%')) "
        "AND (u.org = o.id) AND ((u.doc ->> 'k'::text) >= (InitPlan 1).col1))"
    ],
    instants.instant: ["2030-01-07T09:00:00.5+01:00", "0002-W02-1 00:00z"],
    instants.duration: ["1h 30.5m", "3d12us"],
    route: URLS,
    places.parse: ["https://*.vendor.test:443/", "[::ffff:127.0.0.1]:80", "bücher.test", "0x7f.1"],
    database_url: [
        "postgresql+psycopg://ann:s3cret@[::1]:5432/a%20b?sslmode=require&host=/tmp&port=1"
    ],
    stream: ['\ufeffid: 1\r\nevent: e\rdata: {"a":\ndata: ["é"]}\n\n: note\ndata\r\n\r\n'],
    change: [
        'table public."A b", s.t: UPDATE: old-key: id[integer]:1 new-tuple: "a""b"[text[]]:\'it\'\'s\' '
        "c[bit]:B'1' d[\"T\"]:null e[text]:unchanged-toast-datum"
    ],
    page: [
        '<base href="//app.test/b/"><script type=importmap>{"imports": {"a/": "./c/"}}</script>'
        "<link rel=modulepreload href=//x.test/m.js><script src='http://[::1]/s.js#a'></script>"
        "<script type=module>import a from 'a/b.js'; x = /[/']/; `\\``; /* c */ import \"//y/d\"</script>"
    ],
    crawl: [
        "User-agent: *\nDisallow: /*a*.html$ # c\nAllow: /p[%20?\nSitemap: /s, max-snippet: 1, none"
    ],
    packet: ["\0\1\1\0\0\1\0\0\0\0\0\0\3api\6vendor\4test\0\0\1\0\1"],
    refusal: [
        '{"detail": [{"loc": ["body", "a", 0], "msg": "should be \'x\' of 3 characters"}], "1": ["b"]}',
        '<ul class="errorlist" id="id_a_error"><li>one of a, b</li></ul><input name="a">',
    ],
}


def spoiled(draw, samples):
    text = draw.choice(samples)
    for _ in range(draw.randint(1, 4)):
        at, other = draw.randint(0, len(text)), draw.choice(samples)
        start = draw.randrange(len(other))
        piece = other[start : start + draw.randint(1, 20)]
        new = draw.choice(["", draw.choice(ODD), draw.choice(ODD), piece, piece * 3])
        text = text[:at] + new + text[at + draw.choice([0, 0, 1, 2, 9, len(text)]) :]
    return text


def feed(parser, text):
    """A coded error is an answer. Any other is a crash."""
    try:
        parser(text)
    except HermeticError:
        return
    except Exception as error:
        error.add_note(f"{parser.__name__}({text[:1000]!r})")
        raise
