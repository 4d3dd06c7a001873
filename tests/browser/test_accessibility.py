"""The accessibility audit, in a real browser on a real server."""

import re
import textwrap

import pytest

from hermetic import HermeticError
from hermetic.browser.accessibility import rules

APP = """
from urllib.parse import parse_qs, urlencode

HEAD = '<!doctype html><html lang="en"><title>Page</title>'

def at(path, body="", head=HEAD, type="text/html"):
    return f"/{path}?" + urlencode({"text": head + body, "type": type})

def app(environ, start):
    asked = {name: value for name, [value] in parse_qs(environ["QUERY_STRING"]).items()}
    start("200 OK", [("Content-Type", asked.get("type", "text/html"))])
    return [asked.get("text", HEAD).encode()]
"""

TOP = """
import pytest
from hermetic import Response
from pages import HEAD, at

pytestmark = pytest.mark.e2e
BAD = "<button></button>"
"""

PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
# The role, the fault, and its repair.
PLANTED = [
    (
        "button",
        '<button id="ID"><svg></svg></button>',
        '<button aria-label="X"><svg></svg></button>',
    ),
    ("link", '<a id="ID" href="/"></a>', f'<a href="/"><img src="{PIXEL}" alt="Home"></a>'),
    ("textbox", '<input id="ID" value="typed">', "<label>Name <input></label>"),
    ("checkbox", '<input id="ID" type="checkbox">', '<input type="checkbox" aria-label="On">'),
    ("date", '<input id="ID" type="date">', '<label>Day <input type="date"></label>'),
    ("combobox", '<select id="ID"></select>', "<label>Size <select><option></select></label>"),
    ("image", f'<img id="ID" src="{PIXEL}">', f'<img src="{PIXEL}" alt="A teapot">'),
    ("image", '<svg id="ID" role="img"></svg>', '<svg role="img"><title>Sales</title></svg>'),
    ("heading", '<h2 id="ID"> </h2>', "<h2>Orders</h2>"),
    ("iframe", '<iframe id="ID"></iframe>', '<iframe title="Map"></iframe>'),
    ("summary", '<details><summary id="ID"></summary></details>', "<details>More</details>"),
    (
        "focusable",
        '<p aria-hidden="true"><a id="ID" href="/">Go</a></p>',
        '<p aria-hidden="true"><a href="/" tabindex="-1">Go</a><input disabled><input hidden></p>',
    ),
]
FAULTS = "".join(fault.replace("ID", f"n{n}") for n, (_, fault, _) in enumerate(PLANTED))
REPAIRED = "".join(repair for _, _, repair in PLANTED)
HARMLESS = f"""
<img src="{PIXEL}" alt=""><img src="{PIXEL}" role="presentation"><svg><path d="M0 0h1"/></svg>
<button hidden></button><button style="visibility: hidden"></button><input type="hidden">
<div inert><button></button><p aria-hidden="true"><input></p></div><video controls></video>
<details><summary>More</summary><button></button><input aria-hidden="true"></details>
<h2 aria-hidden="true"></h2><template><button></button></template><dialog><input></dialog>
"""

CASES = f"""
def test_planted(page):
    page.goto(at("planted", {FAULTS!r}, head="<!doctype html>"))

def test_clean(page):
    page.goto(at("repaired", {REPAIRED + HARMLESS!r}))
    page.goto(at("unseen", f'<iframe hidden src="{{at("inner", BAD)}}"></iframe>'))
    modal = '<p aria-hidden="true"><input></p><div role="dialog" aria-modal="true">Sure?</div>'
    page.goto(at("modal", modal))
    page.goto(at("json", "[1]", head="", type="application/json"))
    page.goto(at("text", "words", head="", type="text/plain"))
    page.goto("data:text/html," + BAD)
    page.route("**/broken", lambda route: route.abort())
    with pytest.raises(Exception, match="ERR_FAILED"):
        page.goto("/broken")
"""
CASES += """
def test_moments(page):
    page.goto(at("arrival", BAD))
    page.evaluate("document.querySelector('button').remove()")
    add = "document.body.append(document.createElement('button'))"
    page.goto(at("click", f'<a href="/next" onclick="{add}">Next</a>'))
    page.get_by_role("link").click()
    page.goto(at("form", f'<form action="/next" onsubmit="{add}"><button>Send</button></form>'))
    page.get_by_role("button").click()
    page.goto(at("script", f"<body><script>{add}; location = '/next'</script>"), wait_until="commit")
    page.wait_for_url("**/next")
    page.goto(at("last", "<body>"))
    page.evaluate("debugger;" + add)

def test_places(page, network):
    network.mock("https://widget.test/*", Response(200, text=BAD, headers={"Content-Type": "text/html"}))
    page.goto(at("host", f'''
        <iframe title="Ours" src="{at("framed", BAD, head="")}"></iframe>
        <iframe title="Theirs" src="https://widget.test/far"></iframe>
        <p></p><p><template shadowrootmode="open"><b>{BAD}</b></template></p>
        <a href="{at("popup", BAD)}" target="_blank">Open</a>'''))
    with page.expect_popup():
        page.get_by_role("link").click()
    base = page.url.partition("/host")[0]
    tab = page.context.new_page()
    tab.goto(base + at("tab", "<body>"))
    tab.evaluate("document.body.append(document.createElement('button'))")
    tab.close()
    with page.context.browser.new_context(java_script_enabled=False) as context:
        context.new_page().goto(base + at("context", BAD))

@pytest.mark.allow_a11y("button", "#chat *", reason="the vendor's widget")
@pytest.mark.allow_a11y("link", "#other", reason="it is no link")
def test_exceptions(page, allow_a11y):
    page.goto(at("before", f'<p id="chat">{BAD}</p><h1></h1><button id="other"></button>'))
    allow_a11y("heading", "h1", "filled in later")
    page.goto(at("after", "<h1></h1>"))

@pytest.mark.allow_a11y("button", "button", reason=" ")
def test_blank(page):
    print("the body " + "ran")

@pytest.mark.allow_a11y("button", "p >>> [", reason="mistyped")
def test_selector(page):
    page.goto("/")

def test_own_failure(page):
    page.goto(at("shared", BAD))
    assert 1 == 2

@pytest.mark.xfail
def test_expected_to_fail(page):
    page.goto(at("shared", BAD))

def test_first(page):
    page.goto(at("shared", BAD))

def test_second(page):
    page.goto(at("shared", BAD))

def test_unreadable(page, monkeypatch):
    from playwright.sync_api import CDPSession

    send = CDPSession.send
    unknown = lambda self, name, *given: send(self, name.replace("FullAX", "No"), *given)
    monkeypatch.setattr(CDPSession, "send", unknown)
    page.goto("/")

def test_ends_in_a_navigation_that_never_does(page):
    page.goto("/")
    page.route("**/never", lambda route: None)
    with page.expect_request("**/never"):
        page.evaluate("location = '/never'")

def test_crashed(page):
    tab = page.context.new_page()
    with tab.expect_event("crash"), pytest.raises(Exception):
        tab.goto("chrome://crash")
"""


def site(project, tests):
    project.configure('[tool.hermetic]\napp = "pages:app"')
    project.write("pages.py", APP)
    project.write("test_it.py", TOP + textwrap.dedent(tests))
    return project


def findings(section):
    """Each as (path, rule, role, selector)."""
    found = []
    for line in section.partition("fix: apply")[0].splitlines():
        if url := re.match(r" +https?://[^/]+/(\w*)", line):
            path = url[1]
        elif finding := re.match(r" +([\w-]+): (\w+) at (.*)", line):
            found.append((path, *finding.groups()))
    return found


def test_every_rule_moment_and_place(project):
    run = site(project, CASES).pytest("--strict-markers", "--tb=short")
    run.expect(passed=3, failed=9, errors=1)
    parts = re.split(r"^_+ (?:ERROR at setup of )?test_(\w+) _+$", run.stdout, flags=re.M)
    said = dict(zip(parts[1::2], parts[2::2], strict=True))

    assert not {"clean", "second"} & said.keys(), run.stdout
    assert findings(said["planted"]) == [
        ("planted", "no-title", "document", "html"),
        ("planted", "no-lang", "document", "html"),
        *(
            ("planted", "focusable-hidden" if role == "focusable" else "unnamed", role, f"#n{n}")
            for n, (role, _, _) in enumerate(PLANTED)
        ),
    ]
    assert re.search(r'<input id="n2">\n +fix: give it a <label>', said["planted"])
    assert [path for path, *_ in findings(said["moments"])] == [
        *("arrival", "click", "form", "script", "last")
    ]
    assert {path: selector for path, _, _, selector in findings(said["places"])} == {
        "host": "body > p:nth-of-type(2) >> b > button",
        **dict.fromkeys(("framed", "far", "popup", "tab", "context"), "body > button"),
    }
    assert {(path, selector) for path, _, _, selector in findings(said["exceptions"])} == {
        ("before", "body > h1"),
        ("before", "#other"),
    }
    assert "X_E2E_A11Y_EXCEPTION_INVALID: allow_a11y has no reason" in said["blank"]
    assert "the body ran" not in run.stdout
    assert "'p >>> [' is no CSS selector" in said["selector"]
    assert "1 == 2" in said["own_failure"]
    assert "A11Y" not in said["own_failure"]
    assert "X_E2E_A11Y_VIOLATION: 1 accessibility finding\n" in said["first"]
    assert "X_E2E_A11Y_UNREADABLE" in said["unreadable"]
    assert "the tab crashed" in said["crashed"]


@pytest.mark.in_full
def test_workers_fail_one_test_between_them(project):
    tests = """
        @pytest.mark.parametrize("n", range(4))
        def test_it(page, n):
            page.goto(at("shared", BAD))
    """
    site(project, tests).plugins("xdist")
    run = project.pytest("-n2", "--dist=load", "-v").expect(passed=3, failed=1)

    assert "[gw0]" in run.stdout
    assert "[gw1]" in run.stdout


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ((), "has no role"),
        (("button", "", "why"), "has no selector"),
        (("button", "p", None), "has no reason"),
        (("button", "p", "why", "more"), "nothing else"),
        (("img", "p", "why"), 'did you mean "image"?'),
    ],
)
def test_a_wrong_exception_is_refused(given, said):
    with pytest.raises(HermeticError, match=re.escape(said)):
        rules.allowance(*given)


def test_a_long_list_is_cut_and_counted():
    many = [rules.Finding("http://a.test/", "unnamed", "link", f"#n{n}", "<a>") for n in range(53)]
    error = rules.violation(many)

    assert error.cause.startswith("53 accessibility findings")
    assert error.cause.endswith("... and 3 more")
    assert "allow_a11y('link', '#n0', reason=" in error.fix
