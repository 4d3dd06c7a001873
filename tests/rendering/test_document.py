"""Queries, visible text, metadata and scripts of a parsed page."""

import random
from html import escape

import pytest

from hermetic.errors import HermeticError
from hermetic.rendering import document, scripts
from hermetic.rendering.document import Document

PAGE = """<!doctype html><html lang="de"><head><title> Tea &amp;
  cake </title><meta name="Description" content=" Fresh  daily"><meta name="description" content="2">
<meta name="robots" content="NoIndex, follow"><meta property="og:title" content="Tea">
<link rel="Canonical" href="/tea"><script type="application/ld+json">{"@type": "Product"}</script>
</head><body><ul id="orders" class="list"><li class="order paid" data-id="7">Green <b>tea</b>
<li class="order" data-id="8">Cake <input name="n" disabled value="token"></ul></body></html>"""


def failure(work, *args, **keywords):
    with pytest.raises(HermeticError) as caught:
        work(*args, **keywords)
    return str(caught.value)


@pytest.mark.parametrize("html", [PAGE, "\ufeff" + PAGE.replace("\n", "\r\n")])
def test_metadata(html):
    meta = Document(html).meta
    assert (meta.title, meta.description, meta.lang) == ("Tea & cake", "Fresh daily", "de")
    assert (meta.canonical, meta.robots) == ("/tea", ["noindex", "follow"])
    assert (meta.open_graph, meta.json_ld) == ({"title": "Tea"}, [{"@type": "Product"}])


def test_what_a_page_lacks_is_none():
    meta = Document(
        "<svg><title>Icon</title></svg><script type=application/ld+json>{</script>"
    ).meta
    assert (meta.title, meta.description, meta.canonical, meta.lang) == (None,) * 4
    assert failure(lambda: meta.json_ld).startswith("X_RENDER_JSON_INVALID")


def test_queries():
    page = Document(PAGE)
    assert [each["data-id"] for each in page.all("li, .order")] == ["7", "8"]
    order = page.one(".order", text="Green  tea")
    assert (order.tag, order.one("b").html, order.count("li")) == ("li", "<b>tea</b>", 0)
    assert ("disabled" in page.one("input"), "hidden" in page.one("input")) == (True, False)
    assert page.one("li:has(input):not(.paid)").attributes == {"class": "order", "data-id": "8"}
    assert Document("<!-- a row --> <TR><td>1<td>2").one("tr").text == "1 2"


@pytest.mark.parametrize(
    ("selector", "said"),
    [
        ("#order li", "did you mean '#orders li'"),
        ("ul > li.payd", "did you mean 'ul > li.paid'"),
        ("li[data-id='9']", """'li[data-id="8"]'"""),
        ("[data-idd]", "did you mean '[data-id]'"),
        ("inptu", "did you mean 'input'"),
        ("li > table", """'li' matches 2: <li class="order paid">Green tea, """),
        ("li:nth-child(3)", "count('li:nth-child(3)') == 0"),
        ("li:is(:is(x), y) z", "nothing matches"),
    ],
)
def test_a_miss_names_what_is_near(selector, said):
    message = failure(Document(PAGE).all, selector)
    assert message.startswith("X_RENDER_NO_MATCH")
    assert said in message


def test_other_failures(monkeypatch):
    page = Document(PAGE)
    assert "nearest texts are 'Green tea'" in failure(page.one, "li", text="Green tee")
    assert "X_RENDER_MANY_MATCHES: 'li' matches 2" in failure(page.one, "li")
    message = failure(lambda: page.one("input")["nam"])
    assert ('did you mean "name"' in message, "token" in message) == (True, False)
    for selector in ("", "li >", "li[", "//li", "li:contains(tea)", "a," * 2000, None, "\ud800"):
        assert failure(page.count, selector).startswith("X_RENDER_SELECTOR_INVALID"), selector
    assert "nested more than 10,000" in failure(Document("<div>" * 10**5).count, "div")
    assert Document("<div></div>" * 10**4).count("div") == 10**4
    monkeypatch.setattr(document, "LARGEST", 10)
    assert failure(Document(PAGE).count, "li").startswith("X_RENDER_TOO_LARGE")


SHOWN = [
    "<b>{}</b>",
    "<div>{}</div>",
    '<span style="color: red">{}</span>',
    "<dialog open>{}</dialog>",
]
SHOWN += ["<details><summary>{}</summary>no</details>", "<details open>{}</details>"]
HIDDEN = ["<div hidden>{}</div>", '<span style="top: 0; DISPLAY : none">{}</span>']
HIDDEN += ["<template>{}</template>", "<dialog>{}</dialog>", "<details><div>{}</div></details>"]


def test_exactly_the_shown_words_are_visible():
    draw = random.Random(1)

    def made(depth):
        if depth == 0:
            word = draw.choice(["a<b", "&amp;", "größe", "x"])
            return f" {escape(word)} <!-- no --><script>no</script><style>no</style>", [word]
        parts = [made(draw.randrange(depth)) for _ in range(draw.randint(1, 3))]
        form = draw.choice(SHOWN * 2 + HIDDEN)
        words = [word for _, each in parts for word in each] if form in SHOWN else []
        return form.format("".join(html for html, _ in parts)), words

    for _ in range(200):
        html, words = made(4)
        assert Document(html).text == " ".join(words), html
    assert Document("a<b>b</b>c<br>d<p>e</p>f&nbsp;g").text == "abc d e f g"
    assert Document("<span>" * 5000 + "deep").text == "deep"


def test_scripts_are_counted_once_with_what_they_import():
    files = {
        "https://s.test/app/a.js": b"""import{x}from"./b.js";export * from '../c.js';import "lit"
            // import "./no.js"
            /* from "./no.js" */ const t = `import "./no.js"`, r = /["`]/; import("./later.js")
            Array.from("no"); "from './no.js'"; import "kit/d.js"; import "unmapped";""",
        "https://s.test/app/b.js": b'import "./a.js#again"',
        "https://s.test/c.js": b"1",
        "https://s.test/lit.js": b"22",
        "https://s.test/kit/d.js": b"333",
        "https://s.test/app/old.js": b'import "./no.js"',
        "https://s.test/early.js": b"",
    }
    page = Document(
        """<base href="/app/"><script type=importmap>[]</script>
        <script type=importmap>{"imports": {"lit": "/lit.js", "kit/": "/kit/"}}</script>
        <script type=module>import "./a.js"</script><script>ö</script><script src=old.js></script>
        <script type=application/json>[1]</script><script nomodule src=no.js></script>
        <link rel=modulepreload href=/early.js><script src="data:,1"></script>
        <script src=//cdn.test/x.js></script>"""
    )
    assert scripts.sizes(page, "https://s.test/page", files.get) == {
        **{url: len(content) for url, content in files.items()},
        **{"inline": 17, "data:,1": 7, "https://cdn.test/x.js": None, "unmapped": None},
    }
