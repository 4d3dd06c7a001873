import re

SETTINGS = """
[tool.hermetic]
app = "app:app"

[tool.hermetic.components]
folders = ["templates/parts"]
shell = "shell.html"
scripts = ["assets/cart.js"]
"""
SHELL = '<!doctype html><html lang="en" class="{{ theme }}"><title>Shell</title>{{ component }}'
CLOCK = """
<tr><td id="now"></td><td id="late"></td><td id="said"></td><td id="xhr"></td></tr>
<script>
  now.textContent = `${new Date().toTimeString().slice(0, 5)} ${innerWidth}`;
  setTimeout(() => (late.textContent = "Late"), 700);
  new WebSocket("wss://component.test/news").onmessage = ({ data }) => (said.textContent = data);
  new WebSocket("wss://component.test/down").onclose = () => (document.title = "Down");
  const request = new XMLHttpRequest();
  request.onload = () => (xhr.textContent = request.responseText);
  request.open("POST", "https://vendor.test/rates");
  request.send();
  console.error("a known noise");
</script>
"""
CLOCK_STATE = """
zone = "Asia/Tokyo"
instant = 2031-05-05T00:30:00Z
viewport.width = 400
expected_errors = ["known noise"]
stubs = [
  { request = "GET /news", html = "Hello" },
  { request = "GET /down", offline = true },
  { request = "POST https://vendor.test/*", json = [1] },
]
"""
FAULTY = """
<script src="https://cdn.vendor.test/a.js"></script>
<script src="/__project__/assets/gone.js"></script>
<script>new WebSocket("wss://component.test/ws"); setTimeout(() => console.error("bad " + "news"), 400)</script>
<script>throw new Error("bro" + "ken")</script>
"""
TESTS = """
import asyncio
import pytest
from hermetic import HermeticError
from playwright.sync_api import expect

SAYS = {"full": "3 items", "loading": "Loading", "offline": "Offline", "refused": "Sorry"}

@pytest.mark.component_states("cart")
def test_each_state(mount, state):
    assert mount(state).host.locator("output").inner_text() == SAYS[state.slug]

def test_the_setting(mount):
    page, host = (shown := mount("clock", theme="dark")).page, shown.host
    assert page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    assert page.locator("html").get_attribute("class") == "dark"
    assert host.locator("#now").inner_text() == "09:30 400"
    assert host.locator("#xhr").inner_text() == "[1]"
    expect(host.locator("#said")).to_have_text("Hello")
    expect(page).to_have_title("Down")
    expect(host.locator("#late")).to_have_text("Late")
    with pytest.raises(HermeticError, match="X_TEST_ISLAND_STATE_UNKNOWN"):
        mount(shown.state, "other")
    with pytest.raises(HermeticError, match="no theme"):
        mount("cart", theme="sepia")

def test_unstubbed_at_the_last_moment(mount):
    host = mount("cart", context={"owner": "<Bo>"}).host
    assert "<Bo>" in host.inner_text()
    host.get_by_role("button").click()

def test_faulty(mount):
    with pytest.raises(HermeticError):
        mount("faulty")

def test_nameless(mount):
    async def on_a_loop():
        mount("nameless")

    asyncio.run(on_a_loop())
"""


def test_states_are_mounted_and_each_kind_of_fault_fails_its_test(project, component):
    project.configure(SETTINGS)
    project.write("templates/shell.html", SHELL)
    component("clock", CLOCK, CLOCK_STATE)
    component("faulty", FAULTY)
    component("nameless", "<button></button>")
    project.write("test_parts.py", TESTS)
    project.write(
        "test_unknown.py",
        "import pytest\n@pytest.mark.component_states('crat')\ndef test_a(state): ...",
    )
    done = project.pytest("--continue-on-collection-errors").expect(passed=5, failed=3, errors=1)
    _, *parts = re.split(r"(?m)^_+ (.*) _+$", done.stdout.partition("short test summary")[0])
    said = dict(zip(parts[::2], parts[1::2], strict=True))
    late = said["test_unstubbed_at_the_last_moment"]
    assert "X_TEST_ISLAND_REQUEST_UNSTUBBED: cart/full sent DELETE /cart?fresh=1" in late
    assert 'request = "DELETE /cart"' in late
    for fault in (
        "threw Error: broken",
        "error bad news",
        "sent GET /ws",
        "gone.js",
        "cdn.vendor.test",
    ):
        assert fault in said["test_faulty"]
    assert "X_E2E_A11Y_VIOLATION: 1 accessibility finding" in said["test_nameless"]
    assert 'did you mean "cart"?' in said["ERROR collecting test_unknown.py"]
