import json
from pathlib import Path

import pytest
from PIL import Image

from hermetic import HermeticError, cli
from hermetic.browser import chromium
from hermetic.components import gallery
from hermetic.components.album import Album
from hermetic.components.pictures import Picture
from hermetic.components.states import State

SCHEMA = """
create table users (id serial primary key, name text not null);
create table notes (id serial primary key, user_id int not null references users);
"""
EXERCISE = """
import hermetic
exercise = hermetic.Exercise(
    tenants="users", actors="users", sign_in=lambda u: {"X-User": str(u.id), "Cookie": f"u={u.id}"}
)
"""
SETTINGS = """
[tool.hermetic.components]
folders = ["templates/parts"]
styles = ["/static/app.css"]
scripts = ["assets/cart.js"]
routes = ["/notes/{note_id}", "/old", "/broken", "/note/{id}"]
"""
SEEDS = """
import hermetic

@hermetic.seed("demo")
def demo(s):
    s.create("notes", id=7, user_id=s.create("users", "ann").id)
    s.create("users", "bo")
"""
RESTLESS = """
<style>@keyframes spin { to { rotate: 1turn } } #dice { width: 600px; animation: spin 1s infinite }</style>
<label>Name <input autofocus></label><p id="dice"></p>{{ range(10000) | random }}
<script>
  let frames = 0;
  const drawn = [Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint8Array(2))];
  drawn.push(localStorage.seen, sessionStorage.seen, document.cookie);
  (function draw() {
    dice.textContent = [frames++, performance.now(), Date.now(), drawn];
    requestAnimationFrame(draw);
  })();
</script>
"""
LITTER = "<script>localStorage.seen = sessionStorage.seen = 1; document.cookie = 'a=1'</script>"
LIGHT = 'themes = ["light"]\n'


def colour(path):
    with Image.open(path) as image:
        return image.convert("RGB").getpixel((image.width // 2, image.height // 2))


def test_everything_is_photographed_and_judged_and_then_one_state_again(project, component):
    project.schema(SCHEMA, SETTINGS, top='app = "app:app"')
    project.write("exercise.py", EXERCISE)
    component("block", '<div style="width: 100px; height: 50px; background: #0f0"></div>')
    component("gone", "<script>document.currentScript.parentNode.remove()</script>", LIGHT)
    component(
        "huge", '<button style="width: 17000px"></button><script>console.warn("hm")</script>', LIGHT
    )
    component("litter", LITTER, LIGHT + "instant = 2040-01-01T00:00:00Z")
    component("restless", RESTLESS)
    component(
        "stray",
        '<form id="f" action="/go"></form><script>onload = () => f.submit()</script>',
        LIGHT,
    )
    component("typo", "{{ a.b.c }}", LIGHT + 'zone = "Asia/Tokyo"')
    folder = project.root / ".hermetic/shots"
    mine = project.write(".hermetic/shots/block/mine-light.png", "a user's")

    done = project.hermetic("shot", "--all", "--actor", "--theme", "light", "--json")
    verdict = json.loads((folder / "verdict.json").read_text())
    assert (done.status, verdict["ok"], verdict["findings"]) == (1, False, []), done.output
    assert (verdict["expected"], verdict["taken"]) == (15, 12), done.output
    shots = {each["name"]: each for each in verdict["pictures"]}
    assert {n: {f["code"] for f in s["findings"]} for n, s in shots.items() if not s["ok"]} == {
        "gone": {"X_TEST_ISLAND_NO_MOUNT"},
        "stray": {"X_TEST_ISLAND_REQUEST_UNSTUBBED"},
        "typo": {"X_TEMPLATE_FAILED"},
        "/broken": {"X_SHOT_ROUTE_FAILED", "X_E2E_APP_RAISED"},
        "/note/{id}": {"X_SHOT_ROUTE_FAILED"},
    }, done.output
    notes = " ".join(shots["huge"]["notes"])
    assert all(note in notes for note in ("is cut at", "overflows", "accessibility", "warning: hm"))
    assert (shots["litter"]["notes"], shots["/old"]["notes"]) == (
        ["shows nothing"],
        ["led to /new"],
    )
    with Image.open(folder / "block/plain-light.png") as image:
        assert image.size == (132, 82)
    assert colour(folder / "block/plain-light.png") == (0, 255, 0)
    assert colour(folder / shots["/notes/{note_id}"]["path"]) == (0, 0, 255)
    assert len({path.read_bytes() for path in folder.glob("cart/*.png")}) == 4
    assert "12 of 15 pictures taken, 5 failed" in (folder / "index.md").read_text()
    assert (folder / "gallery.html").read_text().count("data:image/png") == 12

    first = (folder / "restless/plain-light.png").read_bytes()
    project.configure(
        '[tool.hermetic]\napp = "app:app"\n' + SETTINGS.replace('"/static', '"static')
    )
    done = project.hermetic(*shots["restless"]["command"].split()[1:], "--browser", chromium.find())
    assert done.status == 0, done.output
    assert "ok     .hermetic/shots/restless/plain-light.png" in done.stdout
    assert (folder / "restless/plain-light.png").read_bytes() == first
    dark = folder / "restless/plain-dark.png"
    assert set(folder.rglob("*.png")) == {mine, dark, folder / "restless/plain-light.png"}
    with Image.open(dark) as image:
        assert image.convert("RGB").getpixel((0, 0)) == (0, 0, 0)


def test_a_script_that_loops_meets_the_deadline(project, component):
    project.configure(
        '[tool.hermetic]\napp = "app:app"\n[tool.hermetic.components]\nfolders = ["templates/loops"]'
    )
    project.write("templates/loops/a.html", "<script>setTimeout(() => { for (;;); })</script>")
    project.write("templates/loops/a.states.toml", 'version = 1\n[[states]]\nslug = "plain"')
    done = project.hermetic("shot", "--all", "--deadline", "0.5")
    assert done.status == 1, done.output
    for theme in ("light", "dark"):
        assert f"X_SHOT_MISSING: a/plain-{theme}.png was not taken within 0.5 s" in done.output


@pytest.mark.in_full
def test_a_route_needs_no_database(project, component):
    project.configure('[tool.hermetic]\napp = "app:app"')
    done = project.hermetic("shot", "/new")
    assert done.status == 0, done.output
    assert "looks the same in both themes" in done.stdout
    taken = sorted(project.root.glob(".hermetic/shots/_routes/new-*/*"))
    assert [(path.name, colour(path)) for path in taken] == [
        ("visitor-dark.png", (255, 0, 255)),
        ("visitor-light.png", (255, 0, 255)),
    ]


@pytest.mark.in_full
def test_a_route_on_a_named_seed_as_one_of_its_rows(project, component):
    project.schema(SCHEMA, top='app = "app:app"')
    project.write("exercise.py", EXERCISE)
    project.write("seeds.py", SEEDS)
    arguments = ("shot", "/notes/7", "--theme", "light", "--rows", "demo", "--as")
    done = project.hermetic(*arguments, "ann")
    assert done.status == 0, done.output
    (path,) = project.root.glob(".hermetic/shots/_routes/*/actor-light.png")
    assert colour(path) == (0, 0, 255)
    assert (
        "answered 404" in project.hermetic(*arguments, "bo").refused("X_SHOT_ROUTE_FAILED").stderr
    )


@pytest.mark.in_full
def test_what_stops_the_whole_run_leaves_a_red_verdict(project, component):
    project.configure('[tool.hermetic]\napp = "app:app"')
    project.hermetic("shot", "/new", "--seeded").refused("X_SHOT_ROUTE_FAILED")
    verdict = json.loads((project.root / ".hermetic/shots/verdict.json").read_text())
    assert (verdict["ok"], verdict["expected"], verdict["taken"]) == (False, 2, 0)


@pytest.fixture
def shot(project, monkeypatch, capsys):
    """In this process, for what is refused before anything starts."""
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def shot(*arguments):
        status = cli.main(["shot", *arguments, "--json"])
        return status, [each["code"] for each in json.loads(capsys.readouterr().out)["findings"]]

    return shot


def test_without_a_browser_nothing_boots_and_no_old_picture_stands_in(
    project, component, shot, monkeypatch
):
    project.schema("this would not migrate", SETTINGS)
    old = project.write(".hermetic/shots/cart/full-light.png", "an old one")
    assert shot("--component", "cart", "--browser", "./none") == (1, ["X_SHOT_BROWSER_MISSING"])
    monkeypatch.setenv("CHROME_PATH", "./none")
    assert shot("--component", "cart") == (1, ["X_SHOT_BROWSER_MISSING"])
    verdict = json.loads((project.root / ".hermetic/shots/verdict.json").read_text())
    assert (verdict["ok"], verdict["expected"], verdict["taken"]) == (False, 4, 0)
    assert not old.exists()


@pytest.mark.parametrize(
    "words", ["", "cart", "/ --all", "--all --state a", "/ --as a", "--component a --actor"]
)
def test_bad_usage(shot, words):
    assert shot(*words.split()) == (2, ["X_USAGE"])


def test_a_verdict_cannot_have_other_files_removed(tmp_path):
    album = Album(tmp_path)
    album.folder.mkdir(parents=True)
    (album.folder / "link").symlink_to(tmp_path)
    kept = [tmp_path / "a-light.png", album.folder / "notes.md"]
    for path in kept:
        path.touch()
    names = ["../../a-light.png", str(kept[0]), "link/a-light.png", "notes.md"]
    for content in (
        json.dumps({"version": 1, "pictures": [{"path": n} for n in names]}),
        "[1]",
        "{",
    ):
        (album.folder / "verdict.json").write_text(content)
        album.clear()
        assert all(path.exists() for path in kept)


def test_users_text_stays_text():
    text = '<script>alert("x")</script> | [a](b) ```'
    state = State(text, Path(), "a", title=text, note=f"{text}\n# Heading")
    error = HermeticError("X_SHOT_MISSING", f"{text}\n```\n{text}", text)
    pictures = [Picture(text, "light", f"{text}.png", text, state, True, b"png", [error], [text])]
    assert "<script>alert" not in gallery.page(pictures, [error], text)
    outside = "".join(gallery.index(pictures, [error]).split("\n```")[::2])
    assert not any(markup in outside for markup in ("<script>", "[a](b)", "\n# Heading", " | [a"))
